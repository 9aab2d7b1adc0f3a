package dispatch

import (
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/ferrymq/ferry/broker/internal/changed"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/deque"
	"github.com/ferrymq/ferry/broker/internal/policy"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Queue is the leader's side of a replicated queue: who consumes from it, and who has which message.
type Queue struct {
	// A send to very many subscriptions reads only these of each. The rest is elsewhere, so that they all lie on few pages of memory.
	ID         fsm.QueueID
	Counters   Counters
	feeds      []*feed // but for those of an index
	indexes    []*index
	Policy     *policy.Policy
	dispatcher *Dispatcher
	changeMark changed.Mark
	place      *fsm.Place // of its history
	// reach is how many messages the consumers without a selector can take at once.
	reach   int
	dropped bool
	Role    fsm.Role
	*queueDetails
}

type queueDetails struct {
	// Declaration is the newest proposed, so it may be ahead of the replicated one. Only Declare changes it.
	fsm.Declaration
	DeclaredAt uint64 // a batch
	Waits      report.Waits
	Inflow     Inflow

	term       *commit.Term
	replicated *fsm.Queue
	source     atomic.Pointer[stored.Source]
	atReset    *Counters // nil until its statistics are reset

	// held has the messages that no feed may hand out: delivered, delayed or on their way out.
	held     idSet
	reserved map[fsm.MessageID]reservation // of those held
	delayed  delays
	// unrecorded has the suspicions of messages, while the rules in force cannot store them.
	unrecorded map[fsm.MessageID]int

	attachments []*Attachment
	exclusive   *Attachment
	active      activeFeeds
	owed        deque.Deque[*Attachment] // that may have both room and parked messages
	groups      groups
	// gate is a batch that dispatch waits for, or zero.
	gate        uint64
	suspensions int32
	woken       bool
	start       *start // nil unless dispatch waits for more consumers

	room      commit.Signal // a message has left
	deadlines deadlineWatch
	reaper    commit.Alarm // of idle feeds
}

// NewQueue returns the leader's side of a queue that was declared in a batch, which is zero for one of an earlier term.
func (d *Dispatcher) NewQueue(declaration fsm.Declaration, batch uint64) *Queue {
	q := &Queue{ID: declaration.ID, dispatcher: d, queueDetails: &queueDetails{term: d.term}}
	if batch == 0 {
		q.place = q.Messages().Place()
	}
	q.adopt(declaration, batch)
	if q.Messages().HasDeadlines() {
		q.WatchDeadline(d.term.Now())
	}
	return q
}

// NoQueue returns a queue that holds nothing and never will.
func (d *Dispatcher) NoQueue() *Queue {
	return &Queue{dispatcher: d, dropped: true, queueDetails: &queueDetails{term: d.term}}
}

// Declare takes a new declaration, which that batch holds.
func (q *Queue) Declare(d fsm.Declaration, batch uint64) {
	q.adopt(d, batch)
	q.wake()
}

// noteChange has the queue's figures read again before an operator next sees them.
func (q *Queue) noteChange() { q.dispatcher.Changed.Add(q, &q.changeMark) }

func (q *Queue) adopt(d fsm.Declaration, batch uint64) {
	q.noteChange()
	q.Declaration, q.Role, q.DeclaredAt = d, d.Role, batch
	q.source.Store(stored.SourceOf(&d, q.dispatcher.settings.Routing()))
	q.Policy = q.dispatcher.settings.For(q.Origin())
	q.followHistoryPolicy()
}

// Reconfigure takes the policy that is now in force.
func (q *Queue) Reconfigure() {
	q.noteChange()
	q.source.Store(stored.SourceOf(&q.Declaration, q.dispatcher.settings.Routing()))
	q.Policy = q.dispatcher.settings.For(q.Origin())
	q.followHistoryPolicy()
	q.reconsiderExclusive()
	q.room.Broadcast()
}

// Drop detaches the consumers and stops all work on a queue whose deletion has been recorded.
func (q *Queue) Drop() {
	q.noteChange()
	q.dropped = true
	for _, a := range slices.Clone(q.attachments) {
		a.Demand.detach(a)
	}
	q.room.Broadcast()
	for _, a := range []*commit.Alarm{&q.deadlines.alarm, &q.delayed.alarm, &q.reaper} {
		q.term.Cancel(a)
	}
}

// Dropped reports whether the queue was deleted.
func (q *Queue) Dropped() bool { return q.dropped }

// Source returns how the queue's messages are presented. It needs no lock.
func (q *Queue) Source() *stored.Source { return q.source.Load() }

var noMessages fsm.Queue

// Messages returns the committed messages.
func (q *Queue) Messages() *fsm.Queue {
	if q.dropped {
		return &noMessages
	}
	if q.replicated == nil {
		if q.replicated = q.term.State.Queue(q.ID); q.replicated == nil {
			return &noMessages
		}
	}
	return q.replicated
}

func (q *Queue) String() string {
	switch q.Role {
	case fsm.Subscription:
		return fmt.Sprintf("subscription %.100q", q.Name)
	case fsm.Recent:
		return fmt.Sprintf("the recent messages of %.200q", q.Destination)
	case fsm.Schedule:
		return fmt.Sprintf("the schedule of %.200q", q.Destination)
	default:
		return fmt.Sprintf("%.200q", q.Destination)
	}
}

// Origin is the destination whose policy applies.
func (q *Queue) Origin() message.Destination {
	switch {
	case q.Role != fsm.Subscription, !q.Destination.IsZero(): // A bridge's outbox has that of its queue.
		return q.Destination
	case len(q.Filters) == 0:
		return routing.Topic(">")
	default:
		return routing.Topic(q.Filters[0].Pattern)
	}
}

// Hold hides a message from consumers until it is offered again, or removed.
func (q *Queue) Hold(id fsm.MessageID) { q.held.add(id) }

// IsHeld reports whether a message is delivered, delayed or on its way out.
func (q *Queue) IsHeld(id fsm.MessageID) bool { return q.held.has(id) }

// Waiting returns how many messages a consumer could have.
func (q *Queue) Waiting() int { return max(q.Messages().Len()-q.held.len, 0) }

// InFlight returns how many messages consumers and transactions hold.
func (q *Queue) InFlight() int { return min(max(q.held.len-q.delayed.Len(), 0), q.Messages().Len()) }

// Offer makes a held message available again, in its old place.
func (q *Queue) Offer(id fsm.MessageID) {
	q.noteChange()
	q.held.remove(id)
	delete(q.reserved, id)
	for _, f := range q.feeds {
		f.offer(id)
	}
	for _, x := range q.indexes {
		x.offer(id)
	}
}

// PauseUntil stops dispatch until a batch is committed, so that nothing overtakes a message whose return it records.
func (q *Queue) PauseUntil(batch uint64) {
	if !q.term.Pending(batch) {
		return
	}
	if q.gate == 0 {
		q.term.AddGate(q)
	}
	q.gate = max(q.gate, batch)
}

// Suspend stops dispatch until Resume has been called as often.
func (q *Queue) Suspend() { q.suspensions++ }

// Resume undoes Suspend.
func (q *Queue) Resume() {
	q.suspensions--
	q.wake()
}

// Recheck makes a Queue a commit.Gate.
func (q *Queue) Recheck() (waiting bool) {
	if q.gate > q.term.Committed() {
		return true
	}
	q.gate = 0
	q.wake()
	return false
}

// wake has the queue dispatched before the lock is released.
func (q *Queue) wake() {
	if !q.woken {
		q.woken = true
		q.noteChange()
		q.dispatcher.woken.Push(q)
	}
}

// Stored tells the queue of a message that has been committed to it.
func (q *Queue) Stored(e *fsm.Effect) {
	q.noteChange()
	q.Counters.Stored++
	q.dispatcher.Counters.Stored++
	if e.Deadline != 0 {
		q.WatchDeadline(e.Deadline)
	}
	a := arrival{queue: q, Effect: e}
	for _, f := range q.feeds {
		if f.selector == nil || f.checkArrival(&a) {
			f.hope(e.ID.Priority())
		}
	}
	for _, x := range q.indexes {
		x.arrived(&a)
	}
	if a.decoded != nil {
		a.decoded.Reset()
	}
}

// Removed tells the queue that a message's removal has been committed.
func (q *Queue) Removed(id fsm.MessageID) {
	q.noteChange()
	q.Counters.Removed++
	q.dispatcher.Counters.Removed++
	q.held.remove(id)
	delete(q.reserved, id)
	for _, x := range q.indexes {
		x.messages.removed(q.Messages())
	}
	delete(q.unrecorded, id)
	if len(q.attachments) == 0 {
		q.held.trim()
	}
	q.room.Broadcast()
}
