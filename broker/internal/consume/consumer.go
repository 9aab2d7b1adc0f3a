package consume

import (
	"math"
	"sync/atomic"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/catalog"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/live"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/fsm"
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

// Consumer takes messages from queues and topics for a connection.
type Consumer struct {
	Receiver *Receiver
	Number   uint64 // among its receiver's consumers
	Options  Options

	hub        *Hub
	selector   *selector.Selector
	closed     bool
	hears      advisory.Kinds
	pace       *pace // nil unless its policy minds slow consumers
	lost       int   // topic messages, at its pending limit
	recovering bool  // its topics' recent messages are about to come first

	// Where its messages come from.
	demand   dispatch.Demand
	wildcard *catalog.Wildcard
	durable  *dispatch.Queue
	live     *live.Buffer
	browser  *browser
	retained *retainedFlow

	prefetch  int
	granted   uint64 // deliveries allowed by credit, in total
	issued    uint64 // and made
	unwritten int    // on their way to the sink
	writing   int    // of those, the ones that the pump has taken
	lastTag   Tag
	sentTag   Tag // the last that the pump took
	unsettled unsettledList
	occupied  int // unsettled deliveries that count against the prefetch
	// inTransactions counts the deliveries whose settlement waits for a commit.
	inTransactions int
	putBack        atomic.Uint64 // how often a rollback has made some unsettled again
	drain          drain
	trial          trial
}

// Err says why the consumer can do no more, if that is so.
func (c *Consumer) Err() error {
	if c.closed {
		return refusal.NotFound.Errorf("the consumer is closed")
	}
	return nil
}

// Closed reports whether the consumer has ended.
func (c *Consumer) Closed() bool { return c.closed }

// HasRoom reports whether the consumer can take another message.
func (c *Consumer) HasRoom() bool {
	if c.closed || c.trial.blocked || c.Receiver.isFull() || c.unsettled.live >= maxUnsettled {
		return false
	}
	return c.occupied < c.prefetch || c.issued < c.granted && c.unwritten < maxUnwritten
}

// wake looks for messages after the consumer may have gained room.
func (c *Consumer) wake() {
	if !c.HasRoom() && c.browser == nil {
		return
	}
	c.demand.Wake()
	if c.live != nil {
		c.TakeLive()
	}
	if c.browser != nil {
		c.browser.flow()
	}
}

// wakeAfterSettling also wakes the connection's other consumers if their common window has opened.
func (c *Consumer) wakeAfterSettling() {
	if r := c.Receiver; r.reopened {
		r.reopened = false
		for other := range r.consumers {
			other.wake()
		}
	}
	c.reviewTrial()
	c.wake()
	c.watchDrain()
}

// Assign makes a Consumer a dispatch.Consumer.
func (c *Consumer) Assign(q *dispatch.Queue, ref fsm.Ref, gate uint64, firstOfGroup bool) {
	c.noteAssigned(&ref)
	c.assign(assignment{queue: q, ref: ref, parts: c.hub.Term.State.Parts(&ref), firstOfGroup: firstOfGroup, limited: q.Policy.MaxDeliveries > 0}, gate)
}

// TakeLive makes a Consumer a live.Consumer.
func (c *Consumer) TakeLive() {
	if c.retained != nil && c.durable == nil && !c.retained.deliver() || c.recovering {
		return
	}
	for c.live.HasWaiting() && c.HasRoom() {
		if m := c.live.Pop(); m.Retained != nil {
			c.live.Release(m)
			c.assign(assignment{ref: m.Retained.Ref, parts: m.Retained.Parts, from: m.Retained.From}, 0)
		} else {
			c.assign(assignment{live: m}, m.Gate)
		}
	}
}

// assign gives the consumer a message, which goes out once the gate's batch is committed.
func (c *Consumer) assign(a assignment, gate uint64) {
	c.lastTag++
	c.issued++
	c.unwritten++
	a.consumer, a.tag = c, c.lastTag
	u := Unsettled{tag: a.tag, occupies: true}
	if c.browser == nil && a.queue != nil {
		u.Queue, u.ID, u.group = a.queue, a.ref.ID, a.ref.Group
	}
	c.unsettled.add(u)
	c.occupy(1)
	c.Receiver.Output.AddDelivery(a, gate)
}

func (c *Consumer) occupy(n int) {
	r := c.Receiver
	wasFull := r.isFull()
	c.occupied += n
	r.occupied += n
	if wasFull && !r.isFull() {
		r.reopened = true
	}
}

// SetPrefetch changes how many deliveries may be unsettled. With zero they flow only by Grant.
func (c *Consumer) SetPrefetch(n int) {
	c.prefetch = c.prefetchFor(n)
	c.FollowPolicy()
	c.flowChanged()
}

// Grant allows deliveries until total of them have reached the sink.
func (c *Consumer) Grant(total uint64) {
	c.granted = total
	c.flowChanged()
}

func (c *Consumer) flowChanged() {
	credit := min(c.granted-min(c.issued, c.granted), uint64(c.hub.Settings.Limits().MaxPrefetch))
	c.demand.SetReach(max(c.prefetch, int(credit)))
	c.wake()
}

// Abandon ends a consumer whose application may have had any delivery up to seen, or none.
func (c *Consumer) Abandon(seen Tag) { c.Close(seen, c.verdict(c.held(seen))) }

// Close ends the consumer. Its unsettled messages go back, those up to seen with the outcome given.
func (c *Consumer) Close(seen Tag, outcome dispatch.Outcome) {
	c.close(seen, outcome)
	c.Receiver.Caller.CoverAll()
	c.wakeAfterSettling()
}

func (c *Consumer) close(seen Tag, outcome dispatch.Outcome) {
	c.closed = true
	c.hub.Changed.Note(c)
	delete(c.Receiver.consumers, c)
	c.watchPace(nil)
	c.announce()
	c.hub.Catalog.Unfollow(c.wildcard)
	c.endDrain()
	c.demand.DetachAll()
	c.changed()
	if c.live != nil {
		c.closeLive()
	}
	if c.Receiver.Caller.IsBridge() {
		seen = 0 // No application has failed, and an outbox has to keep its order.
	}
	giveBack := Range{Last: c.lastTag}
	if c.Options.AutoAck {
		giveBack.First = c.sentTag + 1 // the pump settles those it is writing
	}
	c.settleEach(giveBack, func(u *Unsettled) { u.giveBack(c.Receiver.Caller, min(seen, c.sentTag), outcome) })
	c.hub.Term.Cancel(&c.trial.alarm)
	if c.trial.blocked && !c.Receiver.Caller.Closed() {
		c.endTrial()
	}
	if c.browser != nil {
		c.browser.close()
	}
	if q := c.durable; q != nil && q.Transient && len(q.Attachments()) == 0 && !q.Dropped() {
		c.hub.Catalog.Drop(q)
	}
}

func (c *Consumer) closeLive() {
	c.live.Close()
	waiting := c.Receiver.Output.Deliveries()
	for i := range waiting {
		if a := &waiting[i]; a.consumer == c && a.live != nil {
			c.live.Release(a.live)
			a.live = nil
		}
	}
}

// giveBack returns a closed consumer's message to its queue.
func (u *Unsettled) giveBack(by *caller.Caller, seen Tag, outcome dispatch.Outcome) {
	switch {
	case u.Queue != nil && u.Queue.KeepReserved(u.ID):
	case u.tag <= seen:
		u.settle(by, outcome, droppedConsumer, 0)
	default:
		u.settle(by, dispatch.Released, "", 0)
	}
}
