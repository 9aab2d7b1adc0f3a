package matrix

import (
	"errors"
	"net"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/eclipse/paho.golang/packets"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/test/solo"
	"github.com/ferrymq/ferry/test/stomptest"
	"github.com/ferrymq/ferry/transport"
	openwire "github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

func TestNobodySendsUnderAnothersName(t *testing.T) {
	d := fresh(message.Queue)
	s := start(t, func(c *broker.Config) {
		account := access.Account{Name: "holder", Certificate: "CN=matrix", Read: []message.Destination{d}, Write: []message.Destination{d}}
		c.Access = must(access.New(access.Config{Accounts: []access.Account{account}}))(t)
	})
	java, native := connectOpenWire(t, s.dial(t, "tls", "")), connectAMQP(t, s.dial(t, "tls", ""), amqp.SASLTypeExternal(""))
	java.subscribe(d)
	arrivesFrom := func(want string) {
		t.Helper()
		m := java.receiveRaw()
		if property, has := m.Properties.Get(message.UserIDProperty); m.UserID != want || has {
			t.Errorf("the user id is %q and the property %q, want %q and none", m.UserID, property, want)
		}
	}
	java.sendRaw(d, &message.Message{UserID: "boss"})
	arrivesFrom("holder")
	java.sendRaw(d, &message.Message{Properties: message.Properties{{Name: message.UserIDProperty, Value: message.String("boss")}}})
	arrivesFrom("holder")
	for _, p := range []protocol{stompProtocol, mqttProtocol} {
		s.client(t, p, "tls").send(d, letter{properties: map[string]string{message.UserIDProperty: "boss"}})
		arrivesFrom("")
	}
	sender := must(native.session.NewSender(native.ctx, d.String(), nil))(t)
	for _, forged := range []*amqp.Message{
		{Value: "", Properties: &amqp.MessageProperties{UserID: []byte("boss")}},
		{Value: "", ApplicationProperties: map[string]any{message.UserIDProperty: "boss"}},
	} {
		err := sender.Send(native.ctx, forged, nil)
		if refusal, ok := errors.AsType[*amqp.Error](err); !ok || refusal.Condition != amqp.ErrCondUnauthorizedAccess {
			t.Errorf("got %v, want a rejection", err)
		}
	}
	native.sendRaw(d, &amqp.Message{Value: "", Properties: &amqp.MessageProperties{UserID: []byte("holder")}})
	arrivesFrom("holder")
}

func TestEachProtocolTellsOfTheConnectionLimit(t *testing.T) {
	const cause = "limit of 1 connections"
	config := func(c *transport.Config) { c.MaxConnections = 1 }
	s := &site{plain: stomptest.Serve(t, solo.Start(t).Broker, config).Addresses()[0]}
	stomptest.Admit(t, s.plain)
	for name, logIn := range map[string]func(net.Conn) string{
		"mqtt": func(conn net.Conn) string {
			must((&packets.Connect{ProtocolName: "MQTT", ProtocolVersion: 5, Properties: &packets.Properties{}}).WriteTo(conn))(t)
			return must(packets.ReadPacket(conn))(t).Content.(*packets.Connack).Properties.ReasonString
		},
		"amqp": func(conn net.Conn) string {
			connection := must(amqp.NewConn(t.Context(), conn, nil))(t)
			within(t, connection.Done())
			return connection.Err().Error()
		},
		"openwire": func(conn net.Conn) string {
			c := greetOpenWire(t, conn)
			login := &openwire.ConnectionInfo{Header: openwire.Header{ResponseRequired: true}, ID: openwire.ConnectionID{Value: "ID:1"}}
			must(conn.Write(must(c.format.Append(nil, login))(t)))(t)
			for {
				if refusal, ok := must(c.format.Decode(c.frame()))(t).(*openwire.ExceptionResponse); ok {
					return refusal.Exception.Message
				}
			}
		},
	} {
		if said := logIn(s.dial(t, "tcp", "")); !strings.Contains(said, cause) {
			t.Errorf("%s is told %q", name, said)
		}
	}
}
