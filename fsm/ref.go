package fsm

import (
	"unique"

	"github.com/ferrymq/ferry/fsm/message"
)

// MessageID names a stored message on every node. It holds the time of storing, a counter and
// the priority, so ids rise in stored order and a message's age and lane cost no memory.
type MessageID uint64

const (
	priorityBits = 4
	counterBits  = 16
	priorities   = message.MaxPriority + 1
)

// Priority returns the message's priority.
func (id MessageID) Priority() int { return int(id % (1 << priorityBits)) }

// Step returns the id without its priority. No two messages have the same, and those stored together count up by one.
func (id MessageID) Step() uint64 { return uint64(id >> priorityBits) }

// Time returns when the message was stored, in Unix milliseconds. It never runs backwards.
func (id MessageID) Time() int64 { return int64(id >> (counterBits + priorityBits)) }

// Next returns the first id after this one that has the given priority and is not older than now.
func (id MessageID) Next(now int64, priority int) MessageID {
	step := max(id>>priorityBits+1, MessageID(max(now, 0))<<counterBits)
	return step<<priorityBits | MessageID(priority)
}

// Flags are facts about a stored message.
type Flags uint16

// The flags of a Ref. The values are stored.
const (
	// Marked allows the present leader to deliver the message.
	Marked Flags = 1 << iota
	// Suspect means it may have been delivered: an earlier leader marked it, or a consumer was lost with it.
	Suspect
	// Large means the body continues in State.Parts.
	Large
	// EndsGroup frees the message's group for another consumer.
	EndsGroup
	// Retained means it is a copy of a topic's retained message.
	Retained
	// Fired means it was released by the scheduler.
	Fired
	// NonPersistent is set, under rules 2, where a policy treats such messages differently.
	NonPersistent

	// Bits 12 to 14 hold Ref.Suspicions.

	removed Flags = 1 << 15 // a hole in a chunk
)

// Death says why a message became a dead letter, and where it was.
type Death struct {
	Origin message.Destination // zero for a durable subscription, whose messages name their topic
	Queue  QueueID
	Reason string
}

// Ref is a waiting message without its content.
type Ref struct {
	ID    MessageID
	Blob  Blob
	Flags Flags
	// Deliveries counts the failed deliveries.
	Deliveries uint16
	// Group is a hash of the message's group, or zero.
	Group uint32
	// Repeats counts how often a scheduled message has fired.
	Repeats    uint32
	reasonSize uint32 // fills a gap here
	// Deadline is when the message expires or, in a schedule, is due. Zero is never.
	Deadline int64
	// NotBefore delays a redelivery.
	NotBefore int64

	death    unique.Handle[Death]
	reasonAt Address
}

// Is reports whether the flag is set.
func (r *Ref) Is(flag Flags) bool { return r.Flags&flag != 0 }

func (r *Ref) isDead() bool { return r.death != unique.Handle[Death]{} }

// Death reports whether the message is a dead letter, and why, unless Reason has that.
func (r *Ref) Death() (Death, bool) {
	if !r.isDead() {
		return Death{}, false
	}
	return r.death.Value(), true
}

func internDeath(d Death) unique.Handle[Death] {
	if d == (Death{}) {
		return unique.Handle[Death]{}
	}
	return unique.Make(d)
}
