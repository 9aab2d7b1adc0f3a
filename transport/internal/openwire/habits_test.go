package openwire

import (
	"testing"

	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

func suppress(consumer codec.ConsumerID, id codec.MessageID) *codec.MessageAck {
	ack := ackOf(consumer, codec.PoisonAck, id)
	ack.PoisonCause = codec.Exception{Class: "java.lang.Throwable", Message: "Suppressing duplicate delivery on connection, consumer 1"}
	return ack
}

func (c *client) expectAlias(of codec.MessageID, body string) codec.MessageID {
	c.t.Helper()
	alias := c.expect(body)[0]
	if alias.Producer == of.Producer || alias.String() != of.String() {
		c.t.Fatalf("%+v is no alias of %+v", alias, of)
	}
	return alias
}

// holding returns a failover client that has had the first of these messages, and its consumer.
func holding(t *testing.T, bodies ...string) (*server, *client, *codec.ConsumerInfo, codec.MessageID) {
	s := start(t)
	s.connect().send("q", bodies...)
	c := s.dial(usual)
	c.ok(&codec.ConnectionInfo{ID: codec.ConnectionID{Value: c.id}, ClientID: c.id, FaultTolerant: true})
	info := c.opened("q")
	return s, c, info, c.expect(bodies...)[0]
}

// comeBack fails over as the Java client does, whose replayed commands keep their ids.
func (s *server) comeBack(old *client, info *codec.ConsumerInfo) *client {
	s.node.Restart()
	c := s.dial(usual)
	c.id, c.command = old.id, old.command
	c.ok(&codec.ConnectionInfo{Header: codec.Header{CommandID: 1}, ID: codec.ConnectionID{Value: c.id}, ClientID: c.id, FailoverReconnect: true})
	c.post(info)
	return c
}

func TestSuppressedRepeatIsGoneIfItWasProcessed(t *testing.T) {
	s, c, info, first := holding(t, "first", "processed")
	c.ok(ackOf(info.ID, codec.StandardAck, first))
	c = s.comeBack(c, info)
	c.post(suppress(info.ID, c.expect("processed*")[0]))
	s.connect().send("q", "new") // a first delivery, which only shares its id with another message
	fresh := c.expect("new")[0]
	c.post(suppress(info.ID, fresh))
	c.post(ackOf(info.ID, codec.StandardAck, c.expectAlias(fresh, "new")))
	c.logOut()
	s.expectQueue("q")
	s.expectQueue("ActiveMQ.DLQ")
	if notes := s.node.Broker.Internal("").Notes(habitSpace); len(notes) > 0 {
		t.Errorf("the client has left, and there are still the notes %v", notes)
	}
}

func TestSuppressedRepeatIsGoneIfTheFirstAcknowledgementWasLost(t *testing.T) {
	s, c, info, _ := holding(t, "processed")
	c.command++
	c = s.comeBack(c, info)
	c.post(suppress(info.ID, c.expect("processed*")[0]))
	c.logOut()
	s.expectQueue("q")
}

func TestSuppressedRepeatComesAgainIfTheApplicationAcknowledges(t *testing.T) {
	s, c, info, done := holding(t, "done", "held")
	c.ok(ackOf(info.ID, codec.IndividualAck, done))
	c = s.comeBack(c, info)
	held := c.expect("held*")[0]
	c.post(suppress(info.ID, held))
	c.expectAlias(held, "held*")
}

func TestSuppressedRepeatComesAgainIfNothingWasAcknowledged(t *testing.T) {
	s, c, info, _ := holding(t, "held")
	for range 2 {
		c = s.comeBack(c, info)
		held := c.expect("held*")[0]
		c.ok(suppress(info.ID, held))
		c.expectAlias(held, "held*")
	}
}

func TestOneSessionsHabitSaysNothingOfAnother(t *testing.T) {
	s, c, info, _ := holding(t, "held")
	s.connect().send("other", "done")
	other := codec.ConsumerID{Connection: c.id, Session: 2, Value: 1}
	c.ok(&codec.ConsumerInfo{ID: other, Destination: queue("other"), Prefetch: 1})
	c.ok(ackOf(other, codec.StandardAck, c.expect("done")...))
	c = s.comeBack(c, info)
	held := c.expect("held*")[0]
	c.post(suppress(info.ID, held))
	c.expectAlias(held, "held*")
}

func TestSuppressedRepeatComesAgainIfAClosedConsumerHadIt(t *testing.T) {
	s, c, info, first := holding(t, "first", "unseen")
	c.ok(ackOf(info.ID, codec.StandardAck, first))
	c = s.comeBack(c, info)
	c.ok(&codec.RemoveInfo{ID: &info.ID, LastDelivered: c.expect("unseen*")[0].BrokerSequence})
	consumer := c.consume("q", 1)
	unseen := c.expect("unseen*")[0]
	c.post(suppress(consumer, unseen))
	c.expectAlias(unseen, "unseen*")
}
