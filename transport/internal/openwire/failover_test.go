package openwire

import (
	"testing"

	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

func TestResendIsStoredOnceAcrossLeaders(t *testing.T) {
	s := start(t)
	c := s.connect()
	m := c.message("q", "once")
	c.ok(m)
	s.node.Restart()
	c = s.reconnect(c)
	c.ok(m)
	c.send("q", "next")
	s.expectQueue("q", "once", "next")
}

func TestReconnectionEvictsTheStaleSocket(t *testing.T) {
	s := start(t)
	stale := s.connect()
	stale.send("q", "a")
	stale.consume("q", 1)
	stale.expect("a")
	c := s.reconnect(stale)
	stale.expectEnd()
	c.consume("q", 1)
	c.expect("a*")
}

// afterFailover returns a client that got a, b and c before a failover, and gets them again with x in between.
func afterFailover(t *testing.T) (s *server, c *client, consumer codec.ConsumerID, old, again []codec.MessageID) {
	s = start(t)
	c = s.connect()
	send := func(body string, priority uint8) {
		m := c.message("q", body)
		m.Priority = priority
		c.ok(m)
	}
	send("a", 9)
	send("b", 1)
	send("c", 1)
	c.consume("q", 10)
	old = c.expect("a", "b", "c")
	s.node.Restart()
	c = s.reconnect(c)
	send("x", 5)
	consumer = c.consume("q", 10)
	return s, c, consumer, old, c.expect("a*", "x", "b*", "c*")
}

func TestStaleAckTakesNothingUnseen(t *testing.T) {
	s, c, consumer, old, _ := afterFailover(t)
	c.post(ackOf(consumer, codec.StandardAck, old...))
	c.logOut()
	s.expectQueue("q", "x?", "b*")
}

func TestStaleAckInATransaction(t *testing.T) {
	s, c, consumer, old, again := afterFailover(t)
	commit := func(number int64) *codec.TransactionInfo {
		ack := ackOf(consumer, codec.StandardAck, old...)
		ack.Transaction = local(number)
		c.post(step(local(number), codec.Begin))
		c.post(ack)
		return step(local(number), codec.CommitOnePhase)
	}
	c.refused(commit(1), "TransactionRolledBackException", "failover")
	for _, i := range []int{0, 2, 3} { // how the Java client says that it has had these before
		c.post(&codec.MessageAck{Consumer: consumer, Kind: codec.DeliveredAck, Last: again[i], Count: 1})
	}
	c.ok(commit(2))
	c.logOut()
	s.expectQueue("q", "x?")
}

// branch moves a message from one queue to another, and returns the commands that a failover client would replay.
func branch(c *client) (xid codec.TransactionID, replay []codec.Command) {
	xid = codec.TransactionID{Kind: codec.TypeXATransactionID, FormatID: 1, Global: []byte{1}, Qualifier: []byte{}}
	c.send("in", "order")
	info := &codec.ConsumerInfo{ID: codec.ConsumerID{Connection: c.id, Value: 1}, Destination: queue("in"), Prefetch: 1}
	c.ok(info)
	begin, invoice, end := step(xid, codec.Begin), c.message("out", "invoice"), step(xid, codec.End)
	ack := ackOf(info.ID, codec.StandardAck, c.expect("order")...)
	invoice.Transaction, ack.Transaction = xid, xid
	for _, command := range []codec.Command{begin, invoice, ack} {
		c.post(command)
	}
	c.ok(end)
	info.Prefetch, info.ResponseRequired, end.ResponseRequired = 0, false, false
	return xid, []codec.Command{info, begin, invoice, end}
}

func (s *server) failOver(c *client, replay []codec.Command) *client {
	s.node.Restart()
	c = s.reconnect(c)
	for _, command := range replay {
		c.post(command)
	}
	return c
}

func (c *client) prepare(xid codec.TransactionID) {
	c.t.Helper()
	if vote, ok := c.request(step(xid, codec.Prepare)).(*codec.IntegerResponse); !ok || vote.Result != voteOK {
		c.t.Fatalf("got the vote %+v", vote)
	}
}

func TestReplayedBranchCommitsOnce(t *testing.T) {
	for _, committedBefore := range []bool{false, true} {
		s := start(t)
		c := s.connect()
		xid, replay := branch(c)
		if c.prepare(xid); committedBefore {
			c.ok(step(xid, codec.CommitTwoPhase))
		}
		c = s.failOver(c, replay)
		c.request(step(xid, codec.Prepare)) // the client has had its answer, and ignores this one
		c.ok(step(xid, codec.CommitTwoPhase))
		if len(c.backlog) > 0 {
			t.Errorf("the replay brought %+v", c.backlog[0])
		}
		s.expectQueue("out", "invoice")
		s.expectQueue("in")
	}
}

func TestBranchThatLostItsAcksRollsBack(t *testing.T) {
	s := start(t)
	c := s.connect()
	xid, replay := branch(c)
	c = s.failOver(c, replay)
	c.refused(step(xid, codec.Prepare), "XAException", "xaErrorCode:100")
	s.expectQueue("out")
	s.expectQueue("in", "order*")
}

func TestRecover(t *testing.T) {
	s := start(t)
	c := s.connect()
	xid, _ := branch(c)
	c.refused(step(xid, codec.CommitTwoPhase), "XAException", "xaErrorCode:-6")
	c.prepare(xid)
	s.node.Restart()
	c = s.connect()
	listed := c.request(step(codec.TransactionID{}, codec.Recover)).(*codec.DataArrayResponse).Data
	if len(listed) != 1 || listed[0].(*codec.TransactionID).Branch() != xid.Branch() {
		t.Fatalf("got %+v", listed)
	}
	c.ok(step(xid, codec.CommitTwoPhase))
	c.refused(step(xid, codec.CommitTwoPhase), "XAException", "xaErrorCode:-4")
	s.expectQueue("out", "invoice")
}
