package broker_test

import (
	"testing"

	"github.com/ferrymq/ferry/broker"
)

// underBothRules also runs a test under version 1 of the rules, where only the leader remembers suspicions.
func underBothRules(t *testing.T, maxDeliveries int, test func(*testing.T, *node)) {
	for name, rules := range map[string]uint64{"rules 1": 1, "newest rules": 0} {
		t.Run(name, func(t *testing.T) {
			n := start(t, withPolicy("q.>", broker.Policy{MaxDeliveries: maxDeliveries}))
			n.Log.ActAsRules(rules)
			test(t, n)
		})
	}
}

// crashWith takes exactly these messages, and loses its connection.
func crashWith(t *testing.T, n *node, bodies string) []broker.Delivery {
	t.Helper()
	c := connect(t, n)
	defer c.hangUp()
	return c.expectOnly(c.consume("q", 10), bodies)
}

func TestOnlyWhatIsHeldAloneIsBlamed(t *testing.T) {
	underBothRules(t, 2, func(t *testing.T, n *node) {
		connect(t, n).send("q", "poison a b")
		crashWith(t, n, "poison a b")
		if d := crashWith(t, n, "poison")[0]; d.Deliveries != 1 || !d.Excused {
			t.Errorf("a suspect came as %+v", d)
		}
		crashWith(t, n, "poison")
		c := connect(t, n)
		c.send("q", "c d")
		consumer := c.consume("q", 10)
		for _, suspect := range []string{"a", "b"} {
			d := c.expectOnly(consumer, suspect)[0]
			if ack(t, d); d.Deliveries != 1 {
				t.Errorf("%s came after %d deliveries, want the flag and no more", suspect, d.Deliveries)
			}
		}
		c.expectOnly(consumer, "c d")
		holds(t, n, "ActiveMQ.DLQ", "poison")
	})
}

func TestSuspectsStayOnTrialUnderTheNextLeader(t *testing.T) {
	n := start(t, withPolicy("q", broker.Policy{MaxDeliveries: 1}))
	connect(t, n).send("q", "poison a")
	crashWith(t, n, "poison a")
	n.Restart()
	crashWith(t, n, "poison")
	holds(t, n, "q", "a")
	holds(t, n, "ActiveMQ.DLQ", "poison")
}

func TestAConnectionTriesOneSuspectAtATime(t *testing.T) {
	underBothRules(t, 1, func(t *testing.T, n *node) {
		c := connect(t, n)
		c.send("q.1", "a")
		c.send("q.2", "poison")
		c.expectOnly(c.consume("q.1", 1), "a")
		c.expectOnly(c.consume("q.2", 1), "poison")
		c.hangUp()

		c = connect(t, n)
		a := c.expectOnly(c.consume("q.1", 1), "a")[0]
		second := c.consume("q.2", 1)
		c.expectOnly(second, "")
		ack(t, a)
		c.expectOnly(second, "poison")
		c.hangUp()
		holds(t, n, "ActiveMQ.DLQ", "poison")
	})
}

func TestATrialLastsUntilItsTransactionCommits(t *testing.T) {
	n := start(t, withPolicy("q", broker.Policy{MaxDeliveries: 1}))
	connect(t, n).send("q", "a b")
	crashWith(t, n, "a b")
	c := connect(t, n)
	consumer := c.consume("q", 10)
	tx, err := c.Begin()
	must(t, err)
	must(t, consumer.Ack(broker.One(c.expectOnly(consumer, "a")[0].Tag), tx))
	c.expectOnly(consumer, "")
	must(t, tx.Commit())
	c.expectOnly(consumer, "b")
}

func TestAConsumerThatWaitsForAWholeBatchGetsItInTheEnd(t *testing.T) {
	t.Parallel()
	n := start(t, withPolicy("q", broker.Policy{MaxDeliveries: 1}))
	connect(t, n).send("q", "a b c")
	crashWith(t, n, "a b c")
	c := connect(t, n)
	c.consume("q", 10)
	c.expect("a b c")
	c.hangUp()
	holds(t, n, "ActiveMQ.DLQ", "")
}

func TestWithNoLimitSuspectsComeTogether(t *testing.T) {
	n := start(t)
	connect(t, n).send("q", "a b")
	for range 3 {
		crashWith(t, n, "a b")
	}
	c := connect(t, n)
	c.expectOnly(c.consume("q", 10, broker.Subscription{LimitsDeliveries: true}), "a")
}

func TestABranchOfTwoConnectionsCannotCommitInPart(t *testing.T) {
	for name, lose := range map[string]func(*node, *client){
		"its first connection": func(_ *node, first *client) { first.hangUp() },
		"its leader":           func(n *node, _ *client) { n.Restart() },
	} {
		t.Run(name, func(t *testing.T) {
			n := start(t)
			work := func(c *client, body string) *broker.Tx {
				tx, err := c.BeginBranch("1:ab:")
				must(t, err)
				must(t, c.Send(compose("q", body), broker.SendOptions{Tx: tx}))
				c.sync()
				return tx
			}
			first := connect(t, n)
			work(first, "first")
			work(connect(t, n), "second")
			lose(n, first)
			c := connect(t, n)
			_, err := work(c, "first").Prepare()
			wantCode(t, err, broker.RolledBack, "several connections")
			holds(t, n, "q", "")
			if c.sync(); len(c.Notes("xa/joined")) > 0 {
				t.Error("the branch is over, and its note is still there")
			}
		})
	}
}
