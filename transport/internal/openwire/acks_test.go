package openwire

import (
	"strconv"
	"testing"

	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

func TestKindsOfAck(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.send("q", "a", "b", "c", "d", "e", "f")
	consumer := c.consume("q", 3)
	ids := c.expect("a", "b", "c")
	c.post(ackOf(consumer, codec.DeliveredAck, ids...))
	ids = append(ids, c.expect("d", "e", "f")...)
	c.post(ackOf(consumer, codec.IndividualAck, ids[1]))
	c.post(ackOf(consumer, codec.StandardAck, ids[0], ids[2]))
	c.post(ackOf(consumer, codec.PoisonAck, ids[3]))
	c.ok(&codec.RemoveInfo{ID: &consumer, LastDelivered: ids[4].BrokerSequence})
	s.expectQueue("q", "e*", "f")
	s.expectQueue("ActiveMQ.DLQ", "d?")
}

func TestRangeNeverTakesMoreThanTheClientCounted(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.send("q", "a", "unseen", "c")
	consumer := c.consume("q", 10)
	ids := c.expect("a", "unseen", "c")
	c.post(ackOf(consumer, codec.StandardAck, ids[0], ids[2]))
	c.logOut()
	s.expectQueue("q", "unseen?")
}

func TestAcksStillMatchAfterRollbacksAndPruning(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.send("q", "kept")
	consumer := c.consume("q", 10)
	kept := c.expect("kept")
	for i := range int64(3 * minPrune) {
		c.send("q", "m")
		ids := c.expect("m")
		for number, end := range []uint8{codec.Rollback, codec.CommitOnePhase} {
			tx, ack := local(2*i+int64(number)), ackOf(consumer, codec.StandardAck, ids...)
			ack.Transaction = tx
			c.post(step(tx, codec.Begin))
			c.post(ack)
			c.ok(step(tx, end))
		}
	}
	c.post(ackOf(consumer, codec.StandardAck, kept...))
	c.logOut()
	s.expectQueue("q")
}

func TestPulls(t *testing.T) {
	s := start(t)
	c, sender := s.connect(), s.connect()
	consumer := c.consume("q", 0)
	for _, timeout := range []int64{-1, 5} {
		c.post(&codec.MessagePull{Consumer: consumer, Timeout: timeout})
		c.expectNone()
	}
	sender.send("q", "a", "b")
	s.expectQueue("q", "a", "b") // the credit of those pulls is gone
	c.post(&codec.MessagePull{Consumer: consumer, Timeout: -1})
	c.expect("a")
	c.post(&codec.ConsumerControl{Consumer: consumer, Prefetch: 5})
	c.expect("b")
}

// A message and the end of the wait race, and each pull must get exactly one answer.
func TestEachPullIsAnsweredOnce(t *testing.T) {
	s := start(t)
	c, sender := s.connect(), s.connect()
	consumer := c.consume("q", 0)
	for i := range 100 {
		sender.post(sender.message("q", strconv.Itoa(i)))
		for answered := false; !answered; {
			c.post(&codec.MessagePull{Consumer: consumer, Timeout: int64(i%2*2 - 1)})
			m, _ := next[*codec.MessageDispatch](c).Message.(*codec.Message)
			if answered = m != nil; answered && string(m.Content) != strconv.Itoa(i) {
				t.Fatalf("got %q, want %d", m.Content, i)
			}
		}
	}
	if c.logOut(); len(c.backlog) > 0 {
		t.Errorf("%d answers too many", len(c.backlog))
	}
}
