package consume

import (
	"slices"

	"github.com/ferrymq/ferry/broker/internal/refusal"
)

// maxDrains bounds the drains that one connection has asked for and not had answered.
const maxDrains = 1 << 16

// drain is a consumer's wish to be told when it has had all that it can get.
type drain struct {
	then    []func() error
	gate    uint64 // the connection's last batch when it asked
	watched bool   // the consumer is in Hub.draining
}

// Drain waits until the credit is used or no more messages are available, cancels
// what credit is left, and then runs then on the pump, behind the deliveries.
func (c *Consumer) Drain(then func() error) {
	r := c.Receiver
	if r.drains >= maxDrains {
		r.Caller.Abort(refusal.LimitReached.Errorf("the client has over %d requests for messages unanswered", maxDrains))
		return
	}
	r.drains++
	c.drain.then, c.drain.gate = append(c.drain.then, then), r.Caller.Batch()
	c.watchDrain()
}

// watchDrain has a drain checked at each dispatch, but only once the pump has
// written the consumer's deliveries: a client that does not read costs the others nothing.
func (c *Consumer) watchDrain() {
	if len(c.drain.then) > 0 && !c.drain.watched && c.unwritten == 0 {
		c.drain.watched = true
		c.hub.draining = append(c.hub.draining, c)
	}
}

// FinishDrains answers the consumers that have had all they can get. It follows each dispatch.
func (h *Hub) FinishDrains() {
	if len(h.draining) == 0 {
		return
	}
	var drained []*Consumer
	h.draining = slices.DeleteFunc(h.draining, func(c *Consumer) bool {
		c.drain.watched = !c.closed && c.unwritten == 0
		if c.drain.watched && c.isDrained() {
			c.drain.watched, drained = false, append(drained, c)
		}
		return !c.drain.watched
	})
	for _, c := range drained {
		answers := c.endDrain()
		c.Grant(c.issued)
		for _, then := range answers {
			c.Receiver.Output.AddCall(then, 0)
		}
	}
}

func (c *Consumer) endDrain() (then []func() error) {
	then, c.drain.then = c.drain.then, nil
	c.Receiver.drains -= len(then)
	return then
}

func (c *Consumer) isDrained() bool {
	if c.hub.Term.Pending(c.drain.gate) {
		return false
	}
	return !c.HasRoom() || (c.browser == nil || c.browser.done) && !c.demand.MayGetMore() && !c.retained.mayBringMore()
}
