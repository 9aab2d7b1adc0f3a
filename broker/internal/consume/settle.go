package consume

import (
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/fsm"
)

var errNotUnsettled = refusal.NotFound.Errorf("the message is not waiting for an acknowledgement from this consumer")

// Settle ends the deliveries in a range at once. A dead letter carries the reason.
func (c *Consumer) Settle(r Range, outcome dispatch.Outcome, reason string) error {
	return c.takeOff(r, func(u *Unsettled) { u.settleFor(c.Receiver.Caller, outcome, reason) })
}

// Span returns at least the number of deliveries that TakeOff would take.
func (c *Consumer) Span(r Range) int { return len(c.unsettled.within(c.sent(r))) }

// TakeOff takes the deliveries in a range off the consumer, and leaves their settlement to take.
func (c *Consumer) TakeOff(r Range, take func(*Unsettled)) error {
	return c.takeOff(r, func(u *Unsettled) {
		c.inTransactions++
		take(u)
	})
}

func (c *Consumer) takeOff(r Range, take func(*Unsettled)) error {
	if c.settleEach(c.sent(r), take) == 0 {
		return errNotUnsettled
	}
	c.wakeAfterSettling()
	return nil
}

// SettleTaken records, in a stage, the outcome of a delivery that was taken off.
func (c *Consumer) SettleTaken(u *Unsettled, outcome dispatch.Outcome, reason string, stage func() fsm.StageID) {
	if u.Queue != nil {
		u.settle(c.Receiver.Caller, outcome, reason, stage())
	} else if u.kept != nil {
		u.settle(c.Receiver.Caller, outcome, reason, 0)
		c.wake()
	}
	c.inTransactions--
	c.reviewTrial()
}

// PutBack undoes TakeOff, on behalf of the caller who rolls back. The deliveries fail if the consumer has closed meanwhile.
func (c *Consumer) PutBack(by *caller.Caller, deliveries []Unsettled) {
	c.putBack.Add(1)
	c.inTransactions = max(c.inTransactions-len(deliveries), 0) // those of a prepared branch were counted off already
	if !c.closed {
		c.unsettled.restore(deliveries)
		return
	}
	for i := range deliveries {
		deliveries[i].settleFor(by, dispatch.Failed, droppedConsumer)
	}
}

// Rollbacks counts the calls of PutBack. It needs no lock.
func (c *Consumer) Rollbacks() uint64 { return c.putBack.Load() }

// Widen stops deliveries from counting against the prefetch, though they stay unsettled.
func (c *Consumer) Widen(r Range) {
	deliveries := c.unsettled.within(c.sent(r))
	for i := range deliveries {
		c.vacate(&deliveries[i])
	}
	c.wakeAfterSettling()
}

// sent cuts a range to what the client can have got.
func (c *Consumer) sent(r Range) Range { return Range{r.First, min(r.Last, c.sentTag)} }

// settleFor is settle at once, such that the caller's next confirmation covers it.
func (u *Unsettled) settleFor(by *caller.Caller, outcome dispatch.Outcome, reason string) {
	if u.settle(by, outcome, reason, 0); u.Queue != nil {
		by.CoverAll()
	}
}

// settleEach takes the deliveries in a range off the consumer, and returns how many there were.
// settle must not give the consumer new deliveries.
func (c *Consumer) settleEach(r Range, settle func(*Unsettled)) (count int) {
	deliveries := c.unsettled.within(r)
	for i := range deliveries {
		u := &deliveries[i]
		if u.settled {
			continue
		}
		c.vacate(u)
		if u.group != 0 {
			u.Queue.SettledInGroup(u.group, &c.demand)
		}
		settle(u)
		u.settled = true
		count++
	}
	c.unsettled.live -= count
	c.unsettled.dropHoles()
	return count
}

func (c *Consumer) vacate(u *Unsettled) {
	if u.occupies {
		u.occupies = false
		c.occupy(-1)
	}
}

// Reserve keeps a delivery for the connection's client id, should the consumer close without settling it.
func (c *Consumer) Reserve(tag Tag) {
	if u := c.unsettled.find(tag); u != nil && u.Queue != nil {
		u.Queue.Reserve(u.ID, c.Receiver.Caller.ClientID)
	}
}

// Reclaim delivers what is reserved for the connection's client id, whatever the prefetch.
func (c *Consumer) Reclaim() {
	q, clientID := c.durable, c.Receiver.Caller.ClientID
	if q == nil {
		return
	}
	for _, id := range q.ReservedFor(clientID) {
		if ref, ok := q.Messages().Find(id); ok {
			ref.Group = 0 // Its group may have a new owner by now.
			q.Reserve(id, clientID)
			c.Assign(q, ref, q.Mark(&ref), false)
		}
	}
}
