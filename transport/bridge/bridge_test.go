package bridge_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/transport/bridge"
	"github.com/ferrymq/ferry/transport/client"
)

func isUp(b report.Bridge) bool   { return b.State == report.BridgeUp }
func isDown(b report.Bridge) bool { return b.State == report.BridgeDown }
func oneWay(c *bridge.Config)     { c.Duplex = false }

func ttl(hops int) func(*bridge.Config) {
	return func(c *bridge.Config) { c.ConsumerTTL, c.MessageTTL = hops, hops }
}

func TestQueuesFollowDemandBothWays(t *testing.T) {
	t.Parallel()
	a, b := newSite(t), newSite(t)
	a.dial(b.address, func(c *bridge.Config) { c.Excluded, c.Prefetch = destinations("out.secret"), 50 })
	a.send("unwanted", 0, 3)
	a.send("out.secret", 0, 3)
	a.send("out.1", 0, 2000)
	b.send("back", 0, 500)
	expect(t, b.subscribe("out.>"), 0, 2000)
	expect(t, a.subscribe("back"), 0, 500)

	a.send("colours", 0, 5, client.Header{Name: "colour", Value: "blue"})
	a.send("colours", 5, 9, client.Header{Name: "colour", Value: "red"})
	expect(t, b.subscribe("colours", client.Selector("colour = 'red'")), 5, 9)
	a.awaitDepth("colours", 5)
	a.awaitDepth("unwanted", 3)
	a.awaitDepth("out.secret", 3)
}

// With two, messages would change places when the far consumer leaves.
func TestAStaticQueueHasOneTakerThoughItIsAlsoAskedFor(t *testing.T) {
	t.Parallel()
	a, b := newSite(t), newSite(t)
	a.dial(b.address, oneWay, func(c *bridge.Config) { c.Static = destinations("orders") })
	far := b.subscribe("orders")
	a.await("knows of the consumer", func(b report.Bridge) bool { return b.Consumers == 1 })
	a.send("orders", 0, 10)
	expect(t, far, 0, 10)
	if why, err := a.Broker.Admin(nil).Why("orders"); err != nil || why.Consumers != 1 {
		t.Errorf("the queue has %d consumers: %v", why.Consumers, err)
	}
}

func TestAMessageMovesOnceThoughItsConfirmationIsLost(t *testing.T) {
	t.Parallel()
	a, b := newSite(t), newSite(t)
	w := newWire(t, b.address)
	a.dial(w.address, oneWay, func(c *bridge.Config) { c.Static = destinations("q") })
	a.await("is up", isUp)
	w.set(true, false)
	a.send("q", 0, 300)
	a.send("q", 1000, 1010, client.Priority(1))
	b.awaitDepth("q", 310)
	w.set(false, true)
	a.restart()
	b.restart()
	a.await("still has them", func(s report.Bridge) bool { return s.Waiting == 310 })
	a.awaitDepth("q", 0) // so that no consumer here gets them too

	w.set(false, false)
	a.send("q", 300, 400)
	b.await("has seen them again", func(s report.Bridge) bool { return s.Duplicates == 310 && s.Received == 100 })
	b.awaitDepth("q", 410)
	received := b.subscribe("q")
	expect(t, received, 0, 400)
	expect(t, received, 1000, 1010)
	a.await("is empty", func(s report.Bridge) bool { return s.Waiting == 0 })
}

