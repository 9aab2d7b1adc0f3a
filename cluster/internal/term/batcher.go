package term

import (
	"time"

	"github.com/ferrymq/ferry/fsm"
)

const (
	// One batch is replicated while the one before it syncs. More would only make each smaller, unless the nodes are far apart.
	nearSlots = 2
	// A batch costs the same syncs and hand-offs at any size, so a small one does better to go on growing than to be the second.
	minSecondBatch = 64 << 10
	// linger is how long a batch that nobody waits for may wait for one that somebody does.
	// With the timer's slack that is at most 5 ms.
	linger = 4 * time.Millisecond
)

// batcher turns a term's records into entries. The term's lock guards it. It has no goroutine:
// whoever unlocks the term, or applies a batch, proposes the next.
type batcher struct {
	term *Term
	last uint64 // the number of the newest batch

	// Every batch is built in the same buffer and copied out when it is sealed. That costs
	// about as much as clearing a new buffer would, and entries take no more room than they need.
	buffer  []byte
	open    *fsm.Batch
	hurried bool
	timer   *time.Timer
	timed   bool // for the open batch to stop lingering
	spaced  bool // for the gap after the last proposal to end
	spacing spacing

	sealed   [][]byte // waiting for a slot
	inFlight []proposal
	bytes    int // sealed or in flight
}

// proposal is a batch in flight.
type proposal struct {
	size  int
	since time.Time
}

func (b *batcher) init(t *Term) {
	b.term, b.last = t, 1
	b.timer = time.AfterFunc(time.Hour, func() {
		t.Lock()
		defer t.Unlock()
		b.spaced = false
		b.hurry()
	})
	b.timer.Stop()
}

func (b *batcher) batch(room int) *fsm.Batch {
	if b.open != nil && b.open.Len()+room > fsm.MaxEntrySize && !b.open.Empty() {
		b.seal()
	}
	if b.open == nil {
		b.last++
		b.open = fsm.NewBatch(b.term.number, b.last, b.buffer)
	}
	return b.open
}

func (b *batcher) hurry() { b.hurried = b.open != nil }

func (b *batcher) unconfirmed() int {
	if b.open == nil {
		return b.bytes
	}
	return b.bytes + b.open.Len()
}

func (b *batcher) seal() {
	batch := b.open
	b.buffer, b.open = batch.Seal(b.term.options.Now().UnixMilli()), nil
	if b.timed || b.spaced {
		b.timer.Stop()
		b.timed, b.spaced = false, false
	}
	if len(b.buffer) > fsm.MaxEntrySize {
		b.term.End("a batch outgrew its entry")
	}
	if !b.term.Ended() {
		b.sealed, b.bytes = append(b.sealed, batch.Copy()), b.bytes+len(b.buffer)
	}
}

func (b *batcher) due() bool {
	switch n := len(b.inFlight); {
	case n >= nearSlots+b.spacing.overlapping:
		return false
	case len(b.sealed) > 0:
		return true
	case !b.hurried:
		return false
	case n == 0 || n < nearSlots && b.open.Len() >= minSecondBatch:
		return true
	default:
		return b.mayOverlap() && b.gapLeft() <= 0
	}
}

func (b *batcher) mayOverlap() bool {
	return b.spacing.overlapping > 0 && len(b.inFlight) < nearSlots+b.spacing.overlapping
}

func (b *batcher) gapLeft() time.Duration {
	return b.spacing.gap - time.Since(b.inFlight[len(b.inFlight)-1].since)
}

// advance proposes what is due, as far as slots are free.
func (b *batcher) advance() {
	for b.due() {
		if len(b.sealed) == 0 {
			b.seal()
			b.hurried = false
		}
		if b.term.Ended() {
			b.sealed = nil
			return
		}
		b.propose()
	}
	switch {
	case b.open == nil:
	case !b.hurried && !b.timed && !b.term.Ended():
		b.timer.Reset(linger)
		b.timed = true
	case b.hurried && !b.spaced && b.mayOverlap() && !b.term.Ended():
		b.timer.Reset(b.gapLeft())
		b.spaced = true
	}
}

// propose does not wait for Raft's answer. A proposal fails only with the leadership, or in a
// handover, and both end the term. The state refuses all that follows a gap.
func (b *batcher) propose() {
	entry := b.sealed[0]
	if b.sealed[0] = nil; len(b.sealed) == 1 {
		b.sealed = b.sealed[:0]
	} else {
		b.sealed = b.sealed[1:]
	}
	b.inFlight = append(b.inFlight, proposal{len(entry), time.Now()})
	b.spacing = spacingFor(b.term.options.RoundTrip(), b.term.options.SyncTime())
	b.term.options.Propose(entry)
}

// landed frees the slot of the oldest batch in flight, and returns how long that took.
func (b *batcher) landed() time.Duration {
	oldest := b.inFlight[0]
	b.inFlight = append(b.inFlight[:0], b.inFlight[1:]...)
	b.bytes -= oldest.size
	return time.Since(oldest.since)
}
