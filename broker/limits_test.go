package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker"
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
	if published := n.Broker.Totals().Traffic.Sent; published != ahead+1 {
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
