package consume

import (
	"fmt"

	"github.com/ferrymq/ferry/broker/advisory"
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
	if notices := &c.hub.Term.Notices; c.hears != 0 || notices.Wants(advisory.Consumers|advisory.Topics) {
		notices.Post(&notice.Notice{Kind: advisory.Consumers, Subject: c, Ended: c.closed}, 0)
	}
}
