package dispatch

import (
	"github.com/ferrymq/ferry/broker/internal/policy"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// discards reports whether the policy keeps no dead letter of a message that has expired or failed.
func (q *Queue) discards(ref *fsm.Ref, expired bool) bool {
	p := q.Policy
	death, dead := ref.Death()
	return p.Discards(!ref.Is(fsm.NonPersistent), expired) || expired && dead && death.Reason != Parked || !expired && p.DiscardRefused.Value
}

// Subscriber returns a durable subscription as ActiveMQ names it, or nothing for a queue.
func (q *Queue) Subscriber() string {
	if q.Role != fsm.Subscription {
		return ""
	}
	return q.Owner + ":" + q.Name
}

// deadLetterMove returns where a dead letter goes now, and its deadline there. One that has to be
// read before it can be routed goes by way of its target's schedule, which does that.
func (q *Queue) deadLetterMove(ref *fsm.Ref) (target *Queue, deadline int64) {
	d, origin := q.dispatcher, q.Origin()
	to := q.Policy.DeadLetterTarget(origin, q.Subscriber())
	if q.Role != fsm.Schedule && (to.Kind == message.Topic || d.settings.Routing().CopiesFrom(to) || q.NamesDeadLettersByTopic()) {
		target = d.DeadLetterSchedule(to)
		target.Expect(q.term.State.Size(ref))
		return target, q.term.Now()
	}
	to.Kind = message.Queue
	return d.DeadLetterQueue(to), q.Policy.DeadLetterDeadline(q.term.Now())
}

// NamesDeadLettersByTopic reports whether the subscription's dead letters go to a place named after each one's own topic.
func (q *Queue) NamesDeadLettersByTopic() bool {
	return q.Role == fsm.Subscription && q.Policy.DeadLetter == policy.Individual && q.Policy.DeadLetterPerTopic.Value &&
		(len(q.Filters) > 1 || q.Origin().IsPattern())
}
