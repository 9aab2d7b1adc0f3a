package mqtt

import (
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/eclipse/paho.golang/packets"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/mqtt/codec"
)

func TestOverlappingFiltersGiveOneCopyAtTheHighestQoS(t *testing.T) {
	s := start(t)
	c := s.connect("c").subscribe("a/#", 0).subscribe("#", 0)
	c.request(nil, packets.SubOptions{Topic: "+/b", QoS: 1, NoLocal: true})
	pub := s.connect("p")
	pub.publish("$a/b", 1, "hidden")
	pub.publish("a/b", 2, "x", "y")
	same(t, "QoS", c.take("x", "y").QoS, 1)
	c.send(&packets.Publish{Topic: "a/b", Payload: []byte("own")})
	c.take("own")

	var m match
	var filters filterSet
	for pattern, g := range map[string]grant{"a": newGrant(0, 1), "*": newGrant(1|4, 2), ">": newGrant(0, 3), "b": newGrant(2, 4)} {
		filters.put(pattern, g)
	}
	filters.match("a", true, &m)
	slices.Sort(m.ids)
	if want := (match{found: true, ids: []uint32{1, 3}}); !reflect.DeepEqual(m, want) {
		t.Errorf("got %v, want %v", m, want)
	}
}

func TestRetainHandling(t *testing.T) {
	for name, session := range map[string]option{"stored": resume, "clean": expiry(0)} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			pub, c := s.connect("p"), s.connect("c", session)
			for _, topic := range []string{"a", "b", "$c"} {
				pub.offer(&packets.Publish{Topic: topic, QoS: 1, Retain: true, Payload: []byte(topic)})
			}
			c.request(nil, packets.SubOptions{Topic: "#", RetainHandling: 2})
			c.request(nil, packets.SubOptions{Topic: "b", RetainHandling: 1})
			same(t, "retain", c.take("b").Retain, true)
			c.request(nil, packets.SubOptions{Topic: "b", RetainHandling: 1})
			c.subscribe("$share/g/b", 0).subscribe("a", 0).take("a")
			c.subscribe("a", 0).take("a")
			pub.offer(&packets.Publish{Topic: "a", QoS: 2, Retain: true})
			same(t, "retain", c.take("").Retain, false)
			c.subscribe("a", 0).subscribe("$c/#", 0).take("$c")
		})
	}
}

func TestUnsubscribeDropsTheFiltersBacklog(t *testing.T) {
	s := start(t)
	c, pub := s.connect("c", resume, receiveMaximum(1)).subscribe("a", 1).subscribe("b", 1), s.connect("p")
	pub.publish("a", 1, "begun", "waiting")
	pub.publish("b", 1, "wanted")
	begun := c.peek("begun")
	same(t, "reason", c.unsubscribe("a"), 0)
	same(t, "reason", c.unsubscribe("a"), 0x11)
	c.send(&packets.Puback{PacketID: begun.PacketID})
	c.take("wanted")
}

func TestSharedSubscriptionLastsAsLongAsAnyMembersSession(t *testing.T) {
	s := start(t)
	s.connect("away", resume).subscribe("$share/g/a/+", 1).disconnect()
	s.connect("clean").subscribe("$share/g/a/+", 0).disconnect()
	s.connect("p").publish("a/b", 1, "kept")
	s.failOver()
	back := s.connect("away", resume)
	kept := back.peek("kept")
	other := s.connect("other").subscribe("$share/g/a/+", 1)
	back.unsubscribe("$share/g/a/+")
	back.send(&packets.Puback{PacketID: kept.PacketID})
	back.barrier()
	s.connect("p").publish("a/b", 1, "1", "2")
	other.take("1", "2")
	other.disconnect()
	inspector := s.node.Broker.Internal("")
	eventually(t, "the shared subscription is gone", func() bool {
		_, _, exists := inspector.Durable("$share/g/a/+", true)
		return !exists && len(inspector.Notes(sharesSpace)) == 0
	})
}

func TestSharedBacklogWaitsForCleanSessionsAfterAFailover(t *testing.T) {
	s := start(t)
	s.connect("c").subscribe("$share/g/a", 1)
	s.connect("p").publish("a", 1, "unacknowledged")
	s.failOver()
	s.connect("c").subscribe("$share/g/a", 1).take("unacknowledged")
	s.grace = time.Millisecond
	s.failOver()
	eventually(t, "the shared subscription is gone", func() bool { return len(s.node.Broker.Internal("").Notes(sharesSpace)) == 0 })
}

