package broker_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker"
)

func wanting(format string, args ...any) broker.Subscription {
	return broker.Subscription{Selector: fmt.Sprintf(format, args...)}
}

func TestRepliesAreReadAFewTimesHoweverManyConsumersSelectThem(t *testing.T) {
	const requests = 1000
	for _, order := range []string{"consumers first", "replies first", "replies in a transaction", "each comes back once"} {
		n := start(t)
		c := connect(t, n)
		reply := func() {
			var options broker.SendOptions
			if order == "replies in a transaction" {
				options.Tx, _ = c.Begin()
			}
			for i := range requests {
				must(t, c.Send(compose("q", fmt.Sprint(i), property("id", fmt.Sprint(i))), options))
			}
			if options.Tx != nil {
				must(t, options.Tx.Commit())
			}
			c.sync()
		}
		if order == "replies first" {
			reply()
		}
		wanted := map[*broker.Consumer]string{}
		for i := range requests {
			wanted[c.consume("q", 1, wanting("id = '%d'", i))] = fmt.Sprint(i)
		}
		if order != "replies first" {
			reply()
		}
		for len(wanted) > 0 {
			switch d := within(t, c.deliveries); {
			case string(d.Message.Body) != wanted[d.Consumer]:
				t.Fatalf("%s: the consumer of %q got %q", order, wanted[d.Consumer], d.Message.Body)
			case order == "each comes back once" && d.Deliveries == 0:
				must(t, d.Consumer.Return(broker.One(d.Tag), broker.Failed, "", nil))
			default:
				delete(wanted, d.Consumer)
			}
		}
		if reads := n.Log.Reads.Load(); reads > 10*requests { // Up to seven each, by timing. Without the index it is hundreds.
			t.Errorf("%s: %d replies took %d reads", order, requests, reads)
		}
	}
}

func TestANewSelectorForEachRequestDoesNotReadTheBacklogAgain(t *testing.T) {
	const backlog, requests = 5000, 100
	n := start(t)
	c := connect(t, n)
	for i := range backlog {
		c.post("q", "old", property("id", fmt.Sprint(i)))
	}
	for i := backlog; i < backlog+requests; i++ {
		consumer := c.consume("q", 1, wanting("id = %d AND JMSPriority > 1", i))
		c.send("q", "reply", property("id", fmt.Sprint(i)))
		ack(t, c.expect("reply")[0])
		consumer.Close(broker.AllSeen)
	}
	if reads := n.Log.Reads.Load(); reads > 2*backlog+5*requests {
		t.Errorf("it took %d reads", reads)
	}
}

// Consumers come and go, and give messages back. Each time that one pulls, it must get the best messages that it wants.
func TestIndexedSelectorsKeepTheOrderOfDelivery(t *testing.T) {
	type waiting struct {
		body, colour string
		priority     uint8
	}
	type puller struct {
		*broker.Consumer
		colours []string
		granted uint64
	}
	var (
		random  = rand.New(rand.NewPCG(3, 4))
		c       = connect(t, start(t, func(c *broker.Config) { c.Limits.PageSize = 3 }))
		queue   []waiting
		pullers [30]*puller
	)
	colour := func() string { return fmt.Sprint("c", random.IntN(12)) }
	for step := range 1500 {
		if random.IntN(3) == 0 {
			var options broker.SendOptions
			if random.IntN(2) == 0 {
				options.Tx, _ = c.Begin()
			}
			for i := range random.IntN(7) {
				m := waiting{fmt.Sprint(step, "-", i), colour(), uint8(random.IntN(3))}
				must(t, c.Send(compose("q", m.body, property("colour", m.colour), priority(m.priority)), options))
				queue = append(queue, m)
			}
			if options.Tx != nil {
				must(t, options.Tx.Commit())
			}
			slices.SortStableFunc(queue, func(a, b waiting) int { return int(b.priority) - int(a.priority) })
		}
		slot := &pullers[random.IntN(len(pullers))]
		if *slot != nil && random.IntN(3) == 0 {
			(*slot).Close(broker.AllSeen)
			*slot = nil
		}
		if *slot == nil {
			colours := []string{colour(), colour(), colour()}[:1+random.IntN(3)]
			*slot = &puller{Consumer: c.consume("q", 0, wanting("colour IN ('%s')", strings.Join(colours, "','"))), colours: colours}
		}
		c.sync()
		p, want, most := *slot, []string{}, 1+random.IntN(3)
		for _, m := range queue {
			if len(want) < most && slices.Contains(p.colours, m.colour) {
				want = append(want, m.body)
			}
		}
		p.Grant(p.granted + uint64(most))
		p.granted += uint64(len(want))
		for _, d := range c.expectOnly(p.Consumer, strings.Join(want, " ")) {
			if random.IntN(2) == 0 {
				must(t, p.Return(broker.One(d.Tag), []broker.Outcome{broker.Released, broker.Failed}[random.IntN(2)], "", nil))
				continue
			}
			ack(t, d)
			queue = slices.DeleteFunc(queue, func(m waiting) bool { return m.body == string(d.Message.Body) })
		}
	}
}
