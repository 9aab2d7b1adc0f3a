package broker_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
)

func subscribeAbsent(c *client, topic string, n int) {
	for i := range n {
		c.consume(topic, 0, broker.Subscription{Durable: fmt.Sprint("s", i)}).Close(0)
	}
	c.sync()
}

func TestHeadersMayFillNearlyAnEntry(t *testing.T) {
	n := start(t)
	c, long := connect(t, n, broker.Client{ClientID: "c"}), strings.Repeat("x", 999<<10)
	for _, body := range []string{"", "small", largeBody} {
		c.post("q", body, property("long", long))
		consumer := c.consume("q", 1)
		if d := within(t, c.deliveries); string(d.Message.Body) != body || propertyOf(d, "long") != long {
			t.Errorf("a body of %d bytes came as %d", len(body), len(d.Message.Body))
		} else {
			ack(t, d)
		}
		consumer.Close(broker.AllSeen)
	}
	wantCode(t, c.Send(compose("q", "", property("long", long+long[:1<<10])), broker.SendOptions{}), broker.TooLarge, "limit of 1024000")
	subscribeAbsent(c, "/topic/t", 6000)
	wantCode(t, c.Send(compose("/topic/t", "", property("long", long)), broker.SendOptions{}), broker.TooLarge, "so many queues")
}

func TestWideSendsWaitForEachOtherAndNobodyElseDoes(t *testing.T) {
	const subscriptions, sends = 4000, 30
	n := start(t)
	c, other := connect(t, n, broker.Client{ClientID: "c"}), connect(t, n)
	subscribeAbsent(c, "/topic/t", subscriptions)
	n.Log.Stall(true)
	sent := make(chan error, sends)
	go func() {
		for range sends {
			sent <- c.Send(compose("/topic/t", "wide"), broker.SendOptions{})
		}
	}()
	const ahead = 1<<15/subscriptions + 1
	for range ahead {
		must(t, within(t, sent))
	}
	other.post("q", "unrelated")
	if published := n.Broker.Totals().Sent; published != ahead+1 {
		t.Errorf("%d sends are on their way into the log", published)
	}
	n.Log.Stall(false)
	for range sends - ahead {
		must(t, within(t, sent))
	}
	if c.sync(); n.Broker.Totals().Messages != subscriptions*sends+1 {
		t.Errorf("%d messages are stored", n.Broker.Totals().Messages)
	}
}

func TestAbandonedQueuesMakeWayAtTheLimit(t *testing.T) {
	const limit = 1500
	n := start(t, func(c *broker.Config) { c.Limits.MaxDestinations = limit })
	c := connect(t, n)
	c.send("full", "kept")
	c.consume("watched", 1)
	kept := []string{"full", "watched", "paused", "Consumer.a.VirtualTopic.t", "reused"}
	for _, name := range kept {
		must(t, c.CheckSend(message.ParseDestination(name)))
	}
	must(t, n.Broker.Admin(nil).SetPaused(t.Context(), "paused", true))
	for i := range 3 * limit {
		must(t, c.CheckSend(message.ParseDestination(fmt.Sprint("once.", i, ",reused"))))
		if i%100 == 0 {
			c.send("full", "more")
		}
	}
	must(t, c.CreateTemporary(message.ParseDestination("/temp-queue/replies")))
	for _, name := range kept {
		if list, err := n.Broker.Admin(nil).Destinations(name); err != nil || len(list) != 1 {
			t.Errorf("%s is gone: %v", name, err)
		}
	}
	if list, _ := n.Broker.Admin(nil).Destinations(""); len(list) != limit {
		t.Errorf("there are %d destinations", len(list))
	}
}

func TestTheFixedLimitsInTheManualAreThoseInForce(t *testing.T) {
	manual, err := os.ReadFile("../docs/configuration.md")
	must(t, err)
	n := start(t)
	c, text := connect(t, n), func(size int) string { return strings.Repeat("x", size) }
	subscribe := func(f broker.Filter) error {
		_, err := c.Subscribe(broker.Subscription{Filters: []broker.Filter{f}})
		return err
	}
	for row, try := range map[string]func(int) error{
		"The name of a new queue": func(n int) error { return c.CheckSend(message.ParseDestination(text(n))) },
		"The name of a topic":     func(n int) error { return c.Send(compose("/topic/"+text(n), "x"), broker.SendOptions{Retain: true}) },
		"A client id":             func(n int) error { return c.Send(compose("q", "", sentBy(text(n), 1)), broker.SendOptions{}) },
		"The parts of a composite": func(n int) error {
			return c.CheckSend(message.ParseDestination(strings.Repeat("q,", n-1) + "q"))
		},
		"The segments of a pattern": func(n int) error { return subscribe(broker.Filter{Pattern: strings.Repeat("a.", n-1) + "*"}) },
		"The topic filters":         func(n int) error { return subscribe(broker.Filter{Pattern: "t", Extra: text(n - 9)}) },
		"The id of an XA branch":    func(n int) error { _, err := c.BeginBranch(text(n)); return err },
	} {
		found := regexp.MustCompile(`(?m)^\| ` + row + `.*? \| ([\d,]+)`).FindSubmatch(manual)
		if found == nil {
			t.Fatalf("the manual has no row %q", row)
		}
		limit, err := strconv.Atoi(strings.ReplaceAll(string(found[1]), ",", ""))
		must(t, err)
		if at, over := try(limit), try(limit+1); at != nil || over == nil || !strings.Contains(over.Error(), strconv.Itoa(limit)) {
			t.Errorf("%s: %d gives %.200v, and one more %.200v", row, limit, at, over)
		}
	}
}
