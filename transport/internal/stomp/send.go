package stomp

import (
	"errors"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/convert"
	"github.com/ferrymq/ferry/transport/internal/serve/destopt"
	"github.com/ferrymq/ferry/transport/internal/serve/held"
)

// The headers by which a client that resends and reconnects names itself. Consumers do not see them.
const (
	producerHeader   = "ferry-producer"
	sequenceHeader   = "ferry-sequence"
	connectionHeader = "ferry-connection"
)

// bodyKindHeader overrides the rule that a body with a content-length is bytes, and any other is text.
const bodyKindHeader = "amq-msg-type"

func (c *connection) send(f *frame) error {
	r, m := requestOf(f), &c.message
	defer m.Reset() // It must not keep the read buffer alive.
	t, err := c.transaction(f)
	if err != nil {
		return c.answerRequest(r, true, err)
	}
	tx := t.inBroker()
	r.stores = tx == nil // Otherwise the COMMIT tells.
	if err = f.flaw; err == nil {
		err = c.readMessage(f, m)
	}
	options := broker.SendOptions{Tx: tx, NoHold: true, Large: f.large}
	switch {
	case err != nil:
		t.fail(err)
	case c.held.Any():
		err = broker.ErrWouldHold
	default:
		err = c.session.Send(m, options)
	}
	if !errors.Is(err, broker.ErrWouldHold) {
		return c.answerRequest(r, true, err)
	}
	if t != nil {
		t.held = true
	}
	send, size := held.Keep(c.session, m, options, f.size)
	c.hold(r, size, send)
	return nil
}

func (c *connection) readMessage(f *frame, m *message.Message) error {
	m.Origin, m.Priority, m.Body = message.STOMP, message.DefaultPriority, f.body
	if !f.sized {
		m.Kind = message.TextBody
	}
	for i, h := range f.headers {
		if repeats(f.headers[:i], h.name) {
			continue
		}
		if err := c.setHeader(m, h); err != nil {
			return err
		}
	}
	if m.Kind == message.TextBody && !convert.IsUTF8(m.Body, f.large) {
		m.Kind = message.BytesBody // Other protocols would have to change it to call it text.
	}
	if len(m.Properties) > 0 {
		c.transform(m, f)
	}
	switch {
	case m.Destination.IsZero():
		return refuse("SEND needs the header destination")
	case (m.Producer == "") != (m.Sequence == 0):
		return refuse("the headers %s and %s go together", producerHeader, sequenceHeader)
	}
	return nil
}

func repeats(earlier []header, name string) bool {
	for i := range earlier {
		if earlier[i].name == name {
			return true
		}
	}
	return false
}

func (c *connection) setHeader(m *message.Message, h header) (err error) {
	var n int64
	switch h.name {
	case "destination":
		m.Destination, err = c.destinations.parse(h.value)
	case "priority":
		n, err = h.integer(64)
		m.Priority = message.ClampPriority(n)
	case "persistent":
		m.Persistent = destopt.IsTrue(h.value)
	case "expires":
		n, err = h.integer(64)
		m.Expiration = max(n, 0)
	case "timestamp":
		m.Timestamp, err = h.integer(64)
	case "correlation-id":
		setText(m, &m.CorrelationID, h)
	case "type":
		setText(m, &m.Type, h)
	case "content-type":
		setText(m, &m.ContentType, h)
	case "JMSXGroupID":
		m.GroupID = h.value
	case "JMSXGroupSeq":
		n, err = h.integer(32)
		m.GroupSequence = int32(n)
	case "reply-to":
		if isDestination(h.value) {
			m.ReplyTo, err = c.destinations.parse(h.value)
		} else {
			addProperty(m, h)
		}
	case bodyKindHeader:
		m.Kind, err = parseBodyKind(h.value)
		addProperty(m, h)
	case producerHeader:
		m.Producer = h.value
	case sequenceHeader:
		if m.Sequence, err = strconv.ParseUint(h.value, 10, 63); err != nil || m.Sequence == 0 {
			err = refuse("the header %s is %.100q: want a number from 1 up", h.name, h.value)
		}
	case "receipt", "transaction", "content-length":
		// These are about the frame.
	case "message-id", "subscription", "ack", "redelivered", "JMSXDeliveryCount", "JMSXUserID":
		// These are the broker's to say. A client that forwards a message often leaves them on.
	default:
		addProperty(m, h)
	}
	return err
}

// setText keeps an empty value as a property, since an empty field means that there was no header.
func setText(m *message.Message, field *string, h header) {
	if *field = h.value; h.value == "" {
		addProperty(m, h)
	}
}

func addProperty(m *message.Message, h header) {
	m.Properties = append(m.Properties, message.Property{Name: h.name, Value: message.String(h.value)})
}

func parseBodyKind(value string) (message.BodyKind, error) {
	switch {
	case strings.EqualFold(value, "text"):
		return message.TextBody, nil
	case strings.EqualFold(value, "bytes"):
		return message.BytesBody, nil
	}
	return 0, refuse("the header %s is %.100q: want text or bytes", bodyKindHeader, value)
}
