package broker

import (
	"errors"
	"strings"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/publish"
	"github.com/ferrymq/ferry/broker/internal/request"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/fsm/message"
)

// SendOptions says how a message is sent.
type SendOptions struct {
	// Tx, if set, makes the send part of a transaction. A send that fails dooms it.
	Tx *Tx
	// Retain also keeps the message for the topic's future subscribers. With an empty body it clears what is kept.
	Retain bool
	// NoHold returns ErrWouldHold, with nothing changed, where a limit would hold the producer back.
	// It is for a connection that has to go on reading while another goroutine repeats the send.
	NoHold bool
	// Large, if set, is the body, in place of the message's own. The caller still releases it.
	Large *memory.Body
}

// ErrWouldHold answers a send with NoHold.
var ErrWouldHold = publish.ErrWouldHold

// Send stores a message in the queues and durable subscriptions that its destination leads to, and hands it to
// live subscribers. A resend is accepted and not stored again. Send blocks while a limit holds the producer back.
// It sets m.Serial, and m.Timestamp if that is zero and no JMS producer has disabled it.
func (s *Session) Send(m *message.Message, options SendOptions) error {
	return s.send(m, options, false)
}

// SendWill is Send for a session that may be closed. It is never held back.
//
// Deprecated: It was exported for MQTT's own timers. The broker now sends wills itself.
func (s *Session) SendWill(m *message.Message, options SendOptions) error {
	return s.send(m, options, true)
}

func (s *Session) send(m *message.Message, options SendOptions, urgent bool) error {
	send := publish.Send{By: s.inner.Caller, Message: m, Large: options.Large, Retain: options.Retain, NoHold: options.NoHold, Urgent: urgent}
	if options.Tx != nil {
		send.Tx = options.Tx.inner
	}
	if strings.HasPrefix(m.Destination.Name, request.Prefix) && request.Is(m, s.parts.Settings.Plugins()) {
		return s.answer(m)
	}
	err := s.publish(&send)
	if s.logs(settings.LogMessages) && !errors.Is(err, ErrWouldHold) {
		s.log("a message was sent", err, "destination", m.Destination.String(), "id", m.MessageID())
	}
	return err
}

func (s *Session) publish(send *publish.Send) error {
	s.parts.Publisher.Prepare(send)
	return s.refused(s.parts.Term.DoAndWait(func(w commit.Waiter) error {
		s.parts.Sessions.CheckAccess()
		return s.parts.Publisher.Publish(w, send)
	}))
}

// CheckSend says whether the session could send to d, and creates the queues it names.
func (s *Session) CheckSend(d message.Destination) error {
	if request.Is(&message.Message{Destination: d, ReplyTo: d}, s.parts.Settings.Plugins()) {
		return public(s.inner.Require(access.Write, d))
	}
	return s.do(func() error { return s.parts.Publisher.CheckSend(s.inner.Caller, d) })
}

// ProducerClosed lets the broker forget a producer's sends after a minute instead of the whole ResendWindow.
func (s *Session) ProducerClosed(producer string) {
	s.pacedIfOpen(func() { s.parts.Publisher.CloseProducer(s.inner.Caller, producer) })
}
