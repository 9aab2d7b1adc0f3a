package broker

import (
	"strings"

	"github.com/ferrymq/ferry/fsm"
)

const maxReasonLength = 1024

// expire gives up on a message whose time has run out.
func (q *queue) expire(ref *fsm.Ref, stage fsm.StageID) {
	q.counters.expired++
	q.broker.counters.expired++
	q.deadLetter(ref, "the message expired", stage)
}

// deadLetter moves a message to where its policy says, without reading it.
func (q *queue) deadLetter(ref *fsm.Ref, reason string, stage fsm.StageID) {
	b := q.broker
	q.hold(ref.ID)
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
