package openwire

import (
	"encoding/binary"
	"log/slog"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

func xa(number uint32) codec.TransactionID {
	return codec.TransactionID{Kind: codec.TypeXATransactionID, FormatID: 1, Global: binary.BigEndian.AppendUint32(nil, number), Qualifier: []byte{}}
}

// opened returns a consumer as a failover client restores it.
func (c *client) opened(from string) *codec.ConsumerInfo {
	info := &codec.ConsumerInfo{ID: codec.ConsumerID{Connection: c.id, Session: 1, Value: 1}, Destination: queue(from), Prefetch: 10}
	c.ok(info)
	info.ResponseRequired = false
	return info
}

// sendIn begins a transaction and sends in it.
func (c *client) sendIn(tx codec.TransactionID, session int64, to string, bodies ...string) (commands []codec.Command) {
	commands = append(commands, step(tx, codec.Begin))
	for _, body := range bodies {
		m := c.message(to, body)
		m.Transaction, m.Producer.Session = tx, session
		commands = append(commands, m)
	}
	for _, command := range commands {
		c.post(command)
	}
	return commands
}

func ackIn(tx codec.TransactionID, consumer codec.ConsumerID, ids ...codec.MessageID) *codec.MessageAck {
	ack := ackOf(consumer, codec.StandardAck, ids...)
	ack.Transaction = tx
	return ack
}

func TestLocalTransactionThatLostItsAcksRollsBack(t *testing.T) {
	for name, output := range map[string][]string{"with output": {"invoice"}, "without": nil} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			c := s.connect()
			c.send("in", "order")
			info := c.opened("in")
			ids := c.expect("order")
			// The commands of a transaction that only sends must not fill the gap, and must commit.
			other := c.sendIn(local(1), 2, "other", "a", "b", "c")
			torn := c.sendIn(local(2), 1, "out", output...)
			c.ok(ackIn(local(2), info.ID, ids...))
			info.Prefetch = 0
			c = s.failOver(c, append(append([]codec.Command{info}, torn...), other...))
			c.refused(step(local(2), codec.CommitOnePhase), "TransactionRolledBackException", "failover")
			c.ok(step(local(1), codec.CommitOnePhase))
			s.expectQueue("out")
			s.expectQueue("in", "order*")
			s.expectQueue("other", "a", "b", "c")
		})
	}
}

func TestBranchWhoseConsumerHasClosedRollsBackToo(t *testing.T) {
	s := start(t)
	c := s.connect()
	xid, replay := branch(c)
	c = s.failOver(c, replay[1:])
	c.refused(step(xid, codec.CommitOnePhase), "XAException", "xaErrorCode:100")
	s.expectQueue("out")
}

func TestGivingUpAfterAFailoverIsNoDeadLetter(t *testing.T) {
	s, c, consumer, old, _ := afterFailover(t)
	c.post(ackOf(consumer, codec.PoisonAck, old[0]))
	c.expect("a*")
	s.expectQueue("ActiveMQ.DLQ")
}

func TestFirstTransactionAfterAFailoverIsExcusedOnce(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.send("q", "a", "b", "c")
	info := c.opened("q")
	c.expect("a", "b", "c")
	c = s.failOver(c, []codec.Command{info})
	c.post(ackOf(info.ID, codec.PoisonAck, c.expect("a*", "b*", "c*")...))
	c.ok(ackOf(info.ID, codec.PoisonAck, c.expect("a*", "b*", "c*")[0]))
	s.expectQueue("ActiveMQ.DLQ", "a?")
}

// The Java client fails the commit of such a branch by itself, and goes on as if it still held the message.
func TestNextBranchDoesNotTakeASwallowedMessage(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.send("q", "a")
	info := c.opened("q")
	old := c.expect("a")
	c = s.failOver(c, append([]codec.Command{info}, c.sendIn(xa(1), 1, "out")...))
	again := c.expect("a*")
	c.post(&codec.MessageAck{Consumer: info.ID, Kind: codec.DeliveredAck, Last: again[0], Count: 1})
	c.post(ackIn(xa(1), info.ID, old...))
	c.ok(step(xa(1), codec.End))

	commit := func(xid codec.TransactionID) *codec.TransactionInfo {
		c.post(step(xid, codec.Begin))
		c.post(ackIn(xid, info.ID, old...))
		c.ok(step(xid, codec.End))
		return step(xid, codec.CommitOnePhase)
	}
	c.send("q", "b")
	old = append(old, c.expect("b")...)
	c.refused(commit(xa(2)), "XAException", "xaErrorCode:100")
	c.post(ackOf(info.ID, codec.RedeliveredAck, old...))
	c.ok(commit(xa(3)))
	c.refused(step(xa(1), codec.CommitOnePhase), "XAException", "xaErrorCode:100")
	c.logOut()
	s.expectQueue("q")
}

