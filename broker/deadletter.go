package broker

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/ferrymq/ferry/fsm"
)

const maxReasonLength = 1024

// deadLetterRetry paces a consumer that keeps refusing a message which has nowhere further to go.
const deadLetterRetry = time.Second

// fail counts a failed delivery or gives up on the message, and reports whether it stays in the queue.
func (q *queue) fail(ref *fsm.Ref, outcome Outcome, reason string, stage fsm.StageID) (stays bool) {
	failures, limit := int(ref.Deliveries)+1, q.policy.MaxDeliveries
	reason = cmp.Or(reason, "refused by a consumer")
	givesUp := outcome == Rejected || outcome == Refused && limit <= 0
	if !givesUp && limit > 0 && failures >= limit {
		givesUp, reason = true, fmt.Sprintf("the limit of %d deliveries was reached: %s", limit, reason)
	}
	delay := q.policy.redeliveryDelay(failures)
	if _, dead := ref.Death(); dead && givesUp && q.policy.DeadLetter != DeadLetterDiscard {
		givesUp, delay = false, max(delay, deadLetterRetry)
	}
	if givesUp {
		q.deadLetter(ref, reason, stage)
		return false
	}
	var notBefore int64
	if delay > 0 {
		notBefore = nowMillis() + delay.Milliseconds()
	}
	q.broker.record(0).In(stage).Fail(q.ID, ref.ID, notBefore)
	return true
}

// expire gives up on a message whose time has run out.
func (q *queue) expire(ref *fsm.Ref, stage fsm.StageID) {
	q.counters.expired++
	q.broker.counters.expired++
	q.deadLetter(ref, "the message expired", stage)
}

// deadLetter moves a message to where its policy says, without reading it.
func (q *queue) deadLetter(ref *fsm.Ref, reason string, stage fsm.StageID) {
	b := q.broker
	q.held.add(ref.ID)
	if q.policy.DeadLetter == DeadLetterDiscard {
		q.counters.discarded++
		b.counters.discarded++
		b.record(0).In(stage).Remove(q.ID, ref.ID)
		return
	}
	q.counters.deadLettered++
	b.counters.deadLettered++
	if len(reason) > maxReasonLength {
		reason = strings.ToValidUTF8(reason[:maxReasonLength], "")
	}
	target := b.ownQueue(q.policy.deadLetterQueue(q.origin()))
	b.record(len(reason) + len(q.Destination.Name)).In(stage).Move(&fsm.Move{
		Queue: q.ID, ID: ref.ID, Targets: []fsm.Target{{Queue: target.ID}},
		Death: fsm.Death{Origin: q.Destination, Queue: q.ID, Reason: reason},
	})
}
