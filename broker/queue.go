package broker

import (
	"fmt"
	"sync/atomic"

	"github.com/ferrymq/ferry/broker/internal/deque"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// queue is the leader's side of a replicated queue: who consumes from it, and who has which message.
type queue struct {
	// Declaration is the newest proposed, so it may be ahead of the replicated one.
	fsm.Declaration
	broker     *Broker
	declaredAt uint64 // a batch
	replicated *fsm.Queue
	policy     *Policy
	dropped    bool

	// These copy parts of the declaration for those who read without the lock.
	role   fsm.Role
	name   message.Destination
	topics atomic.Pointer[[]Filter]

	// held has the messages that no feed may hand out: delivered, delayed or on their way out.
	held      idSet
	reserved  map[fsm.MessageID]reservation // of those held
	takers    []*taker
	feeds     []*feed
	active    []*feed             // that may have both a message and a taker for it
	owed      deque.Deque[*taker] // that may have both room and parked messages
	exclusive *taker
	groups    groups
	delayed   delays
	// reach is how many messages the consumers without a selector can take at once.
	reach int
	// gate is a batch that dispatch waits for, or zero.
	gate  uint64
	dirty bool

	inflow     inflow
	room       signal // a message has left
	deadlines  deadlineWatch
	reaper     alarm       // of idle feeds, or of an empty schedule
	subscriber *subscriber // of a durable subscription
	owner      *Session    // of a temporary destination
	counters   counters
}

var noMessages fsm.Queue

// messages returns the committed messages.
func (q *queue) messages() *fsm.Queue {
	if q.dropped {
		return &noMessages
	}
	if q.replicated == nil {
		if q.replicated = q.broker.state.Queue(q.ID); q.replicated == nil {
			return &noMessages
		}
	}
	return q.replicated
}

func (q *queue) String() string {
	switch q.Role {
	case fsm.Subscription:
		return fmt.Sprintf("subscription %.100q", q.Name)
	case fsm.Schedule:
		return fmt.Sprintf("the schedule of %.200q", q.Destination)
	default:
		return fmt.Sprintf("%.200q", q.Destination)
	}
}

// origin is the destination whose policy applies.
func (q *queue) origin() message.Destination {
	if q.Role == fsm.Subscription {
		if len(q.Filters) == 0 {
			return message.Destination{Kind: message.Topic, Name: ">"}
		}
		return topicOf(q.Filters[0])
	}
	return q.Destination
}

// offer makes a held message available again, in its old place.
func (q *queue) offer(id fsm.MessageID) {
	q.held.remove(id)
	delete(q.reserved, id)
	for _, f := range q.feeds {
		f.offer(id)
	}
}

// pauseUntil stops dispatch until a batch is committed, so that nothing overtakes a message whose return it records.
func (q *queue) pauseUntil(batch uint64) {
	if !q.broker.pending(batch) {
		return
	}
	if q.gate == 0 {
		q.broker.gatedQueues = append(q.broker.gatedQueues, q)
	}
	q.gate = max(q.gate, batch)
}

// wake has the queue dispatched before the lock is released.
func (q *queue) wake() {
	if !q.dirty {
		q.dirty = true
		q.broker.dirty.Push(q)
	}
}

func (q *queue) stored(e *fsm.Effect) {
	q.counters.stored++
	q.broker.counters.stored++
	if e.Deadline != 0 {
		q.broker.watchDeadlines(q, e.Deadline)
	}
	a := arrival{queue: q, Effect: e}
	for _, f := range q.feeds {
		if f.selector == nil || f.checkArrival(&a) {
			f.hope(e.ID.Priority())
		}
	}
	if a.decoded != nil {
		a.decoded.Reset()
	}
}

func (q *queue) removed(id fsm.MessageID) {
	q.counters.removed++
	q.broker.counters.removed++
	q.held.remove(id)
	delete(q.reserved, id)
	if len(q.takers) == 0 {
		q.held.trim()
	}
	if q.Role == fsm.Schedule {
		q.retireLater()
	}
	q.room.broadcast()
}
