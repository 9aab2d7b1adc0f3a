// Package live keeps topic messages in memory for the subscribers that have no durable subscription.
package live

import (
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/policy"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// overhead is about what a waiting message costs besides its bytes.
const overhead = 128

// Message is a topic message in memory, shared by the subscribers that are yet to get it.
type Message struct {
	Data        []byte
	Large       *memory.Body // the body, if that is not in Data
	Destination message.Destination
	Deadline    int64
	Gate        uint64 // the batch that its delivery waits for
	// Retained is set instead of all that for a message that is read from the journal.
	Retained *Retained
	// Deliveries and firstTag are set on one subscriber's own copy, once that has been delivered.
	Deliveries int
	firstTag   uint64

	// DeadLettered is set once one subscriber's loss of it has made a dead letter.
	DeadLettered bool

	holders int
	order   uint64 // of publication
}

// Retained is where one of a topic's recent messages is stored.
type Retained struct {
	Ref   fsm.Ref
	Parts []fsm.Blob
	From  *stored.Source
}

// Size is what the message takes of memory.
func (m *Message) Size() int { return len(m.Data) + overhead }

// weight is what it counts for in a subscriber's buffer.
func (m *Message) weight() int { return m.Size() + m.Large.Size() }

// Encode returns a message as Message.Data holds it.
func Encode(m *message.Message) []byte {
	var room [256]byte
	header := m.AppendHeader(room[:0])
	return append(append(make([]byte, 0, len(header)+len(m.Body)), header...), m.Body...)
}

// Topics finds the buffers that a topic message goes to, and bounds the memory of them all.
type Topics struct {
	// Dropped counts the messages that subscribers have lost at their pending limit.
	Dropped uint64

	pushed   uint64
	term     *commit.Term
	settings *policy.Settings
	index    routing.Index[*Buffer]
	buffers  map[*Buffer]struct{}
	memory   int64
}

// NewTopics returns a term's Topics.
func NewTopics(term *commit.Term, settings *policy.Settings) *Topics {
	return &Topics{term: term, settings: settings, buffers: map[*Buffer]struct{}{}}
}

// AppendMatches appends the buffers that want a message. The sender is nil if it is the broker.
func (t *Topics) AppendMatches(buffers []*Buffer, topic message.Destination, m *message.Message, sender *caller.Caller) []*Buffer {
	t.index.Match(topic, m, func(b *Buffer) bool { return b.Owner == sender }, func(b *Buffer) { buffers = append(buffers, b) })
	return buffers
}

// Subscribers returns the buffers that subscribe to a topic, whatever their selectors.
func (t *Topics) Subscribers(topic message.Destination) []*Buffer { return t.index.Subscribers(topic) }

// Publish puts m, whose encoding is data and perhaps a shared large body, in the buffers. It leaves them once the gate's batch is committed.
func Publish(buffers []*Buffer, topic message.Destination, m *message.Message, data []byte, large *memory.Body, gate uint64) {
	shared := &Message{Data: data, Large: large, Destination: topic.Clone(), Deadline: m.Expiration, Gate: gate}
	for _, b := range buffers {
		b.Push(shared, int(m.Priority))
	}
}

// Memory returns the bytes that topic messages take.
func (t *Topics) Memory() int64 { return t.memory }

// Limit returns the most that they may take, which is never more than their share of the node's memory.
func (t *Topics) Limit() int64 {
	return min(t.settings.Limits().MaxTopicMemory, t.term.Memory.Shares().Topics)
}

// Charge counts bytes that are held for topics elsewhere, as by a transaction. A negative number gives them back.
func (t *Topics) Charge(bytes int) { t.memory += int64(bytes) }

// MakeRoom drops the stalled subscriber that holds most if memory is short, and returns an error if it still is.
func (t *Topics) MakeRoom() error {
	limit := t.Limit()
	if t.memory < limit {
		return nil
	}
	var worst *Buffer
	for b := range t.buffers {
		if b.isStalled() && (worst == nil || b.bytes > worst.bytes) {
			worst = b
		}
	}
	if worst != nil && !worst.shedAll() {
		worst.DropIfStalled()
	}
	if t.memory < limit {
		return nil
	}
	return refusal.LimitReached.Errorf("topic messages have reached their memory limit of %d bytes", limit)
}
