package bridge_test

import (
	"context"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/transport/bridge"
)

func TestAnAdvisoryTellsOfABridgeThatStartsAndStops(t *testing.T) {
	t.Parallel()
	a, b := newSite(t), newSite(t)
	listener := a.subscribe("topic://ActiveMQ.Advisory.NetworkBridge")
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	hear := func(started string) {
		t.Helper()
		m, err := listener.Receive(ctx)
		must(t, err)
		if m.Header("started") != started || !strings.Contains(string(m.Body), b.Broker.BrokerID()) {
			t.Fatalf("got %v, want the other broker and started=%s", m, started)
		}
	}
	w := newWire(t, b.address)
	a.dial(w.address, oneWay)
	hear("true")
	w.set(false, true)
	hear("false")
}

func TestAnAdvisoryTellsOfAMessageThatTheOtherBrokerRefuses(t *testing.T) {
	t.Parallel()
	a, b := newSite(t), newSite(t, func(c *broker.Config) { c.Limits.MaxMessageSize = 1 })
	listener := a.subscribe("topic://ActiveMQ.Advisory.NetworkBridge.ForwardFailure")
	a.dial(b.address, oneWay, func(c *bridge.Config) { c.Static = destinations("narrow") })
	a.send("narrow", 10, 11)
	ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
	defer cancel()
	m, err := listener.Receive(ctx)
	must(t, err)
	if !strings.Contains(m.Header("cause"), "over the size limit") || m.Header("orignalMessageId") == "" {
		t.Errorf("got %v", m)
	}
}

func TestAConsumerCanDrawTheVirtualTopicThatFeedsIt(t *testing.T) {
	t.Parallel()
	a, b := newSite(t), newSite(t, func(c *broker.Config) { c.Plugins.VirtualConsumers = true })
	a.dial(b.address, oneWay, func(c *bridge.Config) { c.VirtualConsumers, c.Excluded = true, destinations("Consumer.>") })
	first, second := b.subscribe("Consumer.x.VirtualTopic.t"), b.subscribe("Consumer.y.VirtualTopic.t")
	a.await("has both", func(s report.Bridge) bool { return s.Consumers == 2 })
	a.awaitWanted("topic://VirtualTopic.t")
	a.send("topic://VirtualTopic.t", 0, 20)
	expect(t, first, 0, 20)
	expect(t, second, 0, 20)
	a.await("has sent each once", func(s report.Bridge) bool { return s.Sent == 20 })
	must(t, first.Close(t.Context()))
	a.await("has one left", func(s report.Bridge) bool { return s.Consumers == 1 })
}
