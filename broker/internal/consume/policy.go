package consume

import (
	"cmp"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/live"
	"github.com/ferrymq/ferry/broker/internal/policy"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/fsm/message"
)

// Sources returns the names and patterns that the consumer reads.
func (c *Consumer) Sources() (sources []message.Destination) {
	switch {
	case !c.Options.Destination.IsZero():
		return c.Options.Destination.Parts()
	case c.durable == nil:
		return c.LiveTopics()
	}
	for _, f := range c.durable.Filters {
		sources = append(sources, routing.Topic(f.Pattern))
	}
	return sources
}

// policy returns that of the consumer's first destination. Bridges and the readers of advisories follow none.
func (c *Consumer) policy() *policy.Policy {
	d := c.Options.Destination
	switch {
	case c.Receiver.Caller.IsBridge() || c.hears != 0:
		return &policy.Default
	case c.durable != nil:
		return c.durable.Policy
	case d.IsComposite():
		d = d.Parts()[0]
	case d.IsZero():
		d = routing.Topic(">")
		if c.live != nil && len(c.live.Filters()) > 0 {
			d.Name = c.live.Filters()[0].Pattern
		}
	}
	if q := c.hub.Catalog.Named(d); q != nil {
		return q.Policy
	}
	return c.hub.Settings.For(d)
}

// prefetchFor returns what a consumer gets that asks for n.
func (c *Consumer) prefetchFor(n int) int {
	var usual int
	var set settings.Optional[int]
	switch o := &c.Options; {
	case o.Destination.IsZero() || n == 0:
	case o.Browse:
		usual, set = settings.UsualBrowserPrefetch, c.policy().BrowserPrefetch
	case o.Durable != "":
		usual, set = settings.UsualDurablePrefetch, c.policy().DurablePrefetch
	case o.Destination.Kind.IsTopic():
		usual, set = settings.UsualTopicPrefetch, c.policy().Prefetch
	default:
		usual, set = settings.UsualQueuePrefetch, c.policy().Prefetch
	}
	if set.Given && n == usual {
		// Only a client that can be told to ask for each message can do without a prefetch.
		if n = set.Value; c.Receiver.Caller.Protocol != message.OpenWire {
			n = max(n, 1)
		}
	}
	return min(max(n, 0), c.hub.Settings.Limits().MaxPrefetch)
}

// FollowPolicy has the consumer take over the policy that is in force.
func (c *Consumer) FollowPolicy() {
	p := c.policy()
	c.watchPace(p)
	if c.live == nil {
		return
	}
	rules := live.Rules{IgnorePriority: p.IgnorePriority.Value, LowestPriority: p.EvictLowestPriority.Value, Limit: p.PendingLimit.Value}
	rules.Lossy = p.PendingLimit.Given && rules.Limit >= 0
	if percent := p.PendingLimitPercent.Value; percent > 0 && !rules.Lossy {
		rules.Lossy, rules.Limit = true, cmp.Or(c.prefetch, settings.UsualQueuePrefetch)*percent/100
	}
	if rules.Lossy {
		rules.Dropped = c.dropped
		if own := c.Options.PendingLimit; own > 0 {
			rules.Limit = min(rules.Limit, own)
		}
	} else {
		rules.StalledAfter = p.StalledSubscriberTimeout.Value
	}
	c.live.Rules = rules
}

func (c *Consumer) dropped(lost *live.Message) {
	if c.lost++; c.lost == 1 {
		c.hub.Term.Logger.Warn("a slow topic subscriber is losing messages at its pending_limit", "client", c.Receiver.Caller.String(), "topic", lost.Destination.Name)
	}
	c.adviseLive(advisory.Discarded, lost)
	c.hub.LostLive(lost, dispatch.DroppedReason)
}
