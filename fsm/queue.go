package fsm

import (
	"cmp"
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
	lanes [priorities]lane
	count int
	bytes int64
}

// Len returns the number of messages, delivered but unsettled ones included.
func (q *Queue) Len() int { return q.count }

// LenAt returns the number of messages of one priority.
func (q *Queue) LenAt(priority int) int { return q.lanes[priority].count }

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
	l := &q.lanes[id.Priority()]
	p, ok := l.find(id)
	return l, p, ok
}

// Next returns the first message of that priority stored after the given id.
func (q *Queue) Next(priority int, after MessageID) (Ref, bool) {
	l := &q.lanes[priority]
	if p, ok := l.skipHoles(l.seek(after + 1)); ok {
		return l.get(p), true
	}
	return Ref{}, false
}

// After yields the messages of that priority stored after the given id. No record may be applied meanwhile.
func (q *Queue) After(priority int, after MessageID) iter.Seq[Ref] {
	return func(yield func(Ref) bool) {
		l := &q.lanes[priority]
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

// Due returns the earliest messages whose deadline is at or before now, at most limit of them
// and in order, leaving out those that skip names. If it returns fewer than limit, later is the next
// deadline after now, or zero. It is not for the queues of a View.
func (q *Queue) Due(now int64, limit int, skip func(MessageID) bool) (due []Ref, later int64) {
	cutoff, later := now, int64(never)
	keepEarliest := func() {
		slices.SortFunc(due, compareDue)
		if len(due) >= limit {
			due, cutoff = due[:limit], due[limit-1].Deadline
		}
	}
	for priority := range q.lanes {
		for _, c := range q.lanes[priority].chunks {
			if c.earliest > now {
				later = min(later, c.earliest)
				continue
			}
			if len(due) >= limit && (c.earliest > cutoff || c.earliest == cutoff && c.slots[0].id > due[limit-1].ID) {
				continue
			}
			c.earliest = never
			for i, deadline := range c.deadlines {
				if deadline == 0 || c.slots[i].flags&removed != 0 {
					continue
				}
				c.earliest = min(c.earliest, deadline)
				if deadline > now {
					later = min(later, deadline)
				} else if deadline <= cutoff && !skip(c.slots[i].id) {
					due = append(due, c.get(i))
				}
			}
			if len(due) >= limit {
				keepEarliest()
			}
		}
	}
	keepEarliest()
	if later == never {
		later = 0
	}
	return due, later
}

func compareDue(a, b Ref) int {
	return cmp.Or(cmp.Compare(a.Deadline, b.Deadline), cmp.Compare(a.ID, b.ID))
}

// freeze returns a copy that shares the chunks.
func (q *Queue) freeze() *Queue {
	frozen := *q
	for i := range frozen.lanes {
		frozen.lanes[i].chunks = slices.Clone(q.lanes[i].chunks)
	}
	return &frozen
}