func TestAnUnansweredSharedQoS2MessageWaitsForItsMember(t *testing.T) {
	s := start(t)
	first := s.connect("first", resume).subscribe("$share/g/a", 2)
	s.connect("p").publish("a", 2, "once")
	id := first.peek("once").PacketID
	other := s.connect("other", resume).subscribe("$share/g/a", 2)
	for _, interrupt := range []func(){
		func() { first.drop() },
		func() { s.failOver(); other = s.connect("other", resume) },
	} {
		interrupt()
		s.connect("p").publish("a", 1, "later")
		other.take("later")
		other.barrier()
		first = s.connect("first", resume)
		again := first.peek("once")
		same(t, "packet id", again.PacketID, id)
		same(t, "DUP", again.Duplicate, true)
	}
	s.connect("first") // A clean start ends the session, and with it the claim.
	other.peek("once")
}

func TestTopicAliases(t *testing.T) {
	s := start(t)
	sub, pub := s.connect("sub").subscribe("+", 0), s.connect("pub")
	last := &packets.Properties{TopicAlias: pub.connack.Properties.TopicAliasMaximum}
	for _, step := range [][2]string{{"a", "a"}, {"", "a"}, {"b", "b"}, {"", "b"}} {
		pub.send(&packets.Publish{Topic: step[0], Properties: last})
		same(t, "topic", sub.take("").Topic, step[1])
	}
}

func TestPropertiesLeaveAsTheyCame(t *testing.T) {
	s := start(t)
	sub := s.connect("sub", resume).subscribe("a", 1)
	for _, sent := range []*packets.Properties{
		{User: []packets.User{{Key: "b", Value: "1"}, {Key: "a"}}, CorrelationData: []byte(binaryIDPrefix + "00"), ResponseTopic: "r.1,2"},
		{User: []packets.User{{Key: priorityProperty, Value: "4"}, {Key: "a"}, {Key: "a", Value: "2"}, {}}, CorrelationData: []byte{0, 255}},
		{PayloadFormat: new(byte(1)), ContentType: "text/plain", CorrelationData: []byte("text")},
	} {
		s.connect("pub").offer(&packets.Publish{Topic: "a", QoS: 1, Properties: sent})
		if got := sub.take("").Properties; !reflect.DeepEqual(got, sent) {
			t.Errorf("got %v, want %v", got, sent)
		}
	}
	same(t, "bad text", s.connect("pub").offer(&packets.Publish{
		Topic: "a", QoS: 1, Payload: []byte{255}, Properties: &packets.Properties{PayloadFormat: new(byte(1))},
	}), 0x99)
}

// mailbox is another protocol's consumer.
type mailbox chan *message.Message

func (m mailbox) Deliver(d *broker.Delivery) error { m <- d.Message.Clone(); return nil }
func (mailbox) Reply([]byte) error                 { return nil }
func (mailbox) Flush() error                       { return nil }

func (s *server) consume(destination string) (*broker.Session, func() *message.Message) {
	s.t.Helper()
	session, err := s.node.Broker.Connect(s.t.Context(), broker.Client{Protocol: message.OpenWire, Interrupt: func() {}})
	if err == nil {
		_, err = session.Subscribe(broker.Subscription{Destination: message.ParseDestination(destination), Prefetch: 10})
	}
	if err != nil {
		s.t.Fatal(err)
	}
	box := make(mailbox, 10)
	s.handlers.Go(func() { _ = session.Pump(box) })
	s.t.Cleanup(func() { session.Close(nil) })
	return session, func() *message.Message {
		select {
		case m := <-box:
			return m
		case <-time.After(deadline):
			s.t.Fatalf("nothing reached %s", destination)
			return nil
		}
	}
}

func TestRequestFromAnotherProtocolCanBeAnswered(t *testing.T) {
	s := start(t)
	c := s.connect("c").subscribe("ask/+", 1)
	other, next := s.consume("queue://replies.eu")
	err := other.Send(&message.Message{
		Origin: message.OpenWire, Destination: topicNamed("ask.me"), ReplyTo: message.ParseDestination("replies.eu"), CorrelationID: "42",
		Priority: 7, Expiration: nowMillis() + 3_600_000, Kind: message.TextBody, Body: []byte("?"),
		Properties: message.Properties{{Name: "n", Value: message.Int(5)}},
	}, broker.SendOptions{})
	if err != nil {
		t.Fatal(err)
	}
	request := c.take("?")
	same(t, "QoS", request.QoS, 1)
	c.offer(&packets.Publish{Topic: request.Properties.ResponseTopic, QoS: 1, Payload: []byte("!"), Properties: request.Properties})
	m := next()
	same(t, "reply", [...]any{string(m.Body), m.Kind, m.CorrelationID, m.Priority, len(m.Properties), m.Properties[0], m.Expiration > nowMillis()+3_500_000},
		[...]any{"!", message.TextBody, "42", uint8(7), 1, message.Property{Name: "n", Value: message.String("5")}, true})
}

