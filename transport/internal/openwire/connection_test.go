package openwire

import (
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

func TestDetect(t *testing.T) {
	for prefix, want := range map[string]serve.Verdict{
		"\x00": serve.NeedMore, "\x00\x00\x01\x52\x01Active": serve.NeedMore, "\x00\x00\x01\x52\x01ActiveMQ\x00": serve.Yes,
		"CONNECT\n": serve.No, "\x10": serve.No, "\x00\x00\x01\x52\x02": serve.No,
	} {
		if got := detect([]byte(prefix)); got != want {
			t.Errorf("%q: got verdict %d, want %d", prefix, got, want)
		}
	}
}

func TestEveryVersionAndEncoding(t *testing.T) {
	s := start(t)
	for version := codec.MinVersion; version <= codec.MaxVersion+1; version++ {
		for _, tight := range []bool{false, true} {
			c := s.dial(codec.Offer{Format: codec.Format{Version: version, Tight: tight}})
			c.ok(&codec.ConnectionInfo{ID: codec.ConnectionID{Value: c.id}})
			consumer := c.consume("q", 1)
			c.send("q", "body")
			c.post(ackOf(consumer, codec.StandardAck, c.expect("body")...))
			c.logOut()
			c.post(&codec.ShutdownInfo{})
			c.expectEnd()
		}
	}
	if log := s.logged(); log != "" {
		t.Errorf("all was well, yet the log says %s", log)
	}
}

func TestOldVersionIsRefusedClearly(t *testing.T) {
	c := start(t).dial(codec.Offer{Format: codec.Format{Version: 5}})
	c.refused(&codec.ConnectionInfo{}, "JMSException", "version 5 is too old")
}

func TestBadInputClosesOnlyItsConnection(t *testing.T) {
	s := start(t)
	bystander := s.connect()
	for cause, frame := range map[string]string{
		"over the limit":          "\x7f\xff\xff\xff",
		"it is empty":             "\x00\x00\x00\x00",
		"type 200 is unknown":     "\x00\x00\x00\x02\xc8\x00",
		"is not a command":        "\x00\x00\x00\x03\x78\x01\x00",
		"may not send type 19":    "\x00\x00\x00\x0b\x13\x01\x00\x00\x00\x00\x01\x00\x00\x00\x00",
		"a field needs 4 bytes w": "\x00\x00\x00\x03\x0a\x01\x00",
	} {
		c := s.connect()
		c.write([]byte(frame))
		if e := next[*codec.ConnectionError](c).Exception; !strings.Contains(e.Message, cause) || !strings.Contains(s.logged(), cause) {
			t.Errorf("want %q in both %q and the log:\n%s", cause, e, s.logged())
		}
		c.expectEnd()
	}
	stranger := s.dial(usual)
	stranger.post(stranger.message("q", "sent without logging in"))
	next[*codec.ConnectionError](stranger)
	bystander.send("q", "fine")
	s.expectQueue("q", "fine")
}

func TestKeepAlives(t *testing.T) {
	s := start(t)
	c := s.dial(codec.Offer{Format: usual.Format, MaxInactivity: 100 * time.Millisecond})
	next[*codec.KeepAliveInfo](c) // even before logging in
	c.expectEnd()
	if !strings.Contains(s.logged(), "fell silent") {
		t.Errorf("the log says %q", s.logged())
	}
	c = s.connect()
	c.post(&codec.KeepAliveInfo{Header: codec.Header{ResponseRequired: true}})
	next[*codec.KeepAliveInfo](c)
}

func TestErrorsArriveAsTheirJMSExceptions(t *testing.T) {
	s := start(t, func(config *broker.Config) {
		config.Limits.MaxMessageSize = 10
		config.Policies = []broker.Policy{{Match: queue("small"), MaxMessages: 1, WhenFull: broker.WhenFullRefuse}}
	})
	c := s.connect()
	c.refused(&codec.ConsumerInfo{ID: codec.ConsumerID{Connection: c.id}, Destination: queue("q"), Selector: "a ="}, "InvalidSelectorException", "")
	c.refused(&codec.RemoveSubscriptionInfo{Name: "nobody"}, "InvalidDestinationException", "nobody")
	c.refused(&codec.ProducerInfo{ID: c.producerID(), Destination: message.Destination{Kind: message.TempQueue, Name: "gone"}}, "InvalidDestinationException", "gone")
	c.refused(c.message("q", "far too long"), "JMSException", "limit")
	c.send("small", "1")
	c.refused(c.message("small", "2"), "ResourceAllocationException", "limit")
	garbled := c.message("q", "x")
	garbled.Properties = []byte{0, 0, 0, 1}
	c.refused(garbled, "JMSException", "properties")

	c.post(c.message("q", "far too long"))
	next[*codec.ConnectionError](c)

	c.post(step(local(1), codec.Begin))
	for _, m := range []*codec.Message{c.message("q", "fits"), c.message("q", "far too long")} {
		m.Transaction = local(1)
		c.post(m)
	}
	c.refused(step(local(1), codec.CommitOnePhase), "TransactionRolledBackException", "limit")
	s.expectQueue("q")

	second := s.dial(usual)
	second.refused(&codec.ConnectionInfo{ID: codec.ConnectionID{Value: second.id}, ClientID: c.id}, "InvalidClientIDException", c.id)
	second.ok(&codec.ConnectionInfo{ID: codec.ConnectionID{Value: second.id}, ClientID: "another"})
}

func TestLoginAndRights(t *testing.T) {
	s := start(t, func(config *broker.Config) {
		hash, err := access.HashPassword("secret")
		check(t, err)
		config.Access, err = access.New(access.Config{Accounts: []access.Account{{Name: "alice", PasswordHash: hash}}})
		check(t, err)
	})
	c := s.dial(usual)
	c.refused(&codec.ConnectionInfo{ID: codec.ConnectionID{Value: c.id}, User: "alice", Password: "guess"}, "SecurityException", "")
	if strings.Contains(s.logged(), "guess") {
		t.Error("the password is in the log")
	}
	c = s.dial(usual)
	c.ok(&codec.ConnectionInfo{ID: codec.ConnectionID{Value: c.id}, User: "alice", Password: "secret"})
	c.ok(temporaryAdvisories(c))
	c.refused(c.message("q", "x"), "SecurityException", "alice")
}

func temporaryAdvisories(c *client) *codec.ConsumerInfo {
	return &codec.ConsumerInfo{
		ID: codec.ConsumerID{Connection: c.id, Session: -1, Value: 1}, Prefetch: 1000,
		Destination: message.Destination{Kind: message.Topic, Name: "ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic"},
	}
}

func TestAdvisoriesTellOfTemporaryDestinations(t *testing.T) {
	s := start(t)
	owner, watcher := s.connect(), s.connect()
	older, newer := message.Destination{Kind: message.TempQueue, Name: "t:1"}, message.Destination{Kind: message.TempTopic, Name: "t:2"}
	expect := func(d message.Destination, operation uint8) {
		t.Helper()
		info := next[*codec.MessageDispatch](watcher).Message.(*codec.Message).Data.(*codec.DestinationInfo)
		if info.Destination != d || info.Operation != operation {
			t.Fatalf("got %+v, want operation %d on %s", info, operation, d)
		}
	}
	owner.ok(&codec.DestinationInfo{Destination: older})
	watcher.ok(temporaryAdvisories(watcher))
	expect(older, codec.AddDestination)
	owner.ok(&codec.DestinationInfo{Destination: newer})
	expect(newer, codec.AddDestination)
	owner.ok(&codec.DestinationInfo{Destination: older, Operation: codec.RemoveDestination})
	expect(older, codec.RemoveDestination)
	check(t, owner.conn.Close())
	expect(newer, codec.RemoveDestination)
}

func TestHeldSendsLetTheSameConnectionMakeRoom(t *testing.T) {
	s := start(t, func(config *broker.Config) {
		config.Policies = []broker.Policy{{Match: queue("small"), MaxMessages: 1, HoldTimeout: time.Hour}}
	})
	c := s.connect()
	c.ok(&codec.ProducerInfo{ID: c.producerID(), WindowSize: 1 << 20})
	c.send("small", "1")
	c.post(c.message("small", "2"))
	c.post(c.message("small", "3"))

	consumer := c.consume("small", 0)
	for _, body := range []string{"1", "2", "3"} {
		c.post(&codec.MessagePull{Consumer: consumer})
		c.post(ackOf(consumer, codec.StandardAck, c.expect(body)...))
		if body != "3" {
			if ack := next[*codec.ProducerAck](c); ack.Size != 1025 || ack.Producer != c.producerID() {
				t.Errorf("got %+v", ack)
			}
		}
	}
	c.send("small", "4")
	c.post(c.message("small", "still held when the socket closes"))
}

func TestMessageThatOpenWireCannotCarryIsDeadLettered(t *testing.T) {
	s := start(t)
	other := s.node.Broker.Internal("")
	check(t, other.Send(&message.Message{Destination: queue("q"), CorrelationID: strings.Repeat("x", 70_000), Priority: 9}, broker.SendOptions{}))
	c := s.connect()
	c.send("q", "next")
	s.expectQueue("q", "next")
	c.ok(&codec.ConsumerInfo{ID: codec.ConsumerID{Connection: c.id}, Destination: queue("q"), Browser: true, Prefetch: 10})
	c.expect("next")
	c.expectNone()
}

func TestMemberListNeverHarmsTheClient(t *testing.T) {
	plain, secure := []string{"tcp://a:1", "tcp://b:1"}, []string{"ssl://a:1", "ssl://b:1"}
	for i, c := range []struct {
		urls      []string
		encrypted bool
		want      string
	}{
		{plain, false, "tcp://a:1,tcp://b:1"}, {secure, true, "ssl://a:1,ssl://b:1"},
		{plain, true, ""}, {secure, false, ""}, {plain[:1], false, ""},
	} {
		if got := memberList(c.urls, c.encrypted); got != c.want {
			t.Errorf("case %d: got %q, want %q", i, got, c.want)
		}
	}
}
