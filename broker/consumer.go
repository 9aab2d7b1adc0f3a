package broker

import (
	"math"

	"github.com/ferrymq/ferry/broker/internal/deque"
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

	takers []*taker
	// sidelined has the takers that had to pass. The others are still in line, so idle queues cost a wake nothing.
	sidelined deque.Deque[*taker]
	patterns  []message.Destination // of queues
	durable   *queue
	live      *liveFeed
	browser   *browser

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
	if c.sidelined.Len() > 1 {
		// A busy queue must not get all of a wildcard consumer's room.
		c.sidelined.Push(c.sidelined.Pop())
	}
	for range c.sidelined.Len() {
		t := c.sidelined.Pop()
		t.sidelined = false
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