func TestClientThatKeepsFailingOnOneMessageIsMadeToReconnect(t *testing.T) {
	s, c, consumer, old, again := afterFailover(t)
	c.post(ackOf(consumer, codec.StandardAck, again[0]))
	for number := range int64(2) {
		c.post(step(local(number), codec.Begin))
		c.post(ackIn(local(number), consumer, old[0]))
		if number == 0 {
			c.refused(step(local(number), codec.CommitOnePhase), "TransactionRolledBackException", "no longer holds")
		}
	}
	c.post(step(local(1), codec.CommitOnePhase))
	c.expectEnd()
	if !strings.Contains(s.logged(), "from before a failover") {
		t.Errorf("the log says only %q", s.logged())
	}
}

func TestForgetEndsOnlyABranchThatIsNotPrepared(t *testing.T) {
	s := start(t)
	c := s.connect()
	c.sendIn(xa(1), 1, "q", "forgotten")
	c.ok(step(xa(1), codec.Forget))
	c.refused(step(xa(1), codec.CommitOnePhase), "XAException", "xaErrorCode:-4")
	c.sendIn(xa(2), 1, "q", "prepared")
	c.prepare(xa(2))
	c.refused(step(xa(2), codec.Forget), "XAException", "must be committed or rolled back")
	c.ok(step(xa(2), codec.CommitTwoPhase))
	s.expectQueue("q", "prepared")
}

func TestTransactionBeyondTheLimitNamesIt(t *testing.T) {
	c := start(t, func(config *broker.Config) { config.Limits.MaxTransactions = 1 }).connect()
	c.sendIn(local(1), 1, "q", "a")
	c.sendIn(local(2), 2, "q", "b")
	c.refused(step(local(2), codec.CommitOnePhase), "TransactionRolledBackException", "limit of 1 open transactions")
	c.post(step(xa(1), codec.Begin))
	c.refused(step(xa(1), codec.End), "XAException", "limit of 1 open transactions")
}

func TestScansReachMoreBranchesThanOneAnswerHolds(t *testing.T) {
	const branches = maxRecovered + 100
	s := start(t)
	session := s.node.Broker.Internal("")
	for i := range uint32(branches) {
		tx, err := session.BeginBranch(new(xa(i)).Branch())
		check(t, err)
		tx.SetNote("test", "key", "value")
		_, err = tx.Prepare()
		check(t, err)
	}
	c := &connection{login: &login{session: session}, conn: &serve.Conn{Logger: slog.New(slog.NewTextHandler(s, nil))}}
	seen := map[string]bool{}
	for range 2 {
		listed := c.preparedBranches()
		_, err := usual.Format.Append(nil, &codec.DataArrayResponse{Data: listed})
		check(t, err)
		for _, id := range listed {
			seen[id.(*codec.TransactionID).Branch()] = true
		}
	}
	if len(seen) != branches || !strings.Contains(s.logged(), "more XA branches are prepared") {
		t.Errorf("two scans list %d of %d branches, and the log says %q", len(seen), branches, s.logged())
	}
}

func TestDeletingATemporaryQueueClosesItsConsumer(t *testing.T) {
	c := start(t).connect()
	temporary := message.Destination{Kind: message.TempQueue, Name: c.id + ":1"}
	c.ok(&codec.DestinationInfo{Destination: temporary})
	c.ok(&codec.ConsumerInfo{ID: codec.ConsumerID{Connection: c.id, Value: 1}, Destination: temporary, Prefetch: 1})
	c.ok(&codec.DestinationInfo{Destination: temporary, Operation: codec.RemoveDestination})
	c.logOut()
}
