package broker

import (
	"math"
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
)

// Tag numbers a consumer's deliveries in order, from 1. There may be gaps.
type Tag uint64

// AllSeen tells Consumer.Close that the client may have seen every delivery that reached the sink.
const AllSeen Tag = math.MaxUint64

const (
	// maxUnwritten paces a consumer that flows by credit, which may be endless.
	maxUnwritten = 1024
	// maxUnsettled bounds a consumer that widens its window, or grants credit, and never settles.
	maxUnsettled = 1 << 20
)

// Consumer takes messages from queues and topics for a session.
type Consumer struct {
	session  *Session
	number   uint64 // among its session's consumers
	options  Subscription
	selector *selector.Selector
	closed   bool

	takers   []*taker
	patterns []message.Destination // of queues
	durable  *queue
	live     *liveFeed
	browser  *browser

	prefetch  int
	granted   uint64 // deliveries allowed by credit, in total
	issued    uint64 // and made
	reach     int    // how many it can take at once
	unwritten int    // on their way to the sink
	writing   int    // of those, the ones that the pump has taken
	lastTag   Tag
	seenTag   Tag // once closed, the last that the client may have seen
	sentTag   Tag // the last that the pump took
	unsettled unsettledList
	occupied  int // unsettled deliveries that count against the prefetch
	drain     drain
}

func (c *Consumer) broker() *Broker { return c.session.broker }

// enter is Session.enter for a consumer.
func (c *Consumer) enter() error { return c.usable(c.session.enter()) }

// enterToRecord is Session.enterToRecord for a consumer.
func (c *Consumer) enterToRecord() error { return c.usable(c.session.enterToRecord()) }

func (c *Consumer) usable(sessionErr error) error {
	if sessionErr == nil && c.closed {
		return refuse(NotFound, "the consumer is closed")
	}
	return sessionErr
}

// feedSelector returns the selector that chooses among stored messages. A durable subscription's
// has already chosen what was stored.
func (c *Consumer) feedSelector() *selector.Selector {
	if c.durable != nil {
		return nil
	}
	return c.selector
}

func (c *Consumer) hasRoom() bool {
	if c.closed || c.session.isFull() || c.unsettled.live >= maxUnsettled {
		return false
	}
	return c.occupied < c.prefetch || c.issued < c.granted && c.unwritten < maxUnwritten
}

func (s *Session) isFull() bool {
	return s.client.MaxUnsettled > 0 && s.occupied >= s.client.MaxUnsettled
}

// wake looks for messages after the consumer may have gained room.
func (c *Consumer) wake() {
	if !c.hasRoom() && c.browser == nil {
		return
	}
	if len(c.takers) > 1 {
		// A busy queue must not get all of a wildcard consumer's room.
		c.takers = append(c.takers[1:], c.takers[0])
	}
	for _, t := range c.takers {
		t.wake()
	}
	if c.live != nil {
		c.live.flow()
	}
	if c.browser != nil {
		c.browser.flow()
	}
}

// assign gives the consumer a message, which goes out once the gate's batch is committed.
func (c *Consumer) assign(p parcel, gate uint64) {
	c.lastTag++
	c.issued++
	c.unwritten++
	p.consumer, p.tag = c, c.lastTag
	u := unsettled{tag: p.tag, occupies: true}
	if c.browser == nil && p.queue != nil {
		u.queue, u.id, u.group = p.queue, p.ref.ID, p.ref.Group
	}
	c.unsettled.add(u)
	c.occupy(1)
	c.session.pushParcel(p, gate)
}

func (c *Consumer) occupy(n int) {
	s := c.session
	wasFull := s.isFull()
	c.occupied += n
	s.occupied += n
	if wasFull && !s.isFull() {
		s.reopened = true
	}
}

// wakeAfterSettling also wakes the session's other consumers if their common window has opened.
func (c *Consumer) wakeAfterSettling() {
	if s := c.session; s.reopened {
		s.reopened = false
		for other := range s.consumers {
			other.wake()
		}
	}
	c.wake()
	c.watchDrain()
}

// claim reports whether the pump is to write a parcel that has come to the front of the outbox.
func (c *Consumer) claim(p *parcel, now int64) bool {
	if p.live != nil {
		c.live.release(p.live)
	}
	one, deadline := One(p.tag), p.deadline()
	switch {
	case c.closed:
		return false
	case p.isEndOfBrowse():
		return true
	case deadline != 0 && deadline <= now:
		c.settleEach(one, func(u *unsettled) { u.settle(c.broker(), Expired, "", 0) })
	case c.prefetch == 0 && c.browser == nil && p.queue != nil && c.issued-uint64(c.unwritten-c.writing) >= c.granted:
		// The client took its credit back.
		c.settleEach(one, func(u *unsettled) { u.settle(c.broker(), Released, "", 0) })
	default:
		c.sentTag = p.tag
		c.writing++
		if p.live != nil && c.options.KeepUnsettled {
			c.live.keep(p.live, p.tag)
		}
		return true
	}
	c.issued--
	c.unwritten--
	c.wakeAfterSettling()
	return false
}

