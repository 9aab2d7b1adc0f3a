package broker_test

import (
	"fmt"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/report"
)

const largeTransaction = 120_000

func beginLarge(c *client) *broker.Tx {
	tx, err := c.Begin()
	must(c.t, err)
	for range largeTransaction - 1 {
		must(c.t, c.Send(compose("q", "early"), broker.SendOptions{Tx: tx}))
	}
	must(c.t, c.Send(compose("q", "urgent", priority(9)), broker.SendOptions{Tx: tx}))
	return tx
}

func depthOf(t testing.TB, n *node) int64 {
	list, err := n.Broker.Admin(nil).Destinations("q")
	must(t, err)
	return list[0].Messages
}

func TestALargeTransactionCommitsInTurnsAndAppearsAtOnce(t *testing.T) {
	n := start(t)
	c := connect(t, n)
	c.consume("q", 1)
	tx := beginLarge(c)
	c.sync()
	_, before := n.Broker.Position()
	must(t, tx.Commit())
	c.expect("urgent")
	if _, after := n.Broker.Position(); after-before < 10 || depthOf(t, n) != largeTransaction {
		t.Errorf("%d entries stored %d messages", after-before, depthOf(t, n))
	}
}

func TestTheNextLeaderCompletesALargeCommit(t *testing.T) {
	n := start(t)
	c, committed := connect(t, n), make(chan error)
	tx := beginLarge(c)
	c.sync()
	go func() { committed <- tx.Commit() }()
	eventually(t, "a part is stored", func() bool { return depthOf(t, n) > 0 })
	n.Restart()
	_ = within(t, committed) // It may have ended just before the term.
	if depth := depthOf(t, n); depth != largeTransaction {
		t.Errorf("%d messages are stored", depth)
	}
}

func TestPreparedBranchesAreCountedAndFoundByQueue(t *testing.T) {
	n := start(t)
	c := connect(t, n)
	c.send("q", "a b c")
	consumer := c.consume("q", 3)
	for i, d := range c.expect("a b c") {
		tx, err := c.BeginBranch(fmt.Sprint("1:aa:", i))
		must(t, err)
		must(t, consumer.Ack(broker.One(d.Tag), tx))
		_, err = tx.Prepare()
		must(t, err)
	}
	for i, end := range []func(*broker.Tx){(*broker.Tx).Rollback, func(tx *broker.Tx) { must(t, tx.Commit()) }} {
		tx, err := c.Branch(fmt.Sprint("1:aa:", i))
		must(t, err)
		end(tx)
	}
	c.sync()
	for range 2 {
		why, err := n.Broker.Admin(nil).Why("q")
		must(t, err)
		named := 0
		for _, reason := range why.Reasons {
			if reason.Text == "The prepared XA branch 1:aa:2 holds 1 message." {
				named++
			} else if reason.Cause == report.InTransaction {
				t.Error(reason.Text)
			}
		}
		if branches := n.Broker.Totals().Branches; branches != 1 || named != 1 {
			t.Errorf("%d branches are counted, and why says %v", branches, why.Reasons)
		}
		n.Restart()
	}
}
