package bridge_test

import (
	"context"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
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
