package consume

import (
	"time"

	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/fsm"
)

// When a consumer dies holding several messages, any of them may be the cause, or none. So none is counted as failed.
// They become suspects instead, and each is then put on trial: delivered to a consumer that holds nothing else, on a
// connection that holds no other suspect. Only a message that is held alone is blamed.

const (
	// firstPatience is how long a consumer's trials may go on. After that it gets suspects like other messages,
	// since it may be waiting for a whole batch before it acknowledges.
	firstPatience = 5 * time.Second
	// Each further suspicion quadruples that, so that a message which kills slowly is found too.
	maxPatienceSteps = 4

	droppedConsumer = "its consumers closed without acknowledging it"
)

// trial is a consumer's part in that.
type trial struct {
	blocked bool          // it holds a suspect, or waits until it may have one
	since   time.Time     // when it met the first of an unbroken run of suspects
	next    fsm.MessageID // the suspect that it is about to be given
	alarm   commit.Alarm
}

// trials is a connection's part.
type trials struct {
	holder  *Consumer
	blocked []*Consumer
}

// patienceFor returns how long trials may take on a suspect's account. With no limit there is nobody to find.
func (c *Consumer) patienceFor(q *dispatch.Queue, ref *fsm.Ref) time.Duration {
	steps := ref.Suspicions()
	switch {
	case c.Options.AutoAck || c.Receiver.Caller.IsBridge() || q.Policy.MaxDeliveries <= 0 && !c.Options.LimitsDeliveries:
		return 0
	case q.Policy.MaxDeliveries <= 0:
		// Few clients have a limit that a crash could reach, so one lost connection slows nobody down.
		if steps--; steps == 0 {
			return 0
		}
	}
	return firstPatience << (2 * (min(steps, maxPatienceSteps) - 1))
}

// Admits makes a Consumer a dispatch.Consumer.
func (c *Consumer) Admits(q *dispatch.Queue, suspect fsm.Ref) bool {
	t, r := &c.trial, &c.Receiver.trials
	if t.next = 0; t.since.IsZero() {
		t.since = time.Now()
	}
	left := c.patienceFor(q, &suspect) - time.Since(t.since)
	if left <= 0 {
		return true
	}
	c.hub.Term.Cancel(&t.alarm)
	c.hub.Term.Schedule(&t.alarm, left, c.endTrial)
	if c.holdsNothing() && r.holder == nil {
		t.next = suspect.ID
		return true
	}
	t.blocked, r.blocked = true, append(r.blocked, c)
	return false
}

// noteAssigned starts the trial of a suspect that the consumer has admitted.
func (c *Consumer) noteAssigned(ref *fsm.Ref) {
	switch t := &c.trial; {
	case ref.Suspicions() == 0:
		t.since = time.Time{}
	case ref.ID == t.next:
		t.next, t.blocked, c.Receiver.trials.holder = 0, true, c
	}
}

func (c *Consumer) holdsNothing() bool { return c.unsettled.live == 0 && c.inTransactions == 0 }

// reviewTrial lets a blocked consumer try again, once it has settled all that it had.
func (c *Consumer) reviewTrial() {
	if c.trial.blocked && c.holdsNothing() {
		c.endTrial()
	}
}

// endTrial unblocks the consumer and, if it held the connection's suspect, those that waited for their turn.
func (c *Consumer) endTrial() {
	r := &c.Receiver.trials
	c.trial.blocked, c.trial.next = false, 0
	if r.holder == c || r.holder == nil {
		blocked := r.blocked
		*r = trials{}
		for _, other := range blocked {
			other.trial.blocked = false
			other.wake()
		}
	}
	c.wake()
}

// held returns how many stored messages the client may have had from the consumer, counting no further than two.
func (c *Consumer) held(upTo Tag) (n int) {
	deliveries := c.unsettled.within(c.sent(Range{Last: upTo}))
	for i := 0; i < len(deliveries) && n < 2 && !c.Options.AutoAck; i++ {
		if u := &deliveries[i]; !u.settled && u.Queue != nil {
			n++
		}
	}
	return n
}

// verdict is the outcome for what a lost consumer held, given how many messages were lost in all.
func (c *Consumer) verdict(lost int) dispatch.Outcome {
	if lost == 1 || c.Receiver.trials.holder == c {
		return dispatch.Failed
	}
	return dispatch.Abandoned
}
