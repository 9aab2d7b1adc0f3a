package broker_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
)

func TestReturnedMessageTakesItsOldPlace(t *testing.T) {
	n := start(t)
	c := connect(t, n)
	c.send("q", "a b c")
	c.send("q", "low", priority(0))
	first := c.consume("q", 2)
	c.expectOnly(first, "a b")
	c.send("q", "urgent", priority(9))
	first.Close(1)
	for i, d := range holds(t, n, "q", "urgent a b c low") {
		if want := map[int]int{1: 1}[i]; d.Deliveries != want {
			t.Errorf("%s was delivered %d times before, want %d", d.Message.Body, d.Deliveries, want)
		}
	}
}

func TestNewLeaderFlagsOnlyWhatWasNearAConsumer(t *testing.T) {
	const prefetch = 10
	n := start(t, withPolicy(">", broker.Policy{MaxDeliveries: 2}))
	c := connect(t, n)
	for i := range 100 {
		c.post("q", strconv.Itoa(i))
	}
	c.sync()
	c.available(c.consume("q", prefetch))
	for range 3 { // marks alone never add up to a dead letter
		n.Restart()
		c = connect(t, n)
		c.available(c.consume("q", prefetch))
	}
	n.Restart()
	c = connect(t, n)
	got := c.available(c.consume("q", 1000))
	if len(got) != 100 {
		t.Fatalf("%d messages are left", len(got))
	}
	for i, d := range got {
		if i < prefetch && d.Deliveries != 1 || i >= 2*prefetch && d.Deliveries != 0 {
			t.Errorf("message %d counts %d earlier deliveries", i, d.Deliveries)
		}
	}
}

func TestSelectorFindsAMatchBehindABacklogInPriorityOrder(t *testing.T) {
	n := start(t, func(c *broker.Config) { c.Limits.PageSize = 7 })
	c := connect(t, n)
	c.send("q", "low", priority(1), property("want", "yes"))
	for range 3000 {
		c.post("q", "other")
	}
	c.send("q", "deep", property("want", "yes"))
	picky := c.consume("q", 10, broker.Subscription{Selector: "want = 'yes'"})
	c.expectOnly(picky, "deep low")
	c.send("q", "other")
	c.send("q", "new", property("want", "yes"))
	c.expectOnly(picky, "new")
	picky.Close(broker.AllSeen)
	c.expectOnly(c.consume("q", 10, broker.Subscription{Selector: "want = 'yes'"}), "deep new low")
}

func TestGroupWaitsForItsOwnerWhileOthersPass(t *testing.T) {
	n := start(t)
	owner, other := connect(t, n), connect(t, n)
	owned := owner.consume("q", 1)
	owner.send("q", "a1 a2 a3", group("a"))
	first := owner.expectOnly(owned, "a1")
	owner.send("q", "b1", group("b"))
	passing := other.consume("q", 10)
	other.expectOnly(passing, "b1")
	ack(t, first[0])
	owner.expectOnly(owned, "a2")
	owner.hangUp()
	if moved := other.expectOnly(passing, "a2 a3"); !first[0].FirstOfGroup || !moved[0].FirstOfGroup || moved[1].FirstOfGroup {
		t.Errorf("first of its group: a1 %v, a2 %v, a3 %v", first[0].FirstOfGroup, moved[0].FirstOfGroup, moved[1].FirstOfGroup)
	}
}

func TestExclusiveConsumerHandsOverInOrder(t *testing.T) {
	n := start(t)
	plain, active, standby := connect(t, n), connect(t, n), connect(t, n)
	exclusive := broker.Subscription{Exclusive: true}
	waiting, first, second := plain.consume("q", 9), active.consume("q", 2, exclusive), standby.consume("q", 9, exclusive)
	plain.send("q", "a b c")
	active.expectOnly(first, "a b")
	active.hangUp()
	standby.expectOnly(second, "a b c")
	plain.expectOnly(waiting, "")
	standby.hangUp()
	plain.expectOnly(waiting, "a b c")
}

func TestAgeingLetsAnOldLowPriorityThrough(t *testing.T) {
	n := start(t, withPolicy("aged", broker.Policy{Ageing: time.Millisecond}))
	c := connect(t, n)
	c.send("aged,strict", "old", priority(3))
	for start := time.Now(); time.Since(start) < 5*time.Millisecond; {
		c.send("other", "filler")
	}
	c.send("aged,strict", "young", priority(5))
	holds(t, n, "aged", "old young")
	holds(t, n, "strict", "young old")
}

func TestCreditIsExactAndDrainCancelsTheRest(t *testing.T) {
	n := start(t)
	c := connect(t, n)
	c.send("q", "stale", expiresAt(1))
	c.send("q", "a b c")
	consumer := c.consume("q", 0)
	consumer.Grant(2)
	c.expectOnly(consumer, "a b")
	consumer.Grant(100)
	c.expectOnly(consumer, "c")
	c.send("q", "d")
	c.expectOnly(consumer, "")
}

