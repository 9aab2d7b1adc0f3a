package broker

import "slices"

// maxDrains bounds the drains that one session has asked for and not had answered.
const maxDrains = 1 << 16

// drain is a consumer's wish to be told when it has had all that it can get.
type drain struct {
	then    []func() error
	gate    uint64 // the session's last batch when it asked
	watched bool   // the consumer is in Broker.drainers
}

// Drain waits until the credit is used or no more messages are available, cancels
// what credit is left, and then runs then on the pump, behind the deliveries.
func (c *Consumer) Drain(then func() error) {
	defer c.broker().unlock()
	if c.enter() != nil {
		return
	}
	s := c.session
	if s.drains >= maxDrains {
		s.abort(refuse(LimitReached, "the client has over %d requests for messages unanswered", maxDrains))
		return
	}
	s.drains++
	c.drain.then, c.drain.gate = append(c.drain.then, then), s.lastBatch
	c.watchDrain()
}

// watchDrain has a drain checked at each dispatch, but only once the pump has
// written the consumer's deliveries: a client that does not read costs the others nothing.
func (c *Consumer) watchDrain() {
	if len(c.drain.then) > 0 && !c.drain.watched && c.unwritten == 0 {
		c.drain.watched = true
		c.broker().drainers = append(c.broker().drainers, c)
	}
}

func (b *Broker) finishDrains() {
	var drained []*Consumer
	b.drainers = keep(b.drainers, func(c *Consumer) bool {
		c.drain.watched = !c.closed && c.unwritten == 0
		if c.drain.watched && c.isDrained() {
			c.drain.watched, drained = false, append(drained, c)
		}
		return c.drain.watched
	})
	for _, c := range drained {
		answers := c.endDrain()
		c.granted = c.issued
		c.flowChanged()
		for _, then := range answers {
			c.session.pushCall(then, 0)
		}
	}
}

func (c *Consumer) endDrain() (then []func() error) {
	then, c.drain.then = c.drain.then, nil
	c.session.drains -= len(then)
	return then
}

func (c *Consumer) isDrained() bool {
	if c.broker().pending(c.drain.gate) {
		return false
	}
	if !c.hasRoom() {
		return true
	}
	return (c.browser == nil || c.browser.done) && !slices.ContainsFunc(c.takers, func(t *taker) bool {
		return t.feed.scanning || t.feed.queue.dirty || t.feed.queue.gate != 0
	})
}
