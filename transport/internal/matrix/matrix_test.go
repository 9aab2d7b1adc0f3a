package matrix

import (
	"crypto/rand"
	"fmt"
	"net"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/Azure/go-amqp"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/fsm/message"
	openwire "github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

// letter is what must survive the way from any protocol to any other.
type letter struct {
	body        string
	text        bool
	contentType string
	priority    uint8
	expiry      int64 // Unix milliseconds
	correlation string
	replyTo     message.Destination
	kind, group string // JMSType and JMSXGroupID
	properties  map[string]string
}

// client is one protocol's way of writing and reading a letter. Sending and subscribing wait for confirmation.
type client interface {
	send(to message.Destination, l letter)
	subscribe(message.Destination)
	receive() letter
}

type protocol struct {
	name, subprotocol string
	connect           func(*testing.T, net.Conn) client
}

var (
	stompProtocol    = protocol{"stomp", "v12.stomp", connectSTOMP}
	openWireProtocol = protocol{"openwire", "", func(t *testing.T, c net.Conn) client { return connectOpenWire(t, c) }}
	mqttProtocol     = protocol{"mqtt", "mqtt", connectMQTT}
	amqpProtocol     = protocol{"amqp", "amqp", func(t *testing.T, c net.Conn) client { return connectAMQP(t, c, amqp.SASLTypeAnonymous()) }}
	protocols        = []protocol{stompProtocol, openWireProtocol, mqttProtocol, amqpProtocol}
)

func (s *site) client(t *testing.T, p protocol, carrier string) client {
	t.Helper()
	return p.connect(t, s.dial(t, carrier, p.subprotocol))
}

func fresh(kind message.DestinationKind) message.Destination {
	return message.Destination{Kind: kind, Name: "matrix." + rand.Text()}
}

func letters() []letter {
	var everyByte []byte
	for i := range 256 {
		everyByte = append(everyByte, byte(i))
	}
	full := letter{
		body: "grüße 世界 🚢", text: true, contentType: "text/plain", priority: 7, expiry: time.Now().Add(time.Hour).UnixMilli(),
		correlation: "call: é1", replyTo: fresh(message.Topic), kind: "order", group: "g1",
		properties: map[string]string{"plain": "value", "with-hyphen": "a:b\\c é", "empty": ""},
	}
	return []letter{
		full,
		{body: strings.Repeat(string(everyByte), 1000), priority: message.DefaultPriority, replyTo: fresh(message.Queue), correlation: "ID:AMQP_BINARY:00FF"},
		{priority: 0},
	}
}

func expect(t *testing.T, c client, want letter) letter {
	t.Helper()
	got := c.receive()
	// MQTT counts the time that is left, in seconds, from whenever the message arrives.
	if late := time.Duration(got.expiry-want.expiry) * time.Millisecond; late.Abs() < patience {
		got.expiry = want.expiry
	}
	if len(got.properties) == 0 {
		got.properties = nil
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\n got %+.80v\nwant %+.80v", got, want)
	}
	return got
}

func eachPair(t *testing.T, test func(t *testing.T, from, to protocol)) {
	for _, from := range protocols {
		for _, to := range protocols {
			t.Run(from.name+" to "+to.name, func(t *testing.T) { test(t, from, to) })
		}
	}
}

func exchange(t *testing.T, sender, receiver client, d message.Destination) {
	t.Helper()
	receiver.subscribe(d)
	for _, l := range letters() {
		sender.send(d, l)
		expect(t, receiver, l)
	}
}

func TestEveryPair(t *testing.T) {
	s := start(t)
	eachPair(t, func(t *testing.T, from, to protocol) {
		sender := s.client(t, from, "tcp")
		exchange(t, sender, s.client(t, to, "tcp"), fresh(message.Topic))
		if to.name != "mqtt" { // MQTT can send to a queue, but not consume from one.
			exchange(t, sender, s.client(t, to, "tcp"), fresh(message.Queue))
		}
	})
}

func TestRequestAndReply(t *testing.T) {
	s := start(t)
	eachPair(t, func(t *testing.T, from, to protocol) {
		caller, service, requests := s.client(t, from, "tcp"), s.client(t, to, "tcp"), fresh(message.Topic)
		request := letter{body: "ping", correlation: "call-1", replyTo: fresh(message.Topic)}
		service.subscribe(requests)
		caller.subscribe(request.replyTo)
		caller.send(requests, request)
		got := expect(t, service, request)
		service.send(got.replyTo, letter{body: "pong", correlation: got.correlation})
		expect(t, caller, letter{body: "pong", correlation: "call-1"})
	})
}

func TestReplyToADynamicNodeKeepsTheTypeOfItsCorrelation(t *testing.T) {
	s := start(t)
	for _, to := range []protocol{stompProtocol, openWireProtocol, mqttProtocol} {
		t.Run(to.name, func(t *testing.T) {
			caller, service, requests := connectAMQP(t, s.dial(t, "tcp", ""), nil), s.client(t, to, "tcp"), fresh(message.Topic)
			service.subscribe(requests)
			caller.receiver = must(caller.session.NewReceiver(caller.ctx, "", &amqp.ReceiverOptions{DynamicAddress: true}))(t)
			for _, id := range []any{amqp.UUID{1, 2}, uint64(7), []byte{0, 255}} {
				caller.sendRaw(requests, &amqp.Message{Properties: &amqp.MessageProperties{CorrelationID: id, ReplyTo: new(caller.receiver.Address())}})
				got := service.receive()
				service.send(got.replyTo, letter{correlation: got.correlation})
				if reply := caller.receiveRaw().Properties.CorrelationID; !reflect.DeepEqual(reply, id) {
					t.Errorf("the correlation id %#v came back as %#v", id, reply)
				}
			}
		})
	}
}

func TestEveryCarrier(t *testing.T) {
	s := start(t)
	for _, p := range protocols {
		for _, carrier := range []string{"tls", "ws", "wss"} {
			if carrier == "tls" || p.subprotocol != "" {
				t.Run(p.name+" over "+carrier, func(t *testing.T) {
					exchange(t, s.client(t, p, carrier), s.client(t, p, carrier), fresh(message.Topic))
				})
			}
		}
	}
}

func TestAMQPLoginByCertificate(t *testing.T) {
	d := fresh(message.Queue)
	s := start(t, func(c *broker.Config) {
		account := access.Account{Name: "holder", Certificate: "CN=matrix", Read: []message.Destination{d}, Write: []message.Destination{d}}
		c.Access = must(access.New(access.Config{Accounts: []access.Account{account}}))(t)
	})
	c := connectAMQP(t, s.dial(t, "tls", ""), amqp.SASLTypeExternal(""))
	exchange(t, c, c, d)
	if _, err := amqp.NewConn(c.ctx, s.dial(t, "tcp", ""), &amqp.ConnOptions{SASLType: amqp.SASLTypeExternal("holder")}); err == nil {
		t.Error("EXTERNAL was accepted without a certificate")
	}
}

// typed is one value of each type that OpenWire and AMQP share, in both their forms.
var typed = []struct {
	jms  message.Value
	amqp any
	json string
}{
	{message.Bool(true), true, "true"},
	{message.Byte(-1), int8(-1), "-1"},
	{message.Short(-300), int16(-300), "-300"},
	{message.Int(70000), int32(70000), "70000"},
	{message.Long(1 << 40), int64(1 << 40), "1099511627776"},
	{message.Float(1.5), float32(1.5), "1.5"},
	{message.Double(0.1), 0.1, "0.1"},
	{message.String("é"), "é", `"é"`},
}

func TestTypesAndStructuredBodies(t *testing.T) {
	s := start(t)
	for _, c := range typed {
		t.Run(c.jms.Kind().String(), func(t *testing.T) {
			d, entries := fresh(message.Topic), message.Properties{{Name: "k", Value: c.jms}}
			java, native := connectOpenWire(t, s.dial(t, "tcp", "")), connectAMQP(t, s.dial(t, "tcp", ""), nil)
			flat := []client{s.client(t, stompProtocol, "tcp"), s.client(t, mqttProtocol, "tcp")}
			for _, receiver := range append(flat, java, native) {
				receiver.subscribe(d)
			}
			asMap := &message.Message{Properties: entries, Kind: message.MapBody, Body: message.AppendProperties(nil, entries)}
			asStream := &message.Message{Properties: entries, Kind: message.StreamBody, Body: message.AppendValues(nil, []message.Value{c.jms})}
			amqpMap := &amqp.Message{ApplicationProperties: map[string]any{"k": c.amqp}, Value: map[string]any{"k": c.amqp}}
			amqpStream := &amqp.Message{ApplicationProperties: amqpMap.ApplicationProperties, Sequence: [][]any{{c.amqp}}}
			arrives := func(jms *message.Message, want *amqp.Message, json string) {
				t.Helper()
				m, a := java.receiveRaw(), native.receiveRaw()
				got := []any{m.Kind, must(neutralBody(m))(t), m.Properties, a.Value, a.Sequence, a.ApplicationProperties}
				wanted := []any{jms.Kind, jms.Body, jms.Properties, want.Value, want.Sequence, want.ApplicationProperties}
				for _, receiver := range flat {
					l := receiver.receive()
					got, wanted = append(got, l.body, l.contentType, l.properties["k"]), append(wanted, json, "application/json", c.jms.String())
				}
				if !reflect.DeepEqual(got, wanted) {
					t.Errorf("\n got %#v\nwant %#v", got, wanted)
				}
			}
			object, array := fmt.Sprintf(`{"k":%s}`, c.json), "["+c.json+"]"
			java.sendRaw(d, asMap)
			arrives(asMap, amqpMap, object)
			java.sendRaw(d, asStream)
			arrives(asStream, amqpStream, array)
			native.sendRaw(d, amqpMap)
			arrives(asMap, amqpMap, object)
			native.sendRaw(d, amqpStream)
			arrives(asStream, amqpStream, array)
		})
	}
}

func neutralBody(m *message.Message) ([]byte, error) {
	if m.NativeBody {
		return openwire.NeutralBody(m, 1<<20)
	}
	return m.Body, nil
}