func TestTheOutboxOfABridgeThatIsGoneCanBeTakenBack(t *testing.T) {
	t.Parallel()
	a, b := newSite(t), newSite(t)
	w := newWire(t, b.address)
	a.dial(w.address, func(c *bridge.Config) { c.Static = destinations("q") })
	a.await("is up", isUp)
	w.set(true, false)
	a.send("q", 0, 20)
	a.await("has them", func(s report.Bridge) bool { return s.Waiting == 20 })
	if _, err := a.Broker.ReclaimOutboxes(t.Context(), nil, "b0"); broker.CodeOf(err) != broker.InUse {
		t.Fatalf("while it is up: %v", err)
	}
	w.set(false, true)
	a.await("is down", isDown)
	if why := a.server.Bridges().Explain(destinations("q")[0], true); len(why) != 1 || !strings.Contains(why[0].Text, "is down") {
		t.Errorf("got %+v", why)
	}
	if done, err := a.Broker.ReclaimOutboxes(t.Context(), nil, "b0"); err != nil || done.Returned != 20 {
		t.Fatal(done, err)
	}
	back := a.subscribe("q")
	if m, err := back.Receive(t.Context()); err != nil || !m.Redelivered() || m.Ack(t.Context()) != nil {
		t.Fatalf("got %+v, %v", m, err)
	}
	expect(t, back, 1, 20)
}

func TestAFullQueueHoldsBackOnlyItself(t *testing.T) {
	t.Parallel()
	a, b := newSite(t), newSite(t, func(c *broker.Config) {
		c.Limits.MaxMessageSize = 100
		c.Policies = []broker.Policy{{Match: destinations("small")[0], MaxMessages: 10}}
	})
	a.dial(b.address, oneWay, func(c *bridge.Config) { c.Static = destinations("small,other") })
	a.send("small", 0, 25)
	b.awaitDepth("small", 10)
	must(t, a.client("").Send(t.Context(), "other", make([]byte, 200)))
	a.send("other", 0, 100)
	expect(t, b.subscribe("other"), 0, 100)
	a.awaitDepth("ActiveMQ.DLQ", 1)
	expect(t, b.subscribe("small"), 0, 25)
}

func TestMessagesFollowAConsumerThatMoves(t *testing.T) {
	t.Parallel()
	a, b, c := newSite(t), newSite(t), newSite(t)
	a.dial(b.address)
	b.dial(c.address)
	first := b.subscribe("q", client.Prefetch(1))
	a.send("q", 0, 50)
	b.awaitDepth("q", 50)
	must(t, first.Close(t.Context()))
	second := a.subscribe("q", client.Prefetch(1))
	a.awaitDepth("q", 50)
	must(t, second.Close(t.Context()))
	third := b.subscribe("q", client.Prefetch(1))
	b.awaitDepth("q", 50)
	must(t, third.Close(t.Context()))
	expect(t, c.subscribe("q"), 0, 50)
}

func TestTheTTLLimitsHowFarDemandGoes(t *testing.T) {
	t.Parallel()
	a, b, c, d := newSite(t), newSite(t), newSite(t), newSite(t)
	a.dial(b.address, ttl(2))
	b.dial(c.address, ttl(2))
	c.dial(d.address, ttl(2))
	a.send("far", 0, 5)
	b.send("far", 5, 10)
	expect(t, d.subscribe("far"), 5, 10)
	a.send("near", 0, 5)
	expect(t, c.subscribe("near"), 0, 5)
	a.awaitDepth("far", 5)
}

func TestAMeshDeliversOnce(t *testing.T) {
	t.Parallel()
	a, b, c := newSite(t), newSite(t), newSite(t)
	a.dial(b.address, ttl(3))
	b.dial(c.address, ttl(3))
	c.dial(a.address, ttl(3))
	local, far, wide := a.subscribe("topic://t.x"), c.subscribe("topic://t.x"), c.subscribe("topic://t.>")
	queue := c.subscribe("q")
	for _, s := range []*site{a, b} {
		harness.Eventually(t, func() error {
			for _, status := range s.server.Bridges().Status() {
				if status.Consumers < 3 {
					return errors.New("not all demand has come round")
				}
			}
			return nil
		})
	}
	a.send("topic://t.x", 0, 200)
	c.await("has had the second copies", func(report.Bridge) bool {
		var duplicates int64
		// A message that reaches b by way of c first is repeated only at b.
		for _, status := range append(b.server.Bridges().Status(), c.server.Bridges().Status()...) {
			duplicates += status.Duplicates
		}
		return duplicates >= 100
	})
	for _, subscription := range []*client.Subscription{local, far, wide} {
		expect(t, subscription, 0, 200)
	}
	a.send("topic://t.x", 200, 201)
	for _, subscription := range []*client.Subscription{local, far, wide} {
		expect(t, subscription, 200, 201)
	}
	a.send("q", 0, 200)
	expect(t, queue, 0, 200)
}

