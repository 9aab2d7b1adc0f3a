package broker_test

import (
	"slices"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
)

// forward takes the next message from "in" and sends its result to "out", inside a transaction.
func forward(c *client, tx *broker.Tx) {
	c.t.Helper()
	consumer := c.consume("in", 1)
	d := c.expect("job")[0]
	must(c.t, consumer.Ack(broker.One(d.Tag), tx))
	must(c.t, c.Send(compose("out", "result", sentBy("p", 1)), broker.SendOptions{Tx: tx}))
	c.sync()
}

func TestOpenTransactionIsUndoneByANewLeaderAndItsReplayIsStored(t *testing.T) {
	n := start(t)
	connect(t, n).send("in", "job")
	for _, commit := range []bool{false, true} {
		c := connect(t, n)
		tx, err := c.Begin()
		must(t, err)
		forward(c, tx)
		tx.SetNote("space", "key", "value")
		holds(t, n, "out", "")
		if commit {
			must(t, tx.Commit())
			c.sync()
		}
		n.Restart()
	}
	holds(t, n, "in", "")
	holds(t, n, "out", "result")
	if got := connect(t, n).Notes("space"); got["key"] != "value" {
		t.Errorf("the notes are %v", got)
	}
}

func TestPreparedBranchIsDecidedOnANewLeader(t *testing.T) {
	for _, commit := range []bool{true, false} {
		n := start(t)
		c := connect(t, n)
		c.send("in", "job")
		tx, err := c.BeginBranch("1:aa:bb")
		must(t, err)
		forward(c, tx)
		if readOnly, err := tx.Prepare(); readOnly || err != nil {
			t.Fatalf("Prepare gave %v, %v", readOnly, err)
		}
		c.hangUp()
		n.Restart()
		holds(t, n, "in,out", "")
		c = connect(t, n)
		if got := c.PreparedBranches(); !slices.Equal(got, []string{"1:aa:bb"}) {
			t.Fatalf("the prepared branches are %v", got)
		}
		tx, err = c.Branch("1:aa:bb")
		must(t, err)
		if commit {
			must(t, tx.Commit())
		} else {
			tx.Rollback()
		}
		c.sync()
		holds(t, n, "in,out", map[bool]string{true: "result", false: "job"}[commit])
	}
}

func TestRollbackLeavesTheMessageWithItsConsumer(t *testing.T) {
	n := start(t)
	c := connect(t, n)
	c.send("q", "a b")
	consumer := c.consume("q", 1)
	tx, err := c.Begin()
	must(t, err)
	a := c.expect("a")[0]
	must(t, consumer.Ack(broker.One(a.Tag), tx))
	c.expect("b")
	tx.Rollback()
	holds(t, n, "q", "")
	ack(t, a)
	c.hangUp()
	holds(t, n, "q", "b")
}

func TestFailedStepFailsTheCommit(t *testing.T) {
	n := start(t, func(c *broker.Config) { c.Limits.MaxTransactionSteps = 2 })
	c := connect(t, n)
	for cause, spoil := range map[string]func(*broker.Tx){
		"limit of 2":      func(tx *broker.Tx) { _ = c.Send(compose("q", "c"), broker.SendOptions{Tx: tx}) },
		"planned failure": func(tx *broker.Tx) { tx.Fail(errTest) },
	} {
		tx, err := c.Begin()
		must(t, err)
		must(t, c.Send(compose("q", "a"), broker.SendOptions{Tx: tx}))
		must(t, c.Send(compose("q", "b"), broker.SendOptions{Tx: tx}))
		spoil(tx)
		wantCode(t, tx.Commit(), broker.RolledBack, cause)
	}
	c.sync()
	holds(t, n, "q", "")
}

func prepare(c *client, work func(*broker.Tx)) {
	c.t.Helper()
	tx, err := c.BeginBranch("1:aa:bb")
	must(c.t, err)
	work(tx)
	_, err = tx.Prepare()
	must(c.t, err)
	c.sync()
}

func TestPreparedSendsKeepTheirQueueAndTheirRoomUnderANewLeader(t *testing.T) {
	n := start(t, withPolicy("q", broker.Policy{MaxMessages: 1, WhenFull: broker.WhenFullRefuse}))
	c := connect(t, n)
	prepare(c, func(tx *broker.Tx) {
		must(t, c.Send(compose("q", "promised"), broker.SendOptions{Tx: tx}))
		must(t, c.Send(compose("later", "due", property(message.ScheduledDelay, "1")), broker.SendOptions{Tx: tx}))
		wantCode(t, c.DeleteDestination(message.ParseDestination("q")), broker.InUse, "transaction")
	})
	n.Restart()
	c, admin := connect(t, n), n.Broker.Admin(nil)
	wantCode(t, c.Send(compose("q", "extra"), broker.SendOptions{}), broker.LimitReached, "limit of 1 messages")
	wantCode(t, admin.Remove(t.Context(), "q"), broker.InUse, "transaction")
	wantCode(t, admin.Remove(t.Context(), "later"), broker.InUse, "transaction")
	must(t, admin.Settle(t.Context(), "1:aa:bb", true))
	holds(t, n, "q", "promised")
	c.consume("later", 1)
	c.expect("due")
	must(t, admin.Remove(t.Context(), "q"))
}

func TestPreparedDeadLetterStaysAvailableIfItsQueueIsDeleted(t *testing.T) {
	n := start(t)
	c, admin := connect(t, n), n.Broker.Admin(nil)
	c.send("q", "poison")
	consumer := c.consume("q", 1)
	prepare(c, func(tx *broker.Tx) {
		must(t, consumer.Return(broker.One(c.expect("poison")[0].Tag), broker.Rejected, "", tx))
	})
	must(t, admin.Remove(t.Context(), "ActiveMQ.DLQ"))
	must(t, admin.Settle(t.Context(), "1:aa:bb", true))
	c.expectOnly(consumer, "poison")
}

func TestRetainedMessageOfATransactionIsNotClearedWithTheExpiredOneBeforeIt(t *testing.T) {
	n := start(t)
	c := connect(t, n)
	must(t, c.Send(compose("/topic/t", "stale", expiresAt(1)), broker.SendOptions{Retain: true}))
	tx, err := c.Begin()
	must(t, err)
	must(t, c.Send(compose("/topic/t", "fresh"), broker.SendOptions{Retain: true, Tx: tx}))
	c.sync()
	must(t, tx.Commit())
	consumer := c.consume("/topic/t", 1)
	must(t, consumer.DeliverRetained("t"))
	c.expectOnly(consumer, "fresh")
}
