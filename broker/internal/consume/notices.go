package consume

import (
	"fmt"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/live"
	"github.com/ferrymq/ferry/broker/internal/notice"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// ID returns the consumer's id in ActiveMQ's form.
func (c *Consumer) ID() string {
	if c.Options.ID != "" {
		return c.Options.ID
	}
	return fmt.Sprintf("%s:-1:%d", c.Receiver.Caller.Name(), c.Number)
}

// Hears returns the kinds of advisory that the consumer's topics may bring.
func (c *Consumer) Hears() advisory.Kinds { return c.hears }

// Selects reports whether the consumer's selector takes a message.
func (c *Consumer) Selects(m *message.Message) bool { return c.selector.Matches(m, 0) }

// subscribed follows the consumer's opening, and each change of its topics. Added is what is new.
func (c *Consumer) subscribed(added []fsm.Filter) {
	c.listenTo(added)
	c.FollowPolicy()
	c.announce()
}

func (c *Consumer) listenTo(filters []fsm.Filter) {
	for _, f := range filters {
		c.hears |= advisory.HeardBy(f.Pattern)
	}
}

// announce posts a listener's changes even while nobody listens, since that is how listening starts.
func (c *Consumer) announce() {
	if notices := &c.hub.Term.Notices; c.hears != 0 || notices.Wants(advisory.Consumers|advisory.VirtualConsumers|advisory.Topics) {
		notices.Post(&notice.Notice{Kind: advisory.Consumers, Subject: c, Ended: c.closed}, 0)
	}
}

// adviseLive posts a notice about a topic message in memory, if somebody listens and the policy publishes that kind.
func (c *Consumer) adviseLive(kind advisory.Kinds, about *live.Message) {
	if !c.hub.Term.Notices.Wants(kind) {
		return
	}
	p, m := c.policy(), new(message.Message)
	if p.Advises(kind) && m.Decode(about.Data) == nil && !advisory.Is(m) {
		c.hub.Term.Notices.Post(&notice.Notice{
			Kind: kind, About: about.Destination, Message: m, WithBody: p.AdvisoryBody.Value,
			Owner: c.Receiver.Caller.UserName(), Consumer: c, Count: c.lost,
		}, 0)
	}
}

// ForwardFailed posts that another broker has not taken a stored message which is still unsettled.
func (c *Consumer) ForwardFailed(tag Tag, cause string) {
	if u := c.unsettled.find(tag); u != nil && u.Queue != nil && u.Queue.Advises(advisory.ForwardFailed) {
		u.Queue.Advise(u.ID, notice.Notice{Kind: advisory.ForwardFailed, Cause: cause}, 0)
	}
}
