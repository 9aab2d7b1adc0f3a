// Package term gathers a leader's records into batches, for one spell of leadership.
package term

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/machine"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/meters"
	"github.com/ferrymq/ferry/fsm"
)

const upgradeSize = 16 // of its record, at most

// Options is what a Term works with.
type Options struct {
	Machine *machine.Machine
	// Propose appends a batch to the log and does not wait.
	Propose func(batch []byte)
	// Now returns the time of day, which each batch carries.
	Now     func() time.Time
	Latency *meters.Latencies
	// RoundTrip and SyncTime are what a commit has lately taken on the network and on the disk.
	RoundTrip, SyncTime func() time.Duration
}

// Term is one spell of leadership. The machine's lock guards it.
type Term struct {
	options Options
	number  uint64
	ctx     context.Context //nolint:containedctx // It is the term's lifetime.
	cancel  context.CancelCauseFunc
	begun   atomic.Bool // batch 1 is applied

	state     *fsm.State
	batcher   batcher
	rules     uint64        // of a switch that this term has proposed
	confirmed uint64        // the last batch applied
	progress  chan struct{} // closed at the next, if someone awaits that
	observer  func(number uint64, effects []fsm.Effect)
}

// New returns a term that lasts no longer than ctx. The caller proposes its batch 1.
func New(ctx context.Context, number uint64, options Options) *Term {
	t := &Term{options: options, number: number}
	t.ctx, t.cancel = context.WithCancelCause(ctx)
	t.batcher.init(t)
	return t
}

// Lock locks the state and the open batch.
func (t *Term) Lock() { t.options.Machine.Lock() }

// Unlock unlocks them, and proposes the batches that are due.
func (t *Term) Unlock() {
	t.batcher.advance()
	t.options.Machine.Unlock()
}

// State returns the replicated state. It needs the lock.
func (t *Term) State() *fsm.State { return t.state }

// Batch returns the open batch, or a new one if room more bytes would overfill it. It needs the lock.
func (t *Term) Batch(room int) *fsm.Batch { return t.batcher.batch(room) }

// Hurry says that someone waits for the open batch. It needs the lock.
func (t *Term) Hurry() { t.batcher.hurry() }

// Unconfirmed returns the bytes in batches that are not applied yet. It needs the lock.
func (t *Term) Unconfirmed() int { return t.batcher.unconfirmed() }

// Rules returns the version of the apply rules for the records that are added from now on. It needs the lock.
func (t *Term) Rules() uint64 { return max(t.rules, t.state.Rules()) }

// SwitchRules adds the record that puts newer rules in force. It needs the lock.
func (t *Term) SwitchRules(version uint64) {
	t.Batch(upgradeSize).Upgrade(version)
	t.rules = version
}

// Observe sets the function that is told of each batch once it is applied. It needs the lock.
func (t *Term) Observe(observer func(number uint64, effects []fsm.Effect)) { t.observer = observer }

// WantsEffects tells the machine whether there is an observer. It needs the lock.
func (t *Term) WantsEffects() bool { return t.observer != nil }

// Applied is told by the machine of each entry of this Raft term. It needs the lock.
func (t *Term) Applied(number uint64, effects []fsm.Effect) {
	switch {
	case t.Ended() || t.confirmed == 0 && number != 1: // left over from an earlier spell
		return
	case number != t.confirmed+1:
		t.End("a batch was lost")
		return
	case number == 1:
		t.state = t.options.Machine.State()
		t.begun.Store(true)
	default:
		t.options.Latency.Observe(t.batcher.landed())
	}
	t.confirmed = number
	if t.observer != nil {
		t.observer(number, effects)
	}
	t.batcher.advance()
	if t.progress != nil {
		close(t.progress)
		t.progress = nil
	}
}

// Flush waits until the batches that exist now are applied.
func (t *Term) Flush(ctx context.Context) error {
	t.Lock()
	last := t.batcher.last
	t.Unlock()
	return t.Await(ctx, last)
}

// Prove commits a batch, which alone proves that no other leader has confirmed more.
func (t *Term) Prove(ctx context.Context) error {
	t.Lock()
	proof := t.Batch(0).Number()
	t.Unlock()
	return t.Await(ctx, proof)
}

// Await waits until a batch is applied.
func (t *Term) Await(ctx context.Context, number uint64) error {
	for {
		t.Lock()
		if t.confirmed >= number {
			t.Unlock()
			return nil
		}
		if t.progress == nil {
			t.progress = make(chan struct{})
		}
		progress := t.progress
		t.Hurry()
		t.Unlock()
		select {
		case <-progress:
		case <-t.ctx.Done():
			return membership.ErrNotLeader
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// End ends the term, for the first reason given. It never blocks.
func (t *Term) End(reason string) { t.cancel(errors.New(reason)) }

// Ended reports whether the term has ended.
func (t *Term) Ended() bool { return t.ctx.Err() != nil }

// Serving reports whether the term has begun, and has not ended.
func (t *Term) Serving() bool { return t.begun.Load() && !t.Ended() }

// Context ends with the term, and has the reason as its cause.
func (t *Term) Context() context.Context { return t.ctx }

// Number returns the Raft term.
func (t *Term) Number() uint64 { return t.number }
