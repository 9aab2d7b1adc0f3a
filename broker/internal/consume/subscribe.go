package consume

import (
	"slices"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/catalog"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Subscribe opens a consumer.
func (r *Receiver) Subscribe(request *Request) (*Consumer, error) {
	limits, o := r.hub.Settings.Limits(), &request.options
	if len(r.consumers) >= limits.MaxConsumers {
		return nil, refusal.LimitReached.Errorf("the connection has reached its limit of %d consumers", limits.MaxConsumers)
	}
	if r.lastConsumer++; r.lastConsumer == 1 {
		r.consumers = map[*Consumer]struct{}{}
		r.proveLeadership()
	}
	c := &Consumer{Receiver: r, Number: r.lastConsumer, Options: *o, hub: r.hub, selector: request.selector}
	c.listenTo(request.filters)
	c.prefetch = c.prefetchFor(o.Prefetch)
	c.demand = dispatch.Demand{Consumer: c, Priority: o.Priority, Exclusive: o.Exclusive}
	c.demand.SetReach(c.prefetch)
	attach := c.attach
	if o.Durable != "" {
		attach = c.attachDurable
	}
	if err := attach(request); err != nil {
		return nil, err
	}
	r.consumers[c] = struct{}{}
	r.hub.Changed.Note(c)
	c.changed()
	c.subscribed(nil)
	return c, nil
}

// proveLeadership holds the connection's output until a batch that is still open has been committed. A deposed
// leader commits nothing, and so cannot bring a client what that has acknowledged to the successor.
func (r *Receiver) proveLeadership() {
	r.Caller.Record(0)
	r.Output.HoldUntil(r.Caller.Batch())
}

// attachDurable gives the demand no selector: the subscription's has already chosen what was stored.
func (c *Consumer) attachDurable(from *Request) (err error) {
	o := &c.Options
	if len(from.named)+len(from.patterns) > 0 || o.Browse {
		return refusal.BadDestination.Errorf("only topics can have durable subscriptions, and not temporary ones")
	}
	wanted := fsm.Declaration{Name: o.Durable, Filters: from.filters, Selector: o.Selector, Shared: o.Shared, Transient: o.Transient}
	if c.durable, err = c.hub.Catalog.OpenDurable(c.Receiver.Caller, wanted, o.Resume); err == nil {
		c.demand.Attach(c.durable, false)
	}
	return err
}

func (c *Consumer) attach(from *Request) error {
	by := c.Receiver.Caller
	queues, temporaryTopics, err := c.open(from)
	if err != nil {
		return err
	}
	if len(from.patterns) > 0 {
		c.wildcard = &catalog.Wildcard{Patterns: from.patterns, Caller: by, Demand: &c.demand}
	}
	hasTopics := len(from.filters)+len(temporaryTopics) > 0 || c.Options.Destination.IsZero()
	if c.Options.Browse {
		if hasTopics {
			return refusal.BadDestination.Errorf("only queues can be browsed")
		}
		c.browse(queues)
		return nil
	}
	if c.wildcard != nil {
		if err := c.hub.Catalog.OpenOwnQueues(c.wildcard); err != nil {
			return err
		}
	}
	if hasTopics {
		c.live = c.hub.Topics.Open(by, c, c.selector)
		c.live.SetFilters(from.filters)
		for _, topic := range temporaryTopics {
			c.live.AddTemporary(topic, c.Options.NoLocal)
		}
	}
	c.demand.Selector = c.selector
	for _, q := range queues {
		c.hub.Catalog.Claim(by, q, c.selector)
		c.demand.Attach(q, false)
	}
	if c.wildcard != nil {
		c.hub.Catalog.Follow(c.wildcard)
	}
	return nil
}

// open finds or creates what a request names. It leaves out the queues that one of its patterns covers anyway.
func (c *Consumer) open(from *Request) (queues []*dispatch.Queue, temporaryTopics []message.Destination, err error) {
	by := c.Receiver.Caller
	for _, d := range from.named {
		q, err := c.hub.Catalog.Open(d)
		if err == nil && d.Kind.IsTemporary() {
			err = c.hub.Catalog.RequireOwner(by, q)
		}
		if err != nil {
			return nil, nil, err
		}
		by.Cover(q.DeclaredAt)
		if d.Kind.IsTopic() {
			temporaryTopics = append(temporaryTopics, q.Destination)
		} else if !routing.AnyCovers(from.patterns, d) {
			queues = append(queues, q)
		}
	}
	return queues, temporaryTopics, nil
}

func (c *Consumer) recheckRights() error {
	by := c.Receiver.Caller
	if err := by.RequireFilters(c.filters()); err != nil {
		return err
	}
	for _, d := range c.queuesRead() {
		if err := by.Require(access.Read, d); err != nil {
			return err
		}
	}
	return nil
}

// queuesRead returns the names and patterns of the queues that a consumer takes from or browses.
func (c *Consumer) queuesRead() (read []message.Destination) {
	if c.wildcard != nil {
		read = slices.Clone(c.wildcard.Patterns)
	}
	for _, a := range c.demand.Attachments() {
		if q := a.Queue(); q.Role == fsm.Plain {
			read = append(read, q.Destination)
		}
	}
	if c.browser != nil {
		for _, q := range c.browser.queues {
			read = append(read, q.Destination)
		}
	}
	return read
}
