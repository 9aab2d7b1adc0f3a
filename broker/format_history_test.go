package broker_test

import (
	"maps"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/test/solo"
)

func TestHistoryAndOutboxesInFormat2StayReadable(t *testing.T) {
	const fixture = "testdata/format-2-history.zip"
	keep := withPolicy("kept", broker.Policy{History: 100 * 365 * 24 * time.Hour})
	if *rewriteFixture {
		writeFixture(t, fixture, storeHistoryAndOutboxes, keep)
	}
	openFixture(t, fixture, func(t *testing.T, n *node) {
		checkOutboxes(t, n)
		history := n.Broker.Admin(nil).History()
		if sent, err := history.Import(t.Context(), "file", 0, nil); sent != 1 || err != nil {
			t.Errorf("the import has come to %d: %v", sent, err)
		}
		holds(t, n, "kept", "consumed")
		if path.Base(t.Name()) == "log" { // A backup has no history.
			checkHistory(t, history)
		}
	}, keep)
}

func storeHistoryAndOutboxes(t *testing.T, on *solo.Node) {
	n := &node{Broker: on.Broker}
	c, history := connect(t, n, broker.Client{ClientID: "worker"}), n.Broker.Admin(nil).History()
	c.send("kept", "consumed", sentBy("p", 1))
	c.send("kept", "erased", sentBy("p", 2))
	c.consume("kept", 2)
	for _, d := range c.expect("consumed erased") {
		ack(t, d)
	}
	c.sync()
	c.hangUp()
	_, err := history.Erase(t.Context(), report.Search{MessageID: "p:2"}, false)
	must(t, err)
	_, err = history.Rewind(t.Context(), report.Rewind{Search: report.Search{Destination: "kept", Since: time.Now().Add(-time.Hour)}}, nil)
	must(t, err)
	_, err = history.Import(t.Context(), "file", 0, []report.Importing{{Message: compose("crossing", "imported")}})
	must(t, err)

	bridge, err := n.Broker.OpenBridge(broker.Client{ClientID: "far"}, "")
	must(t, err)
	far := attach(t, bridge.Session)
	must(t, bridge.KeepTopics([]broker.Filter{{Pattern: "prices"}}, func() {}))
	taker := far.consume("crossing", 1)
	must(t, bridge.MoveToOutbox(taker, []broker.Tag{far.expect("imported")[0].Tag}))
	connect(t, n).send("topic://prices", "price")
	far.sync()
	far.hangUp()
}

func checkOutboxes(t *testing.T, n *node) {
	bridge, err := n.Broker.OpenBridge(broker.Client{ClientID: "far"}, "")
	must(t, err)
	defer bridge.Close(nil)
	if got := bridge.Outboxes(); !maps.Equal(got, map[string]int{"queue://crossing": 1, broker.TopicsOutbox: 1}) {
		t.Errorf("the outboxes hold %v", got)
	}
}

func checkHistory(t *testing.T, history broker.History) {
	trace, err := history.Trace(t.Context(), report.Search{MessageID: "p:1"})
	must(t, err)
	if len(trace.Stories) == 0 || !slices.ContainsFunc(trace.Stories[0].Steps, func(s report.Step) bool {
		return s.What == report.WasAcknowledged && s.By != nil && s.By.ClientID == "worker"
	}) {
		t.Errorf("the trace is %+v", trace)
	}
	// One message is back already, and the other is erased.
	again, err := history.Rewind(t.Context(), report.Rewind{Search: report.Search{Destination: "kept", Since: time.Unix(1, 0)}, DryRun: true}, nil)
	if err != nil || again.Messages != 0 || again.AlreadyBack != 1 {
		t.Errorf("another rewind gives %+v: %v", again, err)
	}
}
