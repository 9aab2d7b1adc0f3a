package dispatch

import (
	"cmp"
	"time"

	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/fsm"
)

// defaultStartWait is how long a queue waits for its consumers if the policy gives only their number, as in ActiveMQ.
const defaultStartWait = time.Second

// start holds dispatch back after a queue has got its first consumer, so that others can join before that takes all.
type start struct {
	until time.Time // zero unless dispatch waits
	alarm commit.Alarm
}

// awaitConsumers follows each attachment.
func (q *Queue) awaitConsumers() {
	wanted, wait := q.Policy.ConsumersBeforeDispatch.Value, q.Policy.TimeBeforeDispatch.Value
	switch {
	case q.Role != fsm.Plain || wanted == 0 && wait == 0:
	case wanted > 0 && len(q.attachments) >= wanted:
		q.startDispatch()
	case len(q.attachments) == 1:
		q.start = &start{until: time.Now().Add(cmp.Or(wait, defaultStartWait))}
		q.startWhenDue(q.start)
	}
}

func (q *Queue) startWhenDue(s *start) {
	switch left := time.Until(s.until); {
	case q.start != s:
	case left <= 0:
		q.startDispatch()
	default:
		q.term.Schedule(&s.alarm, left, func() { q.startWhenDue(s) })
	}
}

func (q *Queue) startDispatch() {
	if q.start != nil {
		q.term.Cancel(&q.start.alarm)
		q.start = nil
		q.wake()
	}
}

// isExclusive reports whether the consumer wants the queue to itself, or the policy says so.
func (a *Attachment) isExclusive() bool {
	q := a.feed.queue
	return a.Demand.Exclusive || q.Policy.Exclusive.Value && q.Role == fsm.Plain
}

// reconsiderExclusive follows a change of the policy.
func (q *Queue) reconsiderExclusive() {
	if q.exclusive != nil && !q.exclusive.isExclusive() {
		q.exclusive = nil
	}
	q.chooseExclusive()
}

// rankAt returns the consumer's place in line, if it joins at that turn.
func (a *Attachment) rankAt(turn uint64) rank {
	p, priority := a.feed.queue.Policy, a.Demand.Priority
	if p.FillConsumersInOrder.Value {
		turn = a.joined
	}
	if p.IgnoreConsumerPriority.Value {
		priority = 0
	}
	return rank{priority, turn}
}
