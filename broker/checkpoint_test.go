package broker_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

func checkpoint(t *testing.T, n *node) *broker.Checkpoint {
	c := n.Broker.Checkpoint()
	t.Cleanup(func() {
		c.Unpin()
		c.Release()
	})
	return c
}

func TestConfirmationsWaitForACheckpointThatCoversThem(t *testing.T) {
	n := start(t, func(c *broker.Config) { c.AwaitCheckpoints = true })
	// The second round is a resend to a new leader, which stores nothing and must still wait.
	for range 2 {
		producer, confirmed := connect(t, n), make(chan struct{})
		producer.post("q", "m", sentBy("resender", 1))
		producer.Then(func() error { close(confirmed); return nil })
		within(t, n.Broker.CheckpointDue())

		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		if err := producer.Sync(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("Sync returned %v before any checkpoint", err)
		}
		cancel()
		select {
		case <-confirmed:
			t.Fatal("the send was confirmed before any checkpoint")
		default:
		}

		c := n.Broker.Checkpoint()
		if got := c.Queues()[0].Len(); got != 1 {
			t.Fatalf("the checkpoint holds %d messages", got)
		}
		c.Confirm()
		c.Unpin()
		c.Release()
		within(t, confirmed)
		producer.sync()
		n.Restart()
	}
}

func TestACheckpointNamesATopicThatAllHoldersRead(t *testing.T) {
	n := start(t)
	c := connect(t, n, broker.Client{ClientID: "c"})
	c.consume("topic://a,b", 0, broker.Subscription{Durable: "both"})
	c.consume("topic://b", 0, broker.Subscription{Durable: "one"})
	c.send("topic://a,b", "m")
	taken, topics := checkpoint(t, n), ""
	for item := range taken.Since(nil, func(*fsm.Queue) bool { return true }) {
		must(t, taken.Read([]fsm.Item{item}, func(_ *fsm.Item, m *message.Message, _ int) error {
			topics += m.Destination.Name
			return nil
		}))
	}
	if topics != "ab" {
		t.Errorf("the copies are on %q", topics)
	}
}
