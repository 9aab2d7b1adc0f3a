package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/ferrymq/ferry/fsm"
)

// Term is one spell of leadership. Its lock guards the state and the open batch,
// and the broker uses it as its own one lock.
type Term struct {
	replica *replica
	number  uint64
	ctx     context.Context //nolint:containedctx // It is the term's lifetime.
	cancel  context.CancelCauseFunc
	begun   chan struct{} // closed once batch 1 is applied

	mu        *sync.Mutex
	state     *fsm.State
	batcher   batcher
	rules     uint64        // of a switch that this term has proposed
	confirmed uint64        // the last batch applied
	progress  chan struct{} // closed at the next, if someone awaits that
	observer  func(number uint64, effects []fsm.Effect)
}

func newTerm(r *replica, number uint64) *Term {
	t := &Term{replica: r, number: number, mu: &r.machine.mu, begun: make(chan struct{})}
	t.ctx, t.cancel = context.WithCancelCause(r.ctx)
	t.batcher.init(t)
	return t
}

// Lock locks the state and the open batch.
func (t *Term) Lock() { t.mu.Lock() }

// Unlock unlocks them, and proposes the batches that are due.
func (t *Term) Unlock() {
	t.batcher.advance()
	t.mu.Unlock()
}

// State returns the replicated state. Use it only with the lock held, which stays safe after the term has ended.
func (t *Term) State() *fsm.State { return t.state }

// Batch returns the open batch, or a new one if room more bytes would overfill it. It needs the lock, and never
// blocks. The batch may be written to until the next Batch or Unlock. It is proposed within 5 ms,
// or after the term has ended, never.
func (t *Term) Batch(room int) *fsm.Batch { return t.batcher.batch(room) }

// Hurry says that someone waits for the open batch, which then goes as soon as a slot is free. It needs the lock.
func (t *Term) Hurry() { t.batcher.hurry() }

// Unconfirmed returns the bytes in batches that are not applied yet. It needs the lock.
func (t *Term) Unconfirmed() int { return t.batcher.unconfirmed() }

// Observe sets the function that is called, with the lock held, after each of the term's batches is
// synced on a majority and applied. The effects are valid only during the call. It needs the lock.
func (t *Term) Observe(observer func(number uint64, effects []fsm.Effect)) { t.observer = observer }

// applied is told of each entry of this Raft term, with the lock held.
func (t *Term) applied(number uint64, effects []fsm.Effect) {
	switch {
	case t.ended() || t.confirmed == 0 && number != 1: // left over from an earlier spell
		return
	case number != t.confirmed+1:
		t.end("a batch was lost")
		return
	case number == 1:
		t.state = t.replica.machine.state
		close(t.begun)
	default:
		t.replica.meters.commitLatency.observe(t.batcher.landed())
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

// flush waits until the batches that exist now are applied, so that an orderly end loses no acknowledgement.
func (t *Term) flush(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, raftTimeout)
	defer cancel()
	t.Lock()
	last := t.batcher.last
	t.Unlock()
	_ = t.await(ctx, last)
}

// await waits until a batch is applied.
func (t *Term) await(ctx context.Context, number uint64) error {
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
		case <-t.Done():
			return ErrNotLeader
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (t *Term) end(reason string) { t.cancel(errors.New(reason)) }

func (t *Term) ended() bool { return t.ctx.Err() != nil }

// Done is closed when the term ends: by lost leadership, any failed batch, a hung disk, a handover or Close.
func (t *Term) Done() <-chan struct{} { return t.ctx.Done() }

// Number returns the Raft term, which never falls from one leader to the next.
func (t *Term) Number() uint64 { return t.number }

// ClusterID returns the id that the cluster got when it was founded.
func (t *Term) ClusterID() string { return t.replica.clusterID }

// ClientURLs returns the first client URL of each member that has been heard from.
func (t *Term) ClientURLs() []string {
	var urls []string
	for _, m := range t.replica.Status().Members {
		if len(m.ClientURLs) > 0 {
			urls = append(urls, m.ClientURLs[0])
		}
	}
	return urls
}

// Full returns an error that names the limit while this node, or so many others that
// no majority is left, is within its free-space reserve. It makes no system call.
func (t *Term) Full() error { return t.replica.watchdog.fullError() }

// Pin keeps every blob that is live now readable until release is called.
func (t *Term) Pin() (release func()) { return t.replica.log.Pin() }

// Read returns a blob's checked payload, which must not be changed, or ErrGone.
// Damage is healed from another node, or else ends the term. Do not hold the lock.
func (t *Term) Read(blob fsm.Blob) ([]byte, error) {
	var payload [1][]byte
	if err := t.ReadPage([]fsm.Blob{blob}, payload[:]); err != nil {
		return nil, err
	}
	if payload[0] == nil {
		return nil, ErrGone
	}
	return payload[0], nil
}

// ReadPage is Read for many blobs. One that is gone leaves nil.
func (t *Term) ReadPage(blobs []fsm.Blob, payloads [][]byte) error {
	if err := t.readStored(blobs, payloads); err != nil {
		return err
	}
	for i, stored := range payloads[:len(blobs)] {
		if stored != nil {
			payloads[i] = fsm.Payload(stored)
		}
	}
	return nil
}

func (t *Term) readStored(blobs []fsm.Blob, stored [][]byte) error {
	err := t.replica.healer.read(t.ctx, blobs, stored)
	if err != nil {
		clear(stored)
		err = fmt.Errorf("a stored message cannot be read: %w", err)
		t.cancel(err)
	}
	return err
}
