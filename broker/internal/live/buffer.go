package live

import (
	"math/bits"
	"time"

	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/deque"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
)

// stalledAfter is how long a subscriber with a full buffer may take nothing before it is disconnected, unless its policy says.
// Until then publishers wait for it, so that a burst loses nothing.
const stalledAfter = time.Second

// Consumer is who empties a Buffer.
type Consumer interface {
	// TakeLive pops as many messages as the consumer has room for.
	TakeLive()
}

// Buffer holds the topic messages that one consumer has no room for yet.
type Buffer struct {
	Owner    *caller.Caller
	Consumer Consumer
	// Room signals that the buffer is well below its limit.
	Room  commit.Signal
	Rules Rules

	topics     *Topics
	subscriber routing.Subscriber[*Buffer]
	filters    []fsm.Filter
	closed     bool

	waiting  [message.MaxPriority + 1]deque.Deque[*Message]
	lanes    uint16
	returned []*Message // given back, in the order of their first delivery
	kept     int        // bytes of unsettled messages that could be
	// bytes counts what waits here or in the session's output, and moved is when some of that last left.
	bytes int
	moved time.Time
}

// Open returns a buffer that subscribes to nothing yet.
func (t *Topics) Open(owner *caller.Caller, consumer Consumer, wants *selector.Selector) *Buffer {
	b := &Buffer{Owner: owner, Consumer: consumer, topics: t}
	b.subscriber = routing.Subscriber[*Buffer]{Target: b, Selector: wants}
	t.buffers[b] = struct{}{}
	return b
}

// SetFilters subscribes the buffer to those topics and no others. It keeps the memory of filters.
func (b *Buffer) SetFilters(filters []fsm.Filter) {
	b.filters = filters
	b.topics.index.Replace(&b.subscriber, filters)
}

// AddTemporary also subscribes the buffer to a temporary topic.
func (b *Buffer) AddTemporary(topic message.Destination, noLocal bool) {
	b.topics.index.Add(&b.subscriber, topic, noLocal)
}

// Filters returns what was given to SetFilters.
func (b *Buffer) Filters() []fsm.Filter { return b.filters }

// Topics returns all that the buffer subscribes to.
func (b *Buffer) Topics() []message.Destination { return b.subscriber.Topics() }

// Push adds a message, and lets the consumer take it.
func (b *Buffer) Push(m *Message, priority int) {
	if b.closed {
		return
	}
	if b.Rules.IgnorePriority {
		priority = message.DefaultPriority
	}
	if m.order == 0 {
		b.topics.pushed++
		m.order = b.topics.pushed
	}
	b.hold(m)
	b.waiting[priority].Push(m)
	b.lanes |= 1 << priority
	if b.Consumer.TakeLive(); b.Rules.Lossy {
		b.shed()
	}
}

func (b *Buffer) hold(m *Message) {
	if m.holders++; m.holders == 1 {
		b.topics.Charge(m.Size())
	}
	if b.bytes == 0 {
		b.moved = time.Now()
	}
	b.bytes += m.weight()
}

// HasWaiting reports whether there is a message to Pop.
func (b *Buffer) HasWaiting() bool { return b.lanes != 0 || len(b.returned) > 0 }

// Pop returns the next message, which counts against the buffer until it is released.
func (b *Buffer) Pop() *Message {
	if len(b.returned) > 0 {
		m := b.returned[0]
		b.returned[0], b.returned = nil, b.returned[1:]
		return m
	}
	priority := bits.Len16(b.lanes) - 1
	m := b.waiting[priority].Pop()
	if b.waiting[priority].Len() == 0 {
		b.lanes &^= 1 << priority
	}
	return m
}

// Release accounts for a message that has left for the client, or never will.
func (b *Buffer) Release(m *Message) {
	if m.holders--; m.holders == 0 {
		b.topics.Charge(-m.Size())
	}
	if b.bytes -= m.weight(); b.bytes > 0 {
		b.moved = time.Now()
	}
	if b.bytes <= b.limit()/4*3 {
		b.Room.Broadcast()
	}
}

// Close ends the subscription, and frees the messages that were not popped.
func (b *Buffer) Close() {
	b.closed = true
	b.topics.index.Remove(&b.subscriber)
	delete(b.topics.buffers, b)
	for b.HasWaiting() {
		b.Release(b.Pop())
	}
}

// Trim gives up the room of lists that are empty.
func (b *Buffer) Trim() {
	for i := range b.waiting {
		b.waiting[i].Trim()
	}
}

func (b *Buffer) limit() int { return b.topics.settings.Limits().MaxSubscriberBuffer }

// IsFull reports whether publishers have to wait for the subscriber.
func (b *Buffer) IsFull() bool { return b.bytes >= b.limit() }

// FullError is the refusal for one who meets a full buffer.
func (b *Buffer) FullError() error {
	return refusal.LimitReached.Errorf("a subscriber has reached its buffer limit of %d bytes", b.limit())
}

// DropIfStalled disconnects a subscriber that holds memory and takes nothing.
func (b *Buffer) DropIfStalled() {
	if b.closed || b.bytes == 0 || !b.isStalled() {
		return
	}
	b.topics.term.Logger.Warn("disconnecting a topic subscriber that has stopped reading",
		"client", b.Owner.RemoteAddress, "waiting_bytes", b.bytes)
	b.Owner.Abort(refusal.LimitReached.Errorf(
		"the subscriber stopped reading with %d bytes of topic messages waiting, and has reached the limit of its buffer", b.bytes))
}
