package consume

import (
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Narrow has the consumer take only what accept agrees to. See selector.Selector.And.
func (r *Request) Narrow(name string, accept func(*message.Message) bool) {
	r.selector = r.selector.And(name, accept)
}

// Filters returns the topics that the request names.
func (r *Request) Filters() []fsm.Filter { return r.filters }

// Options returns the request's own copy of its options.
func (r *Request) Options() *Options { return &r.options }

// Wants returns the names and patterns that a consumer takes from, unless it is durable, closed or a browser.
func (c *Consumer) Wants() []message.Destination {
	if c.closed || c.Options.Browse || c.durable != nil {
		return nil
	}
	var wanted []message.Destination
	if d := c.Options.Destination; !d.IsZero() {
		wanted = slices.DeleteFunc(d.Parts(), func(part message.Destination) bool { return part.Kind.IsTopic() })
	}
	return append(wanted, c.LiveTopics()...)
}

// Feeders returns what feeds the consumer's destinations, if the settings have that announced.
func (c *Consumer) Feeders() (feeders []message.Destination) {
	if c.closed || c.Options.Browse || !c.hub.Settings.Plugins().VirtualConsumers {
		return nil
	}
	for _, d := range c.Sources() {
		feeders = c.hub.Settings.Routing().AppendFeeders(feeders, d)
	}
	return feeders
}

// FeedersChanged tells bridges and listeners of the consumer again, after a reload.
func (c *Consumer) FeedersChanged() {
	c.changed()
	c.announce()
}

// changed tells the bridges, if there are any, that the consumer wants something else.
func (c *Consumer) changed() {
	if c.hub.ConsumerChanged != nil {
		c.hub.ConsumerChanged(c)
	}
}