func TestAutoAckSettlesOnlyWhatWasWritten(t *testing.T) {
	n := start(t, func(c *broker.Config) { c.Limits.PageSize = 2 })
	c := connect(t, n)
	c.send("q", "a b c d")
	c.stall.Lock()
	c.consume("q", 10, broker.Subscription{AutoAck: true})
	c.expect("a b")
	c.Close([]byte("bye"))
	c.stall.Unlock()
	must(t, within(t, c.ended))
	n.Restart()
	holds(t, n, "q", "c d")
}

func TestSessionWindowSpansItsConsumers(t *testing.T) {
	n := start(t)
	c := connect(t, n, broker.Client{MaxUnsettled: 1})
	c.send("one", "a")
	c.send("two", "b")
	first := c.expectOnly(c.consume("one", 10), "a")
	second := c.consume("two", 10)
	c.expectOnly(second, "")
	ack(t, first[0])
	c.expectOnly(second, "b")
}

func TestLargeMessageIsWholeAfterARestartAndAMove(t *testing.T) {
	n := start(t)
	body := make([]byte, 3<<20+17)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	c := connect(t, n)
	c.post("q", string(body))
	c.sync()
	n.Restart()
	c = connect(t, n)
	for _, queue := range []string{"q", "ActiveMQ.DLQ"} {
		consumer := c.consume(queue, 1)
		d := within(t, c.deliveries)
		if !bytes.Equal(d.Message.Body, body) {
			t.Fatalf("the body changed in %s", queue)
		}
		must(t, consumer.Return(broker.One(d.Tag), broker.Rejected, "", nil))
	}
}

func TestBrowserSeesAnyDepthAndTakesNothing(t *testing.T) {
	n := start(t)
	c := connect(t, n)
	for i := range 2500 {
		c.post("q", strconv.Itoa(i), property("n", strconv.Itoa(i)))
	}
	c.post("q", "urgent", priority(9), property("n", "9999"))
	browser := c.consume("q", 2, broker.Subscription{Browse: true, Selector: "n > 2497"})
	for _, body := range []string{"urgent", "2498", "2499"} {
		ack(t, c.expect(body)[0])
	}
	if end := within(t, c.deliveries); end.Message != nil {
		t.Fatalf("got %+v instead of the end", end.Message)
	}
	browser.Close(broker.AllSeen)
	if got := c.available(c.consume("q", 5000)); len(got) != 2501 || got[0].Deliveries != 0 {
		t.Fatalf("%d messages are left", len(got))
	}
}

func TestWildcardConsumerFollowsNewQueues(t *testing.T) {
	n := start(t)
	c := connect(t, n)
	c.send("orders.old", "a")
	consumer := c.consume("orders.*", 10)
	c.send("orders.new", "b")
	c.send("orders.new.deeper", "no")
	if got := c.expectOnly(consumer, "a b"); got[1].Message.Destination != message.ParseDestination("orders.new") {
		t.Errorf("b came from %v", got[1].Message.Destination)
	}
	wantCode(t, c.Send(compose("orders.*", ""), broker.SendOptions{}), broker.BadDestination, "wildcards")
}

func TestManyReturnedMessagesTakeTheirOldPlaces(t *testing.T) {
	const count = 20_000
	var bodies strings.Builder
	for i := range count {
		fmt.Fprintln(&bodies, i)
	}
	for _, selector := range []string{"", "JMSPriority = 4"} {
		c, options := connect(t, start(t)), broker.Subscription{Selector: selector}
		one, two, heir := c.consume("q", count/2, options), c.consume("q", count/2, options), c.consume("q", 0, options)
		c.send("q", bodies.String())
		c.expect(bodies.String())
		one.Close(0)
		two.Close(0)
		heir.SetPrefetch(count)
		c.expectOnly(heir, bodies.String())
	}
}

func TestClientThatDrainsAndNeverReadsIsDisconnected(t *testing.T) {
	c := connect(t, start(t))
	c.send("q", "a")
	c.stall.Lock()
	consumer := c.consume("q", 1)
	c.expect("a")
	for range 100_000 {
		consumer.Drain(func() error { return nil })
	}
	c.stall.Unlock()
	wantCode(t, within(t, c.ended), broker.LimitReached, "unanswered")
}

func TestBusyQueueLeavesRoomForAWildcardConsumersOthers(t *testing.T) {
	c := connect(t, start(t))
	c.send("q.a,q.b,q.c", strings.Repeat("x ", 10))
	c.consume("q.*", 1)
	taken := map[string]int{}
	for i := range 30 {
		d := c.expect("x")[0]
		taken[d.Message.Destination.Name]++
		if ack(t, d); i == 5 && len(taken) != 3 {
			t.Fatalf("the first messages came from %v", taken)
		}
	}
}
