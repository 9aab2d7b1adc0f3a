package broker_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker"
)

func (c *client) retain(n int, format string) {
	for i := range n {
		must(c.t, c.Send(compose("/topic/"+fmt.Sprintf(format, i), "kept"), broker.SendOptions{Retain: true}))
	}
	c.sync()
}

func TestAnyNumberOfRetainedMessagesComeWithinASubscriptionsLimits(t *testing.T) {
	const topics, limit = 5000, 300
	for _, durable := range []string{"", "d"} {
		n := start(t, withPolicy("topic://>", broker.Policy{MaxMessages: limit}), func(c *broker.Config) { c.Limits.MaxSubscriberBuffer = 4 << 10 })
		c := connect(t, n, broker.Client{ClientID: "reader"})
		c.retain(topics, "dev.%05d")
		c.retain(1, "other.%d")
		consumer, err := c.Subscribe(broker.Subscription{Durable: durable, Filters: []broker.Filter{{Pattern: "dev.>"}, {Pattern: "other.0"}}, Prefetch: 50})
		must(t, err)
		must(t, consumer.DeliverRetained("dev.>"))
		must(t, consumer.DeliverRetained("other.0"))
		for i := range topics + 1 {
			d := within(t, c.deliveries)
			if want := fmt.Sprintf("dev.%05d", i); !d.Retained || i < topics && d.Message.Destination.Name != want {
				t.Fatalf("durable %q: got %v in the place of %s", durable, d.Message.Destination, want)
			}
			if ack(t, d); i%500 == 0 {
				for _, s := range n.Broker.Admin(nil).Subscriptions() {
					if s.Messages > limit {
						t.Fatalf("the subscription holds %d messages", s.Messages)
					}
				}
			}
		}
		c.expectOnly(consumer, "")
	}
}

func TestATopicsOldValueNeverFollowsItsNewOne(t *testing.T) {
	c := connect(t, start(t))
	c.retain(3, "t.%d")
	consumer := c.consume("/topic/t.>", 0)
	must(t, consumer.DeliverRetained("t.>"))
	c.send("/topic/t.2", "passing")
	must(t, c.Send(compose("/topic/t.1", "newer"), broker.SendOptions{Retain: true}))
	c.sync()
	consumer.SetPrefetch(10)
	c.expectOnly(consumer, "kept kept passing newer")
}

func TestALookupGoesOnPastTopicsThatItDoesNotWantAndEndsWithItsFilter(t *testing.T) {
	for _, durable := range []string{"", "d"} {
		c := connect(t, start(t, withPolicy("topic://>", broker.Policy{MaxMessages: 2})), broker.Client{ClientID: "reader"})
		c.retain(6000, "a.%d.x")
		c.retain(1, "a.z%d.y")
		consumer := c.consume("/topic/a.*.y", 3, broker.Subscription{Durable: durable})
		must(t, consumer.DeliverRetained("a.*.y"))
		ack(t, c.expectOnly(consumer, "kept")[0])

		must(t, consumer.ChangeFilters([]broker.Filter{{Pattern: "a.*.x"}}, nil))
		must(t, consumer.DeliverRetained("a.*.x"))
		must(t, consumer.ChangeFilters(nil, []string{"a.*.x"}))
		c.sync()
		for _, d := range c.available(consumer) {
			ack(t, d)
		}
		c.sync()
		c.expectOnly(consumer, "")
	}
}

func TestFiltersChangeOneByOneAtACostThatFollowsTheChange(t *testing.T) {
	const filters = 500
	for _, durable := range []string{"", "d"} {
		n := start(t)
		c := connect(t, n, broker.Client{ClientID: "reader"})
		consumer, err := c.Subscribe(broker.Subscription{Durable: durable, Prefetch: 10})
		must(t, err)
		for i := range filters {
			must(t, consumer.ChangeFilters([]broker.Filter{{Pattern: fmt.Sprint("t.", i, []string{"", ".>"}[i%2])}}, nil))
		}
		must(t, consumer.ChangeFilters([]broker.Filter{{Pattern: "t.2", NoLocal: true}, {Pattern: "t.4"}}, []string{"t.0", "t.1.>", "t.4", "none"}))
		wantCode(t, consumer.ChangeFilters([]broker.Filter{{Pattern: "big", Extra: strings.Repeat("x", 510<<10)}}, []string{"t.3.>"}), broker.LimitReached, "filters")
		if c.sync(); n.Log.Written.Load() > 60*filters {
			t.Errorf("%d filters took %d bytes of the log", filters, n.Log.Written.Load())
		}
		if durable != "" {
			n.Restart()
			c = connect(t, n, broker.Client{ClientID: "reader"})
			consumer, err = c.Subscribe(broker.Subscription{Durable: durable, Resume: true, Prefetch: 10})
			must(t, err)
		}
		for i := range 6 {
			c.send(fmt.Sprint("/topic/t.", i), fmt.Sprint(i))
		}
		c.expectOnly(consumer, "3 4 5")
	}
}
