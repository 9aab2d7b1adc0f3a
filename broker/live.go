package broker

import (
	"time"

	"github.com/ferrymq/ferry/broker/internal/deque"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	// stalledAfter is how long a subscriber with a full buffer may take nothing before it is disconnected.
	// Until then publishers wait for it, so that a burst loses nothing.
	stalledAfter = time.Second
	// liveOverhead is about what a waiting message costs besides its bytes.
	liveOverhead = 128
)

// liveMessage is a topic message in memory, shared by the live subscribers that are yet to get it.
type liveMessage struct {
	data        []byte
	destination message.Destination
	deadline    int64
	gate        uint64
	holders     int
	// retained is set instead of data for a message that is read from the journal.
	retained *parcel
	// These are set on one consumer's own copy, once that has been delivered.
	firstTag   Tag
	deliveries int
}

func (m *liveMessage) size() int { return len(m.data) + liveOverhead }

// liveFeed holds the topic messages that one consumer has no room for yet.
type liveFeed struct {
	consumer   *Consumer
	subscriber subscriber
	filters    []Filter
	waiting    [priorities]deque.Deque[*liveMessage]
	lanes      uint16
	returned   []*liveMessage // given back, in the order of their first delivery
	kept       int            // bytes of unsettled messages that could be
	// bytes counts what waits here or in the outbox, and moved is when some of that last left.
	bytes int
	moved time.Time
	room  signal
}

func newLiveFeed(c *Consumer) *liveFeed {
	f := &liveFeed{consumer: c}
	f.subscriber = subscriber{selector: c.selector, live: f}
	return f
}

func (f *liveFeed) push(m *liveMessage, priority int) {
	if f.consumer.closed {
		return
	}
	f.hold(m)
	f.waiting[priority].Push(m)
	f.lanes |= 1 << priority
	f.flow()
}

func (f *liveFeed) hold(m *liveMessage) {
	if m.holders++; m.holders == 1 {
		f.consumer.broker().topicMemory += int64(m.size())
	}
	if f.bytes == 0 {
		f.moved = time.Now()
	}
	f.bytes += m.size()
}

func (f *liveFeed) hasWaiting() bool { return f.lanes != 0 || len(f.returned) > 0 }

func (f *liveFeed) pop() *liveMessage {
	if len(f.returned) > 0 {
		m := f.returned[0]
		f.returned[0], f.returned = nil, f.returned[1:]
		return m
	}
	priority := highestLane(f.lanes)
	m := f.waiting[priority].Pop()
	if f.waiting[priority].Len() == 0 {
		f.lanes &^= 1 << priority
	}
	return m
}

func (f *liveFeed) flow() {
	for f.hasWaiting() && f.consumer.hasRoom() {
		if m := f.pop(); m.retained != nil {
			f.release(m)
			f.consumer.assign(*m.retained, 0)
		} else {
			f.consumer.assign(parcel{live: m}, m.gate)
		}
	}
}

// release accounts for a message that has left for the client, or never will.
func (f *liveFeed) release(m *liveMessage) {
	b := f.consumer.broker()
	if m.holders--; m.holders == 0 {
		b.topicMemory -= int64(m.size())
	}
	if f.bytes -= m.size(); f.bytes > 0 {
		f.moved = time.Now()
	}
	if f.bytes <= b.config.Limits.MaxSubscriberBuffer/4*3 {
		f.room.broadcast()
	}
}

func (f *liveFeed) close() {
	f.consumer.broker().topics.remove(&f.subscriber)
	for f.hasWaiting() {
		f.release(f.pop())
	}
	parcels := f.consumer.session.out.parcels.Items()
	for i := range parcels {
		if p := &parcels[i]; p.consumer == f.consumer && p.live != nil {
			f.release(p.live)
			p.live = nil
		}
	}
}

func (f *liveFeed) isFull() bool {
	return f.bytes >= f.consumer.broker().config.Limits.MaxSubscriberBuffer
}

// dropIfStalled disconnects a subscriber that holds memory and takes nothing.
func (f *liveFeed) dropIfStalled() {
	c := f.consumer
	if c.closed || f.bytes == 0 || time.Since(f.moved) < stalledAfter {
		return
	}
	c.broker().log.Warn("disconnecting a topic subscriber that has stopped reading",
		"client", c.session.client.RemoteAddress, "waiting_bytes", f.bytes)
	c.session.abort(refuse(LimitReached,
		"the subscriber stopped reading with %d bytes of topic messages waiting, and has reached the limit of its buffer", f.bytes))
}

// reclaimTopicMemory drops the stalled subscriber that holds most, and reports whether memory is still short.
func (b *Broker) reclaimTopicMemory() (short bool) {
	if b.topicMemory < b.config.Limits.MaxTopicMemory {
		return false
	}
	var worst *liveFeed
	for s := range b.sessions {
		for c := range s.consumers {
			if f := c.live; f != nil && time.Since(f.moved) >= stalledAfter && (worst == nil || f.bytes > worst.bytes) {
				worst = f
			}
		}
	}
	if worst != nil {
		worst.dropIfStalled()
	}
	return b.topicMemory >= b.config.Limits.MaxTopicMemory
}

func encodeWhole(m *message.Message) []byte {
	var room [256]byte
	header := m.AppendHeader(room[:0])
	return append(append(make([]byte, 0, len(header)+len(m.Body)), header...), m.Body...)
}
