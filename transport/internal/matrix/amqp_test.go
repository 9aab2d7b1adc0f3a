package matrix

import (
	"context"
	"fmt"
	"net"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/fsm/message"
)

type amqpClient struct {
	t        *testing.T
	ctx      context.Context
	session  *amqp.Session
	receiver *amqp.Receiver
}

func connectAMQP(t *testing.T, conn net.Conn, sasl amqp.SASLType) *amqpClient {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	connection := must(amqp.NewConn(ctx, conn, &amqp.ConnOptions{SASLType: sasl}))(t)
	return &amqpClient{t: t, ctx: ctx, session: must(connection.NewSession(ctx, nil))(t)}
}

func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

func (c *amqpClient) send(to message.Destination, l letter) {
	m := &amqp.Message{
		Header: &amqp.MessageHeader{Durable: true, Priority: l.priority},
		Properties: &amqp.MessageProperties{
			ContentType: optional(l.contentType), ReplyTo: optional(l.replyTo.String()), Subject: optional(l.kind), GroupID: optional(l.group),
		},
		ApplicationProperties: map[string]any{},
	}
	if l.text {
		m.Value = l.body
	} else {
		m.Data = [][]byte{[]byte(l.body)}
	}
	if l.expiry != 0 {
		m.Header.TTL = time.Until(time.UnixMilli(l.expiry))
	}
	if data, ok := binaryID(l.correlation); ok {
		m.Properties.CorrelationID = data
	} else if l.correlation != "" {
		m.Properties.CorrelationID = l.correlation
	}
	for name, value := range l.properties {
		m.ApplicationProperties[name] = value
	}
	c.sendRaw(to, m)
}

func (c *amqpClient) sendRaw(to message.Destination, m *amqp.Message) {
	check(c.t, must(c.session.NewSender(c.ctx, to.String(), nil))(c.t).Send(c.ctx, m, nil))
}

func (c *amqpClient) subscribe(d message.Destination) {
	c.receiver = must(c.session.NewReceiver(c.ctx, d.String(), &amqp.ReceiverOptions{Credit: 10}))(c.t)
}

func (c *amqpClient) receiveRaw() *amqp.Message {
	m := must(c.receiver.Receive(c.ctx, nil))(c.t)
	check(c.t, c.receiver.AcceptMessage(c.ctx, m))
	return m
}

func (c *amqpClient) receive() letter {
	m := c.receiveRaw()
	p := m.Properties
	l := letter{
		contentType: orEmpty(p.ContentType), priority: m.Header.Priority, kind: orEmpty(p.Subject), group: orEmpty(p.GroupID),
		properties: map[string]string{},
	}
	if l.body, l.text = m.Value.(string); !l.text {
		l.body = string(m.GetData())
	}
	if m.Header.TTL != 0 {
		l.expiry = time.Now().Add(m.Header.TTL).UnixMilli()
	}
	switch id := p.CorrelationID.(type) {
	case string:
		l.correlation = id
	case []byte:
		l.correlation = fmt.Sprintf("%s%X", binaryIDPrefix, id)
	}
	if p.ReplyTo != nil {
		l.replyTo = message.ParseDestination(*p.ReplyTo)
	}
	for name, value := range m.ApplicationProperties {
		l.properties[name] = fmt.Sprint(value)
	}
	return l
}
