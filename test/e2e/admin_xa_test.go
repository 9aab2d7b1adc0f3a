package e2e

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/test/harness"
)

// adminSink passes on the tag of each delivery.
type adminSink chan broker.Tag

func (s adminSink) Deliver(d *broker.Delivery) error { s <- d.Tag; return nil }
func (adminSink) Reply([]byte) error                 { return nil }
func (adminSink) Flush() error                       { return nil }

// adminStrandBranches leaves in a node's data a prepared branch for each xid, which takes a message
// from "in" and sends one to "out". Both have the xid for a body.
func adminStrandBranches(t *testing.T, n *harness.Node, xids ...string) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	node, err := cluster.Open(cluster.Config{Name: n.Name, Dir: n.Dir, Listen: n.ClusterAddress, Logger: slog.New(slog.DiscardHandler)})
	must(err)
	defer func() { must(node.Close()) }()
	term, err := node.AwaitTerm(t.Context())
	must(err)
	s, tags := broker.New(term, broker.DefaultConfig()).Internal(""), make(adminSink, len(xids))
	go func() { _ = s.Pump(tags) }()
	defer s.Close(nil)
	consumer, err := s.Subscribe(broker.Subscription{Destination: message.ParseDestination("in"), Prefetch: 1})
	must(err)
	for _, xid := range xids {
		tx, err := s.BeginBranch(xid)
		must(err)
		must(s.Send(&message.Message{Destination: message.ParseDestination("in"), Body: []byte(xid)}, broker.SendOptions{}))
		must(s.Send(&message.Message{Destination: message.ParseDestination("out"), Body: []byte(xid)}, broker.SendOptions{Tx: tx}))
		must(consumer.Ack(broker.One(<-tags), tx))
		_, err = tx.Prepare()
		must(errors.Join(err, s.Sync(t.Context())))
	}
}

func TestStuckXABranchesAreSettledByHand(t *testing.T) {
	c := harness.New(t, harness.Options{})
	adminStrandBranches(t, c.Nodes[0], "1:aa:01", "1:bb:01")
	c.Nodes[0].Start()
	c.AwaitReady()

	adminExpect(t, c.Ferry("xa", "list"), "1:aa:01", "1:bb:01", "queue://in")
	adminExpect(t, c.Ferry("why", "in"), "XA branch 1:aa:01 holds 1 message")
	adminExpect(t, c.Ferry("purge", "in"), "Deleted 0 messages", "Left 2")
	c.Ferry("xa", "commit", "1:aa:01")
	c.Ferry("xa", "rollback", "1:bb:01")
	adminRefused(t, c.Try("xa", "commit", "1:bb:01"), "no prepared XA branch")
	adminExpect(t, c.Ferry("why", "in"), "0 in flight", "no consumer")

	c.Nodes[0].Kill()
	c.Nodes[0].Start()
	c.AwaitReady()
	adminEqual(t, c.Ferry("xa", "list", "--json"), "[]\n")
	adminEqual(t, adminBodies(t, c, "browse", "out"), "1:aa:01")
	adminEqual(t, adminBodies(t, c, "browse", "in"), "1:bb:01")
}
