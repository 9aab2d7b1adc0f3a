package broker

import (
	"strconv"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/advise"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/publish"
	"github.com/ferrymq/ferry/broker/internal/request"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/broker/settings"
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

// Prefetch returns how many deliveries may be unsettled, which a policy or a limit may have changed from what was asked.
func (c *Consumer) Prefetch() (n int) {
	c.ifOpen(func() { n = c.inner.Status().Prefetch })
	return n
}

func (b *Broker) origin() advise.Origin {
	o := advise.Origin{ID: b.BrokerID(), Name: b.Name()}
	if urls := b.ClientURLs(); len(urls) > 0 {
		o.URL = urls[0]
	}
	return o
}

// answer carries out a request to one of the broker's own destinations.
func (s *Session) answer(m *message.Message) error {
	s.asking.Lock()
	defer s.asking.Unlock()
	if s.desk == nil {
		s.desk = &request.Desk{
			Operator: s.parts.For(s.inner), Session: s.inner, BrokerID: s.broker.BrokerID(), BrokerName: s.broker.Name(),
			Send: func(answer *message.Message, large *memory.Body) error {
				return s.publish(&publish.Send{By: s.inner.Caller, Message: answer, Large: large, AsItIs: true})
			},
		}
	}
	return public(s.desk.Answer(m))
}

// logs reports whether the settings have such events logged, which is all that they cost otherwise.
func (s *Session) logs(event settings.Events) bool { return s.parts.Settings.Plugins().Log&event != 0 }

func (s *Session) log(what string, err error, details ...any) {
	if details = append(details, "client", s.inner.String(), "user", s.inner.NamedUser()); err != nil {
		details = append(details, "error", err)
	}
	s.parts.Term.Logger.Info(what, details...)
}

// logged returns the outcome of a transaction's step, which it logs if the settings say so.
func (t *Tx) logged(step string, err error) error {
	if t.session.logs(settings.LogTransactions) {
		t.session.log("a transaction was "+step, err, "xid", t.inner.XID)
	}
	return err
}