func TestADurableSubscriberMissesNothing(t *testing.T) {
	t.Parallel()
	a, b := newSite(t), newSite(t)
	w := newWire(t, b.address)
	a.dial(w.address, oneWay)
	subscriber := b.client("billing")
	durable, err := subscriber.Subscribe(t.Context(), "topic://t", client.Durable("all"))
	must(t, err)
	a.awaitWanted("topic://t")
	live := b.subscribe("topic://t")
	a.send("topic://t", 0, 10)
	expect(t, live, 0, 10)
	expect(t, durable, 0, 10)
	must(t, durable.Close(t.Context()))

	w.set(false, true)
	a.restart()
	a.send("topic://t", 10, 20)
	w.set(false, false)
	durable, err = subscriber.Subscribe(t.Context(), "topic://t", client.Durable("all"))
	must(t, err)
	expect(t, durable, 10, 20)
	must(t, durable.Close(t.Context()))

	// Its removal is noticed even if the link is down at the time, and messages wait for it.
	w.set(false, true)
	a.await("is down", isDown)
	a.send("topic://t", 20, 30)
	must(t, subscriber.RemoveDurable(t.Context(), "all"))
	w.set(false, false)
	harness.Eventually(t, func() error {
		if len(a.Broker.Admin(nil).Subscriptions()) > 0 {
			return errors.New("the bridge still collects the topic")
		}
		return nil
	})
}

func TestAVirtualTopicFeedsARemoteConsumerOnce(t *testing.T) {
	t.Parallel()
	a, b := newSite(t), newSite(t)
	a.dial(b.address)
	queue, watcher := b.subscribe("Consumer.x.VirtualTopic.t"), b.subscribe("topic://VirtualTopic.t")
	a.await("has both", func(s report.Bridge) bool { return s.Consumers == 2 })
	a.send("topic://VirtualTopic.t", 0, 20)
	expect(t, watcher, 0, 20)
	expect(t, queue, 0, 20)
	a.send("topic://VirtualTopic.t", 20, 21)
	expect(t, queue, 20, 21)
}

func TestABridgeHasTheRightsOfItsUser(t *testing.T) {
	t.Parallel()
	control, err := access.New(access.Config{Accounts: []access.Account{
		{Name: "link", PasswordHash: harness.Hash("secret"), Write: destinations("open")},
	}})
	must(t, err)
	a, b := newSite(t), newSite(t, func(c *broker.Config) { c.Access = control })
	a.dial(b.address, func(c *bridge.Config) { c.User, c.Password = "link", "wrong" })
	a.await("says why", func(s report.Bridge) bool { return isDown(s) && strings.Contains(s.LastError, "SecurityException") })
	a.dial(b.address, oneWay, func(c *bridge.Config) { c.User, c.Password, c.Static = "link", "secret", destinations("open,shut") })
	a.send("shut", 0, 3)
	a.send("open", 0, 3)
	b.awaitDepth("open", 3)
	a.await("keeps what is refused", func(s report.Bridge) bool { return s.Waiting == 3 && strings.Contains(s.LastError, "no write right") })
	if _, err := a.Broker.Connect(t.Context(), broker.Client{ClientID: "bridge:b1"}); broker.CodeOf(err) != broker.Invalid {
		t.Errorf("a client took a bridge's id: %v", err)
	}
}
