package broker

import (
	"strconv"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/advise"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/fsm/message"
)

// ProducerOpened tells advisories, statistics and policies of a producer, and reports whether ProducerGone has to follow.
// Its id has ActiveMQ's form. One without a destination counts only if the settings say so.
func (s *Session) ProducerOpened(id string, d message.Destination) (counted bool) {
	if d.IsZero() && !s.parts.Settings.Plugins().AnonymousProducers {
		return false
	}
	s.ifOpen(func() { s.inner.OpenProducer(id, d) })
	return true
}

// ProducerID returns an id for ProducerOpened, in a protocol that has none.
func (s *Session) ProducerID(number uint64) string {
	return s.inner.Name() + ":-1:" + strconv.FormatUint(number, 10)
}

// ProducerGone undoes ProducerOpened.
func (s *Session) ProducerGone(id string) { s.ifOpen(func() { s.inner.CloseProducer(id) }) }

// AdviseBridge publishes that a bridge to another broker has started or stopped.
func (b *Broker) AdviseBridge(bridge advisory.Bridge) {
	b.parts.Term.Do(func() { b.advisor.Bridge(bridge) })
}

// AdviseForwardFailure publishes that another broker has not taken a delivery. It has to come before that is settled.
func (c *Consumer) AdviseForwardFailure(tag Tag, cause string) {
	c.ifOpen(func() { c.inner.ForwardFailed(consume.Tag(tag), cause) })
}

func (b *Broker) origin() advise.Origin {
	o := advise.Origin{ID: b.BrokerID(), Name: b.Name()}
	if urls := b.ClientURLs(); len(urls) > 0 {
		o.URL = urls[0]
	}
	return o
}
