package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
)

func TestTheReasonsOfDeadLettersAreReadFromTheJournal(t *testing.T) {
	const letters = 20
	n := start(t)
	c := connect(t, n)
	reasonOf := func(i int) string { return fmt.Sprint(i, strings.Repeat("x", 900)) }
	bodies := strings.Repeat("bad ", letters)
	c.send("q", bodies)
	consumer := c.consume("q", letters)
	for i, d := range c.expect(bodies) {
		must(t, consumer.Return(broker.One(d.Tag), broker.Rejected, reasonOf(i), nil))
	}
	c.sync()
	n.Restart()

	checkpoint := n.Broker.Checkpoint()
	defer checkpoint.Release()
	defer checkpoint.Unpin()
	for ref := range checkpoint.Queues()[1].From(0) {
		if death, _ := ref.Death(); death.Reason != "" {
			t.Fatal("a reason is kept in memory")
		}
	}
	for i, d := range holds(t, n, "ActiveMQ.DLQ", bodies) {
		if got := propertyOf(d, message.FailureCause); got != reasonOf(i) {
			t.Fatalf("dead letter %d has the reason %.20q", i, got)
		}
	}
	c = connect(t, n)
	c.expectOnly(c.consume("ActiveMQ.DLQ", letters, wanting("%s = '%s'", message.FailureCause, reasonOf(7))), "bad")
}
