package fsm

import (
	"iter"
	"slices"

	"github.com/ferrymq/ferry/fsm/message"
)

// QueueID names a queue in records. Leaders never use one twice.
type QueueID uint64

// Role says what a queue is for. The values are stored.
type Role uint8

// The roles of a queue.
const (
	// Plain is a queue that clients name. A temporary topic has one too, which stays empty.
	Plain Role = iota
	// Subscription holds a durable subscription's messages.
	Subscription
	// Schedule holds the messages for a destination that are not yet due.
	Schedule
	// Recent holds a topic's last messages, for retroactive consumers. It needs rules 2.
	Recent
)

// Filter is one topic pattern of a subscription.
type Filter struct {
	Pattern string
	// NoLocal leaves out what the subscriber itself published.
	NoLocal bool
	// Extra is the protocol's own, and is stored as it is.
	Extra string
}

// Declaration is all there is to a queue but its messages. It is never changed in place.
type Declaration struct {
	ID          QueueID
	Role        Role
	Destination message.Destination // zero for a Subscription
	Paused      bool
	// Owner is the connection of a temporary destination, or the client id of a Subscription that is not shared.
	Owner string
	// User is who made a temporary destination or a Subscription.
	User string

	Name      string
	Filters   []Filter
	Selector  string
	Shared    bool
	Transient bool // goes with its last consumer
}

// Queue holds references to messages, in ten lanes of strict priority.
type Queue struct {
	Declaration
	lanes              [priorities]*lane // nil until it is used
	count              int
	bytes, columnBytes int64
	// epoch is that of the last change. A View taken since then has no copy of its own yet.
	epoch    uint64
	dueAhead *dueAhead
	place    *Place // nil unless it has a history
	dropped  bool
}

var emptyLane lane

// lane returns a lane for reading.
func (q *Queue) lane(priority int) *lane {
	if l := q.lanes[priority]; l != nil {
		return l
	}
	return &emptyLane
}

// Len returns the number of messages, delivered but unsettled ones included.
func (q *Queue) Len() int { return q.count }

// LenAt returns the number of messages of one priority.
func (q *Queue) LenAt(priority int) int { return q.lane(priority).count }

// Bytes returns the stored size of the messages.
func (q *Queue) Bytes() int64 { return q.bytes }

// Find returns the message with that id.
func (q *Queue) Find(id MessageID) (Ref, bool) {
	if l, p, ok := q.locate(id); ok {
		return l.get(p), true
	}
	return Ref{}, false
}

func (q *Queue) locate(id MessageID) (*lane, position, bool) {
	if id.Priority() >= priorities {
		return nil, position{}, false
	}
	l := q.lane(id.Priority())
	p, ok := l.find(id)
	return l, p, ok
}

// Next returns the first message of that priority stored after the given id.
func (q *Queue) Next(priority int, after MessageID) (ref Ref, ok bool) {
	ok = q.NextNear(new(Bookmark), priority, after, &ref)
	return ref, ok
}

// Bookmark spares a reader who goes through a lane in order the search. One that is out of date costs only that.
type Bookmark struct{ position }

// NextNear is Next into ref, and moves the bookmark there.
func (q *Queue) NextNear(bookmark *Bookmark, priority int, after MessageID, ref *Ref) bool {
	l := q.lane(priority)
	p, ok := l.skipHoles(l.seekNear(after+1, bookmark.position))
	if ok {
		bookmark.position, *ref = p, l.get(p)
	}
	return ok
}

// After yields the messages of that priority stored after the given id. No record may be applied meanwhile.
func (q *Queue) After(priority int, after MessageID) iter.Seq[Ref] {
	return func(yield func(Ref) bool) {
		l := q.lane(priority)
		for p, ok := l.skipHoles(l.seek(after + 1)); ok && yield(l.get(p)); {
			p, ok = l.skipHoles(position{p.chunk, p.slot + 1})
		}
	}
}

// From yields, in the order of delivery, the messages behind the given id; with zero, all of them.
func (q *Queue) From(after MessageID) iter.Seq[Ref] {
	return func(yield func(Ref) bool) {
		priority, behind := message.MaxPriority, after
		if after != 0 {
			priority = min(after.Priority(), priority)
		}
		for ; priority >= 0; priority, behind = priority-1, 0 {
			for ref := range q.After(priority, behind) {
				if !yield(ref) {
					return
				}
			}
		}
	}
}

// freeze returns a copy that shares the chunks.
func (q *Queue) freeze() *Queue {
	frozen := &Queue{Declaration: q.Declaration, count: q.count, bytes: q.bytes}
	for i, l := range q.lanes {
		if l != nil && l.count > 0 {
			frozen.lanes[i] = &lane{chunks: slices.Clone(l.chunks), count: l.count}
		}
	}
	return frozen
}
