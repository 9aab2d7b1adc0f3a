package broker_test

import (
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/fsm/message"
)

// failedAt makes a message look like another broker's dead letter.
func failedAt(origin, cause string) option {
	return func(m *message.Message) {
		m.OriginalDestination = message.ParseDestination(origin)
		m.Properties.Set(message.FailureCause, message.String(cause))
	}
}

// replayAll expects the same of a dry run and of the replay itself.
func replayAll(t *testing.T, n *node, changed int64, skipped ...string) {
	t.Helper()
	selection := everythingIn("ActiveMQ.DLQ")
	for _, selection.DryRun = range []bool{true, false} {
		wantProgress(t, changed, skipped...)(n.Broker.Admin(nil).Replay(t.Context(), selection, nil))
	}
}

func TestAnotherBrokersDeadLettersAreReplayedOnlyWhereTheyCanHaveFailed(t *testing.T) {
	const refused = "java.lang.Throwable: Delivery[7] exceeds redelivery policy limit"
	n := start(t)
	c := connect(t, n, broker.Client{ClientID: "me"})
	reds := c.consume("topic://one.>", 10, broker.Subscription{Durable: "reds", Selector: "colour = 'red'"})
	c.consume("topic://two", 10, broker.Subscription{Durable: "first"})
	c.consume("topic://two", 10, broker.Subscription{Durable: "second"})
	c.send("ActiveMQ.DLQ", "queued", failedAt("q", refused))
	c.send("ActiveMQ.DLQ", "red", failedAt("topic://one.x", refused), property("colour", "red"))
	c.send("ActiveMQ.DLQ", "blue", failedAt("topic://one.x", refused), property("colour", "blue"))
	c.send("ActiveMQ.DLQ", "dropped", failedAt("topic://one.x", "java.lang.Throwable: TopicSubDiscard. ID:a:1:1:1"), property("colour", "red"))
	c.send("ActiveMQ.DLQ", "either", failedAt("topic://two", refused))

	replayAll(t, n, 2, "in which subscription", "not durable")
	if d := c.expectOnly(reds, "red")[0]; d.Deliveries == 0 || d.Message.Destination.String() != "topic://one.x" {
		t.Errorf("it comes from %s with %d deliveries, and not from its topic and flagged", d.Message.Destination, d.Deliveries)
	}
	holds(t, n, "q", "queued")
	holds(t, n, "ActiveMQ.DLQ", "blue dropped either")
}

func TestWhatALiveSubscriberLostIsNotReplayedToADurableOne(t *testing.T) {
	handling := settings.Handling{PendingLimit: settings.Given(1), DeadLetterLive: settings.Given(true)}
	n := start(t, withPolicy("topic://>", broker.Policy{Handling: handling}))
	connect(t, n).consume("topic://t", 0)
	c := connect(t, n, broker.Client{ClientID: "me"})
	durable := c.consume("topic://t", 10, broker.Subscription{Durable: "s"})
	c.send("topic://t", "lost kept")
	c.expect("lost kept")
	watcher := connect(t, n)
	dead := watcher.consume("ActiveMQ.DLQ", 10)
	watcher.expect("lost")
	dead.Close(0)

	replayAll(t, n, 0, "not durable")
	c.expectOnly(durable, "")
}
