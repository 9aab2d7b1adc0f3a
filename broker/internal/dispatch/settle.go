package dispatch

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/notice"
	"github.com/ferrymq/ferry/fsm"
)

const (
	maxReasonLength = 1024
	// maxSharedReason covers the commonest reasons, which dead letters share in memory. Longer ones stay in the journal.
	maxSharedReason = 24
)

// ExpiredReason is that of a dead letter whose time ran out.
const ExpiredReason = "the message expired"

// DroppedReason is that of a dead letter for which a live subscriber had no room.
const DroppedReason = "dropped at a subscriber's pending_limit"

// deadLetterRetry paces a consumer that keeps refusing a message which has nowhere further to go.
const deadLetterRetry = time.Second

// Parked is the reason of a dead letter that an operator has moved. It still knows where it first failed,
// and can fail again like any other message.
const Parked = "an operator moved it out of the dead letter queue"

// Outcome says how a delivery ended. Package broker exports the same values, and says what each means.
type Outcome uint8

// The ways for a delivery to end.
const (
	Accepted Outcome = iota
	Refused
	Rejected
	Failed
	Released
	Expired
	Interrupted
	// Abandoned is Interrupted for a message that may be what killed its consumer.
	Abandoned
)

// Settle records how a message's delivery to a caller ended, in a stage or at once. Offering a staged message again is up to the caller.
func (q *Queue) Settle(id fsm.MessageID, outcome Outcome, reason string, stage fsm.StageID, by *caller.Caller) {
	if outcome == Accepted {
		if q.Advises(advisory.Consumed) {
			q.Advise(id, notice.Notice{Kind: advisory.Consumed}, stage)
		}
		q.explainAccepted(stage, by)
		q.term.Record(0).In(stage).Remove(q.ID, id) // it stays held until that is applied
		return
	}
	ref, ok := q.Messages().Find(id)
	switch {
	case !ok:
		return
	case outcome == Released:
	case outcome == Interrupted || outcome == Abandoned:
		q.suspect(&ref, outcome)
	case outcome == Expired:
		q.Expire(&ref, stage)
		return
	case !q.fail(&ref, outcome, reason, stage, by):
		return
	case stage == 0:
		q.PauseUntil(q.term.Last())
	}
	if stage == 0 {
		q.Offer(id)
	}
}

// fail counts a failed delivery or gives up on the message, and reports whether it stays in the queue.
func (q *Queue) fail(ref *fsm.Ref, outcome Outcome, reason string, stage fsm.StageID, by *caller.Caller) (stays bool) {
	failures, limit := int(ref.Deliveries)+1, q.Policy.MaxDeliveries
	reason = cmp.Or(reason, "refused by a consumer")
	givesUp := outcome == Rejected || outcome == Refused && limit <= 0
	if !givesUp && limit > 0 && failures >= limit {
		givesUp, reason = true, fmt.Sprintf("the limit of %d deliveries was reached: %s", limit, reason)
	}
	delay := q.Policy.DelayAfter(failures)
	if death, dead := ref.Death(); dead && death.Reason != Parked && givesUp && !q.discards(ref, false) {
		givesUp, delay = false, max(delay, deadLetterRetry)
	}
	if givesUp {
		q.DeadLetter(ref, reason, stage, by)
		return false
	}
	var notBefore int64
	if delay > 0 {
		notBefore = q.term.Now() + delay.Milliseconds()
	}
	q.Explain(stage, fsm.Unexplained, by, reason)
	q.term.Record(0).In(stage).Fail(q.ID, ref.ID, notBefore)
	return true
}

// Expire gives up on a message whose time has run out.
func (q *Queue) Expire(ref *fsm.Ref, stage fsm.StageID) {
	q.Counters.Expired++
	q.dispatcher.Counters.Expired++
	if q.Advises(advisory.Expired) {
		q.Advise(ref.ID, notice.Notice{Kind: advisory.Expired}, stage)
	}
	q.DeadLetter(ref, ExpiredReason, stage, nil)
}

// DeadLetter moves a message to where its policy says, without reading it. The caller is nil if no consumer gave up on it.
func (q *Queue) DeadLetter(ref *fsm.Ref, reason string, stage fsm.StageID, by *caller.Caller) {
	q.held.add(ref.ID)
	if q.discards(ref, reason == ExpiredReason) {
		q.Counters.Discarded++
		q.dispatcher.Counters.Discarded++
		q.explainDiscarded(stage, by, reason)
		q.term.Record(0).In(stage).Remove(q.ID, ref.ID)
		return
	}
	q.Counters.DeadLettered++
	q.dispatcher.Counters.DeadLettered++
	if len(reason) > maxReasonLength {
		reason = strings.ToValidUTF8(reason[:maxReasonLength], "")
	}
	if q.Advises(advisory.DeadLettered) {
		q.Advise(ref.ID, notice.Notice{Kind: advisory.DeadLettered}, stage)
	}
	target, deadline := q.deadLetterMove(ref)
	q.Explain(stage, fsm.DeadLettered, by, reason)
	move := &fsm.Move{
		Queue: q.ID, ID: ref.ID, Targets: []fsm.Target{{Queue: target.ID}}, Deadline: deadline,
		Death: fsm.Death{Origin: q.Destination, Queue: q.ID, Reason: reason},
	}
	apart := len(reason) > maxSharedReason && q.term.Rules() >= 2
	if batch := q.term.Record(len(reason) + len(q.Destination.Name)).In(stage); apart {
		batch.DeadLetter(move)
	} else {
		batch.Move(move)
	}
}
