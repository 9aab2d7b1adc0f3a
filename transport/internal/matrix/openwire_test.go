package matrix

import (
	"crypto/rand"
	"io"
	"math"
	"net"
	"testing"

	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

// openWireClient uses ferry's own codec, which the JMS suite holds against the Java client.
type openWireClient struct {
	t        *testing.T
	conn     net.Conn
	format   codec.Format
	producer codec.ProducerID
	commands int32
	inbox    []*codec.Message
}

func greetOpenWire(t *testing.T, conn net.Conn) *openWireClient {
	c := &openWireClient{t: t, conn: conn}
	offer := codec.Offer{Format: codec.Format{Version: codec.MaxVersion, Tight: true}}
	must(conn.Write(must(offer.Append(nil))(t)))(t)
	c.format = offer.Agree(must(codec.DecodeOffer(c.frame()))(t)).Format
	return c
}

func connectOpenWire(t *testing.T, conn net.Conn) *openWireClient {
	c, id := greetOpenWire(t, conn), "ID:matrix-"+rand.Text()+":1"
	c.producer = codec.ProducerID{Connection: id, Session: 1, Value: 1}
	c.request(&codec.ConnectionInfo{ID: codec.ConnectionID{Value: id}, ClientID: id})
	c.request(&codec.SessionInfo{ID: codec.SessionID{Connection: id, Value: 1}})
	c.request(&codec.ProducerInfo{ID: c.producer})
	return c
}

func (c *openWireClient) frame() []byte {
	data := make([]byte, codec.PrefixSize)
	must(io.ReadFull(c.conn, data))(c.t)
	data = append(data, make([]byte, must(codec.FrameSize(data, math.MaxInt32))(c.t)-len(data))...)
	must(io.ReadFull(c.conn, data[codec.PrefixSize:]))(c.t)
	return data
}

// read reports whether the next command is a response.
func (c *openWireClient) read() bool {
	switch o := must(c.format.Decode(c.frame()))(c.t).(type) {
	case *codec.Response:
		return true
	case *codec.ExceptionResponse:
		c.t.Fatal(o.Exception)
	case *codec.MessageDispatch:
		m, _ := o.Message.(*codec.Message)
		c.inbox = append(c.inbox, m)
	}
	return false
}

func (c *openWireClient) request(command codec.Command) {
	c.commands++
	*command.Head() = codec.Header{CommandID: c.commands, ResponseRequired: true}
	must(c.conn.Write(must(c.format.Append(nil, command))(c.t)))(c.t)
	for answered := false; !answered; {
		answered = c.read()
	}
}

func (c *openWireClient) send(to message.Destination, l letter) {
	m := &message.Message{
		Body: []byte(l.body), ContentType: l.contentType, Priority: l.priority, Expiration: l.expiry, Persistent: true,
		CorrelationID: l.correlation, ReplyTo: l.replyTo, Type: l.kind, GroupID: l.group,
	}
	if l.text {
		m.Kind = message.TextBody
	}
	for name, value := range l.properties {
		m.Properties.Set(name, message.String(value))
	}
	c.sendRaw(to, m)
}

func (c *openWireClient) sendRaw(to message.Destination, m *message.Message) {
	var w codec.Message
	check(c.t, new(codec.Converter).ToWire(m, c.format.Version, &w))
	w.Destination, w.Producer, w.ID = to, c.producer, codec.MessageID{Producer: c.producer, Sequence: int64(c.commands)}
	c.request(&w)
}

func (c *openWireClient) subscribe(d message.Destination) {
	id := codec.ConsumerID{Connection: c.producer.Connection, Session: 1, Value: int64(c.commands)}
	c.request(&codec.ConsumerInfo{ID: id, Destination: d, Prefetch: 100})
}

func (c *openWireClient) receiveRaw() *message.Message {
	for len(c.inbox) == 0 {
		c.read()
	}
	m := new(message.Message)
	check(c.t, new(codec.Converter).FromWire(c.inbox[0], m))
	c.inbox = c.inbox[1:]
	return m
}

func (c *openWireClient) receive() letter {
	m := c.receiveRaw()
	l := letter{
		body: string(must(neutralBody(m))(c.t)), text: m.Kind == message.TextBody, contentType: m.ContentType,
		priority: m.Priority, expiry: m.Expiration, correlation: m.CorrelationID, replyTo: m.ReplyTo,
		kind: m.Type, group: m.GroupID, properties: map[string]string{},
	}
	for _, p := range m.Properties {
		l.properties[p.Name] = p.Value.String()
	}
	return l
}