func TestMessageThatTheClientCannotTakeIsDeadLettered(t *testing.T) {
	s := start(t)
	_, next := s.consume("queue://ActiveMQ.DLQ")
	c := s.connect("c", resume, func(c *packets.Connect) { c.Properties.MaximumPacketSize = new(uint32(50)) }).subscribe("a", 1)
	fits := strings.Repeat("x", 50-8)
	s.connect("p").publish("a", 1, fits+"x", fits)
	refused := c.peek(fits)
	same(t, "too large", string(next().Body), fits+"x")
	c.send(&packets.Puback{PacketID: refused.PacketID, ReasonCode: 0x83})
	same(t, "refused", string(next().Body), fits)
}

func TestViolationsEndTheConnectionWithTheirReason(t *testing.T) {
	s := start(t, func(config *broker.Config) { config.Limits.MaxMessageSize = 100 })
	for packet, reason := range map[string]byte{
		"\x30\x04\x00\x01+\x00":                      0x90,
		"\x30\x03\x00\x00\x00":                       0x82,
		"\x30\x06\x00\x00\x03\x23\x00\x01":           0x82,
		"\x30\x07\x00\x01a\x03\x23\x00\x00":          0x94,
		"\x30\x07\x00\x01a\x03\x23\xff\xff":          0x94,
		"\x30\x08\x00\x01a\x04\x08\x00\x01#":         0x82,
		"\x30\xff\xff\xff\x7f":                       0x95,
		"\x82\x10\x00\x01\x00\x00\x0a$share/g/a\x04": 0x82,
		"\x10\x00":     0x82,
		"\x20\x00":     0x82,
		"\xf0\x00":     0x82,
		"\x00\x00":     0x81,
		"\xc0\x01\x00": 0x81,
	} {
		c := s.connect("c")
		if _, err := io.WriteString(c.socket, packet); err != nil {
			t.Fatal(err)
		}
		c.expectDisconnect(reason)
	}
	same(t, "body too large", s.connect("c").offer(&packets.Publish{Topic: "a", QoS: 1, Payload: make([]byte, 101)}), 0x97)
	same(t, "AUTH", s.try("c", func(c *packets.Connect) { c.Properties.AuthMethod = "SCRAM-SHA-1" }).connack.ReasonCode, 0x8c)
}

func TestOlderVersionsGetTheirOwnAnswers(t *testing.T) {
	s := start(t)
	const connect, accepted = "\x10\x0c\x00\x04MQTT\x04\x02\x00\x00\x00\x00", "\x20\x02\x00\x00"
	for input, want := range map[string]string{
		"\xc0\x00": "",
		"\x10\x0c\x00\x04MQTT\x09\x02\x00\x00\x00\x00":                "\x20\x02\x00\x01",
		"\x10\x0c\x00\x04MQTT\x04\x00\x00\x00\x00\x00":                "\x20\x02\x00\x02",
		"\x10\x0e\x00\x06MQIsdp\x03\x00\x00\x00\x00\x00":              "\x20\x02\x00\x02",
		"\x10\x0e\x00\x06MQIsdp\x03\x02\x00\x00\x00\x00" + "\xe0\x00": accepted,
		connect + connect: accepted,
		connect + "\x82\x07\x00\x01\x00\x02a#\x00" + "\xe0\x00":             accepted + "\x90\x03\x00\x01\x80",
		connect + "\x32\x05\x00\x01a\x00\x07" + "\x32\x05\x00\x01#\x00\x08": accepted + "\x40\x02\x00\x07",
	} {
		c := s.dial()
		_ = c.socket.SetDeadline(time.Now().Add(deadline))
		if _, err := io.WriteString(c.socket, input); err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(c.socket); string(got) != want || err != nil {
			t.Errorf("%q: got %q, %v, want %q", input, got, err, want)
		}
	}
}

func TestPlainMessagesAreConvertedWithoutAllocating(t *testing.T) {
	var (
		packet codec.Publish
		d      draft
		p      outgoing
	)
	o := sink{encoder: codec.Encoder{Version: codec.V5, MaxSize: 100}}
	body, delivery := []byte("\x00\x03a/b\x00\x01\x07\x26\x00\x01k\x00\x01vbody"), &broker.Delivery{Message: &d.Message}
	same(t, "allocations", testing.AllocsPerRun(10, func() {
		if packet.Decode(codec.V5, 2, body) != nil || d.fill(&packet, "", nowMillis) != nil || o.encode(&p, delivery, false) != nil {
			t.Fatal("not converted")
		}
		d.reset()
	}), 0)
}
