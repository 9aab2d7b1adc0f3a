package live

import (
	"cmp"
	"math/bits"
	"time"

	"github.com/ferrymq/ferry/fsm/message"
)

// Rules is what a policy says of one subscriber's buffer. The zero value loses nothing.
type Rules struct {
	IgnorePriority bool
	StalledAfter   time.Duration // zero is the default
	// A lossy buffer drops what waits beyond Limit, or beyond its bytes once it has stalled. It is never disconnected for that.
	Lossy          bool
	Limit          int
	LowestPriority bool // is dropped first, and not the oldest of all
	// Dropped is told of each such message.
	Dropped func(*Message)
}

// HoldsBack reports whether publishers have to wait for a full buffer. It disconnects one that has stalled and is not lossy.
func (b *Buffer) HoldsBack() bool {
	if !b.IsFull() {
		return false
	}
	if b.Rules.Lossy {
		return !b.isStalled()
	}
	b.DropIfStalled()
	return b.IsFull()
}

func (b *Buffer) isStalled() bool {
	return time.Since(b.moved) >= cmp.Or(b.Rules.StalledAfter, stalledAfter)
}

// shed drops messages until the buffer is within its limits.
func (b *Buffer) shed() {
	waiting := 0
	for i := range b.waiting {
		waiting += b.waiting[i].Len()
	}
	for ; waiting > 0 && (waiting > b.Rules.Limit || b.IsFull() && b.isStalled()); waiting-- {
		b.dropOne()
	}
}

// shedAll frees the memory of a lossy buffer, and reports whether there was any to free.
func (b *Buffer) shedAll() (freed bool) {
	for b.Rules.Lossy && b.lanes != 0 {
		b.dropOne()
		freed = true
	}
	return freed
}

func (b *Buffer) dropOne() {
	lane := bits.TrailingZeros16(b.lanes)
	for other := lane + 1; other <= message.MaxPriority && !b.Rules.LowestPriority; other++ {
		if b.waiting[other].Len() > 0 && (*b.waiting[other].Front()).order < (*b.waiting[lane].Front()).order {
			lane = other
		}
	}
	m, moved := b.waiting[lane].Pop(), b.moved
	if b.waiting[lane].Len() == 0 {
		b.lanes &^= 1 << lane
	}
	b.topics.Dropped++
	b.Rules.Dropped(m)
	b.Release(m)
	b.moved = moved // The subscriber has taken nothing.
}

// PushFirst puts messages ahead of all that wait.
func (b *Buffer) PushFirst(messages []*Message) {
	if b.closed {
		return
	}
	for _, m := range messages {
		b.hold(m)
	}
	b.returned = append(messages, b.returned...)
}

// HasSpace reports whether the buffer is less than half full.
func (b *Buffer) HasSpace() bool { return b.bytes < b.limit()/2 }
