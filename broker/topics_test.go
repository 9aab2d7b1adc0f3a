package broker_test

import (
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
)

var alice = broker.Client{ClientID: "alice"}

func TestDurableSubscriptionKeepsItsSelectorAndNoLocalAcrossLeaders(t *testing.T) {
	n := start(t)
	durable := broker.Subscription{Durable: "d", Selector: "colour = 'red'", NoLocal: true}
	c := connect(t, n, alice)
	c.consume("/topic/t.>", 10, durable)
	c.hangUp()
	n.Restart()
	c, other := connect(t, n, alice), connect(t, n)
	c.send("/topic/t.a", "own", property("colour", "red"))
	other.send("/topic/t.a", "blue", property("colour", "blue"))
	other.send("q,/topic/x,/topic/t.b", "red", property("colour", "red"))
	n.Restart()
	c = connect(t, n, alice)
	consumer := c.consume("/topic/t.>", 10, durable)
	if got := c.expectOnly(consumer, "red")[0].Message.Destination.Name; got != "t.b" {
		t.Errorf("it came from topic %q", got)
	}
	wantCode(t, c.Unsubscribe("d", false), broker.InUse, "consumer")
	consumer.Close(broker.AllSeen)
	durable.Selector = ""
	c.expectOnly(c.consume("/topic/t.>", 10, durable), "")
}

func TestClientIDIsRefusedOrTaken(t *testing.T) {
	n := start(t)
	holder := connect(t, n, alice)
	_, err := tryConnect(t, n, alice)
	wantCode(t, err, broker.ClientIDInUse, "alice")
	connect(t, n, broker.Client{ClientID: "alice", Evict: true})
	wantCode(t, within(t, holder.ended), broker.Evicted, "again")
}

func TestOverlappingFiltersDeliverOnceAndSpareSpecialTopics(t *testing.T) {
	n := start(t)
	c := connect(t, n)
	consumer, err := c.Subscribe(broker.Subscription{Prefetch: 10, Filters: []broker.Filter{{Pattern: ">"}, {Pattern: "a.*"}, {Pattern: "a.b"}}})
	must(t, err)
	c.send("/topic/a.b", "once")
	c.send("/topic/$SYS.load", "hidden")
	c.expectOnly(consumer, "once")
	must(t, consumer.SetFilters([]broker.Filter{{Pattern: "$SYS.>"}}))
	c.send("/topic/a.b", "gone")
	c.send("/topic/$SYS.load", "asked")
	c.expectOnly(consumer, "asked")
}

func TestRetainedMessageReachesLaterSubscribers(t *testing.T) {
	n := start(t)
	c := connect(t, n)
	for _, m := range [][2]string{{"a", "old"}, {"a", "new"}, {"b", "cleared"}, {"b", ""}} {
		must(t, c.Send(compose("/topic/r."+m[0], m[1]), broker.SendOptions{Retain: true}))
	}
	c.sync()
	n.Restart()
	c = connect(t, n, alice)
	for _, durable := range []string{"", "d"} {
		consumer := c.consume("/topic/r.*", 10, broker.Subscription{Durable: durable})
		must(t, consumer.DeliverRetained("r.*"))
		if !c.expectOnly(consumer, "new")[0].Retained {
			t.Errorf("durable %q: it is not marked as retained", durable)
		}
	}
}

func TestVirtualTopicFeedsNamedAndWildcardConsumerQueues(t *testing.T) {
	n := start(t)
	c := connect(t, n)
	c.consume("Consumer.A.VirtualTopic.x", 1).Close(0)
	c.sync()
	n.Restart()
	c = connect(t, n)
	wildcard := c.consume("Consumer.B.VirtualTopic.>", 10)
	c.send("/topic/VirtualTopic.x", "a")
	c.expectOnly(wildcard, "a")
	holds(t, n, "Consumer.A.VirtualTopic.x", "a")
}

func TestStalledSubscriberIsDisconnectedAndTheOthersLoseNothing(t *testing.T) {
	n := start(t, func(c *broker.Config) { c.Limits.MaxSubscriberBuffer = 4096 })
	stalled, healthy, publisher := connect(t, n), connect(t, n), connect(t, n)
	stalled.consume("/topic/t", 1)
	healthy.consume("/topic/t", 5, broker.Subscription{AutoAck: true})
	bodies := strings.Repeat("x ", 500)
	publisher.send("/topic/t", bodies)
	healthy.expect(bodies)
	wantCode(t, within(t, stalled.ended), broker.LimitReached, "stopped reading")
}

func TestTemporaryQueueBelongsToItsConnectionAcrossLeaders(t *testing.T) {
	n := start(t)
	identity, temp := broker.Client{ConnectionID: "c1"}, message.ParseDestination("/temp-queue/replies")
	owner, other := connect(t, n, identity), connect(t, n)
	must(t, owner.CreateTemporary(temp))
	other.send(temp.String(), "reply")
	_, err := other.Subscribe(broker.Subscription{Destination: temp})
	wantCode(t, err, broker.BadDestination, "another connection")

	n.Restart()
	connect(t, n, identity)
	owner, other = connect(t, n, identity), connect(t, n)
	changes := make(chan bool, 2)
	other.WatchTemporaries(func(_ message.Destination, added bool) error { changes <- added; return nil })
	must(t, owner.CreateTemporary(temp))
	owner.expectOnly(owner.consume(temp.String(), 1), "reply")
	owner.hangUp()
	if !within(t, changes) || within(t, changes) {
		t.Error("the watcher did not hear that it exists and then that it went")
	}
	wantCode(t, other.Send(compose(temp.String(), "late"), broker.SendOptions{}), broker.NotFound, "does not exist")
}

func TestRetainedMessagesKeepToTheSubscribersBuffer(t *testing.T) {
	c := connect(t, start(t, func(c *broker.Config) { c.Limits.MaxSubscriberBuffer = 1024 }))
	must(t, c.Send(compose("/topic/t", "kept"), broker.SendOptions{Retain: true}))
	consumer := c.consume("/topic/t", 0)
	var err error
	for i := 0; i < 100 && err == nil; i++ {
		err = consumer.DeliverRetained("t")
	}
	wantCode(t, err, broker.LimitReached, "buffer limit of 1024")
}