func (p *parcel) isEndOfBrowse() bool { return p.live == nil && p.ref.ID == 0 }

func (p *parcel) deadline() int64 {
	if p.live != nil {
		return p.live.deadline
	}
	return p.ref.Deadline
}

// written accounts for a parcel that the pump claimed. It reached the client if ok and not skipped.
func (c *Consumer) written(p *parcel, ok, skipped bool) {
	if p.isEndOfBrowse() {
		return
	}
	b, s, one := c.broker(), c.session, One(p.tag)
	c.unwritten--
	c.writing--
	switch {
	case skipped:
		c.issued--
		c.settleEach(one, func(*unsettled) {})
		return
	case !c.options.AutoAck:
	case ok:
		c.settleEach(one, func(u *unsettled) { s.settle(u, accepted, "") })
		if c.closed {
			s.out.floor = s.lastBatch // the reply to the close covers this too
		}
	default:
		c.settleEach(one, func(u *unsettled) { u.settle(b, Failed, droppedConsumer, 0) })
	}
	if c.browser == nil {
		b.counters.delivered++
		if p.queue != nil {
			p.queue.counters.delivered++
		}
	}
}

// SetPrefetch changes how many deliveries may be unsettled. With zero they flow only by Grant.
func (c *Consumer) SetPrefetch(n int) {
	if c.enter() == nil {
		c.prefetch = min(max(n, 0), c.broker().config.Limits.MaxPrefetch)
		c.flowChanged()
	}
	c.broker().unlock()
}

// Grant allows deliveries until total of them have reached the sink since Subscribe. It can also take credit back.
func (c *Consumer) Grant(total uint64) {
	if c.enter() == nil {
		c.granted = total
		c.flowChanged()
	}
	c.broker().unlock()
}

func (c *Consumer) flowChanged() {
	credit := min(c.granted-min(c.issued, c.granted), uint64(c.broker().config.Limits.MaxPrefetch))
	reach := max(c.prefetch, int(credit))
	for _, t := range c.takers {
		if t.feed.selector == nil {
			t.feed.queue.reach += reach - c.reach
		}
	}
	c.reach = reach
	c.wake()
}

const droppedConsumer = "its consumers closed without acknowledging it"

// Close ends the consumer. Its unsettled messages go back, and those up to seen count as delivered.
func (c *Consumer) Close(seen Tag) {
	if c.enter() == nil {
		c.close(seen)
		c.session.catchUp()
		c.wakeAfterSettling()
	}
	c.broker().unlock()
}

func (c *Consumer) close(seen Tag) {
	b := c.broker()
	c.closed = true
	delete(c.session.consumers, c)
	delete(b.wildcards, c)
	c.endDrain()
	for len(c.takers) > 0 {
		c.leave(c.takers[len(c.takers)-1])
	}
	giveBack := Range{Last: c.lastTag}
	if c.options.AutoAck {
		giveBack.First = c.sentTag + 1 // the pump settles those it is writing
	}
	c.seenTag = min(seen, c.sentTag)
	c.settleEach(giveBack, c.giveBack)
	if c.live != nil {
		c.live.close()
	}
	if c.browser != nil {
		c.browser.close()
	}
	if q := c.durable; q != nil && q.Transient && len(q.takers) == 0 && !q.dropped {
		b.drop(q)
	}
}

// giveBack returns a closed consumer's message to its queue.
func (c *Consumer) giveBack(u *unsettled) {
	if u.queue != nil && u.queue.keepReserved(u.id) {
		return
	}
	if u.tag <= c.seenTag {
		u.settle(c.broker(), Failed, droppedConsumer, 0)
	} else {
		u.settle(c.broker(), Released, "", 0)
	}
}

func (c *Consumer) leave(t *taker) {
	if last := len(c.takers) - 1; c.takers[last] == t {
		c.takers = c.takers[:last]
	} else {
		c.takers = slices.DeleteFunc(c.takers, func(other *taker) bool { return other == t })
	}
	t.feed.queue.leave(t)
}

// followQueue joins a queue if one of the consumer's patterns covers it and its user may read it.
func (c *Consumer) followQueue(q *queue) {
	covered := slices.ContainsFunc(c.patterns, func(p message.Destination) bool { return p.Covers(q.Destination) })
	if covered && q.Role == fsm.Plain && c.session.requireRead(q.Destination) == nil {
		q.join(c, true)
	}
}
