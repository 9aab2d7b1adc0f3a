package broker_test

import (
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/fsm/message"
)

func TestRecentMessagesOutliveTheLeader(t *testing.T) {
	n := start(t, withPolicy("topic://>", broker.Policy{Handling: settings.Handling{RecoverMessages: settings.Given(2)}}))
	connect(t, n).send("topic://t", "a b c")
	n.Restart()
	c := connect(t, n)
	c.post("topic://t", "uncommitted")
	consumer := c.consume("topic://t", 10, broker.Subscription{Retroactive: true})
	c.send("topic://t", "new")
	c.expectOnly(consumer, "c uncommitted new")
}

func TestWhatExpiresInADeadLetterQueueGoesNoFurther(t *testing.T) {
	n := start(t, withPolicy(">", broker.Policy{DeadLetter: broker.DeadLetterIndividual, DeadLetterPrefix: "DLQ."}))
	c := connect(t, n)
	c.send("DLQ.x", "a", expiresAt(1))
	c.consume("DLQ.>", 10)
	if d := c.expect("a")[0]; d.Message.Destination.Name != "DLQ.x" {
		t.Errorf("it is in %s", d.Message.Destination)
	}
}

func TestAStalledSubscriberWithAPendingLimitKeepsItsConnection(t *testing.T) {
	n := start(t, withPolicy("topic://>", broker.Policy{Handling: settings.Handling{PendingLimit: settings.Given(1000)}}),
		func(c *broker.Config) { c.Limits.MaxSubscriberBuffer = 4096 })
	slow := connect(t, n)
	consumer := slow.consume("topic://t", 0)
	connect(t, n).send("topic://t", strings.Repeat("old ", 100)+"newest")
	consumer.SetPrefetch(1000)
	if got := bodiesOf(slow.available(consumer)); len(got) == 0 || len(got) > 100 || got[len(got)-1] != "newest" {
		t.Errorf("got %v", got)
	}
}

func TestAnOfflineSubscriptionIsRemovedAndAnIdleQueueToo(t *testing.T) {
	soon := settings.Given(50 * time.Millisecond)
	n := start(t, withPolicy("topic://>", broker.Policy{Handling: settings.Handling{RemoveOfflineAfter: soon}}),
		withPolicy("idle", broker.Policy{Handling: settings.Handling{RemoveIdleAfter: soon}}))
	c := connect(t, n, broker.Client{ClientID: "me"})
	c.consume("topic://t", 0, broker.Subscription{Durable: "online"})
	c.consume("topic://t", 0, broker.Subscription{Durable: "offline"}).Close(0)
	c.consume("topic://ActiveMQ.Advisory.Queue", 10)
	c.consume("idle", 0).Close(0)
	for _, removed := range []bool{false, true} {
		if p := advisory.Of(within(t, c.deliveries).Message); p.Destination.Removed != removed {
			t.Fatalf("got %+v", p.Destination)
		}
	}
	eventually(t, "the subscription is gone", func() bool { _, _, ok := c.Durable("offline", false); return !ok })
	if _, _, ok := c.Durable("online", false); !ok {
		t.Error("a subscription was removed under its consumer")
	}
}

func TestTheBrokersOwnDestinationsShowOnlyWhatTheUserMaySee(t *testing.T) {
	hash, err := access.HashPassword("p")
	must(t, err)
	mine := []message.Destination{message.ParseDestination("mine.>"), message.ParseDestination("topic://ActiveMQ.>"), message.ParseDestination("ActiveMQ.>")}
	control, err := access.New(access.Config{Accounts: []access.Account{{Name: "u", PasswordHash: hash, Read: mine, Write: mine}}})
	must(t, err)
	n := start(t, func(c *broker.Config) { c.Access = control })
	root := n.Broker.Internal("")
	for _, name := range []string{"secret", "mine.a"} {
		must(t, root.Send(compose(name, "job", property(message.ScheduledDelay, "3600000")), broker.SendOptions{}))
	}
	must(t, root.Sync(t.Context()))
	c := connect(t, n, broker.Client{Credentials: access.Credentials{User: "u", Password: "p"}})
	queues := c.consume("topic://ActiveMQ.Advisory.Queue", 10)
	if got := bodiesOf(c.available(queues)); len(got) != 1 || !strings.Contains(got[0], "queue://mine.a") {
		t.Errorf("the advisories are %v", got)
	}
	queues.Close(0)

	replies, replyTo := c.consume("mine.replies", 10), func(m *message.Message) { m.ReplyTo = message.ParseDestination("mine.replies") }
	c.send("topic://ActiveMQ.Scheduler.Management", "-", property("AMQ_SCHEDULER_ACTION", "BROWSE"), replyTo)
	if d := c.expectOnly(replies, "job")[0]; d.Message.OriginalDestination.Name != "mine.a" {
		t.Errorf("browsed a job of %s", d.Message.OriginalDestination)
	}
	c.send("ActiveMQ.Statistics.Destination.secret", "-", replyTo)
	c.expectOnly(replies, "")
	reset := compose("ActiveMQ.Statistics.Broker", "", property("ActiveMQ.Statistics.Broker.Reset", "true"), replyTo)
	wantCode(t, c.Send(reset, broker.SendOptions{}), broker.Forbidden, "admin")
	removeAll := compose("topic://ActiveMQ.Scheduler.Management", "", property("AMQ_SCHEDULER_ACTION", "REMOVEALL"))
	wantCode(t, c.Send(removeAll, broker.SendOptions{}), broker.Forbidden, "admin")
}

func TestResettingStatisticsLeavesTheCounts(t *testing.T) {
	n := start(t)
	c, admin := connect(t, n, broker.Client{ClientID: "me"}), n.Broker.Admin(nil)
	c.consume("topic://t", 0, broker.Subscription{Durable: "all"})
	c.send("q", "a b")
	c.send("topic://t", "a b c")
	enqueued := func(queue, topic uint64) {
		t.Helper()
		if all := admin.Statistics([]string{"queue://q", "topic://t"}); all[0].Enqueued != queue || all[1].Enqueued != topic {
			t.Errorf("got %+v, want %d and %d enqueued", all, queue, topic)
		}
	}
	enqueued(2, 3)
	must(t, admin.ResetStatistics("queue://q"))
	c.send("q", "c")
	enqueued(1, 3)
	c.send("ActiveMQ.Statistics.Broker", "-", property("ActiveMQ.Statistics.Broker.Reset", "true"),
		func(m *message.Message) { m.ReplyTo = message.ParseDestination("replies") })
	enqueued(0, 0)
	if listed, err := admin.Destinations("q"); err != nil || listed[0].Enqueued != 3 {
		t.Errorf("the listing has %+v, %v", listed, err)
	}
}

func TestOnlyARetroactiveListenerHearsOfTheLastTakeover(t *testing.T) {
	c := connect(t, start(t))
	for retroactive, want := range map[bool]int{false: 0, true: 1} {
		listener := c.consume("topic://ActiveMQ.Advisory.MasterBroker", 10, broker.Subscription{Retroactive: retroactive})
		if got := len(c.available(listener)); got != want {
			t.Errorf("retroactive %v: %d advisories", retroactive, got)
		}
	}
}

func TestASendThatMeetsALimitIsAnnounced(t *testing.T) {
	told := settings.Handling{Advisories: settings.Given(advisory.Full | advisory.FastProducer)}
	c := connect(t, start(t, withPolicy("q", broker.Policy{MaxMessages: 1, WhenFull: broker.WhenFullRefuse, Handling: told})))
	listener := c.consume("topic://ActiveMQ.Advisory.FULL.>,topic://ActiveMQ.Advisory.FastProducer.>", 10)
	c.send("q", "a")
	if c.Send(compose("q", "b"), broker.SendOptions{}) == nil {
		t.Fatal("the queue took a second message")
	}
	got := c.available(listener)
	if len(got) != 2 || advisory.Of(got[1].Message).Producer == nil {
		t.Fatalf("got %v", bodiesOf(got))
	}
	if used, _ := got[0].Message.Properties.Get("usageCount"); used.String() == "" || used.String() == "0" {
		t.Errorf("usageCount is %q", used)
	}
}

func TestAReloadAnnouncesAndWithdrawsVirtualConsumers(t *testing.T) {
	n := start(t)
	c := connect(t, n)
	c.consume("Consumer.a.VirtualTopic.t", 0)
	listener := c.consume("topic://ActiveMQ.Advisory.VirtualDestination.Consumer.>", 10)
	for _, on := range []bool{true, false} {
		n.Config.Plugins.VirtualConsumers = on
		n.Broker.Reconfigure(n.Config)
		if got := c.available(listener); len(got) != 1 || (advisory.Of(got[0].Message).Consumer != nil) != on {
			t.Errorf("turning them %v gives %v", on, bodiesOf(got))
		}
	}
}

func TestWhatLiveSubscribersLoseIsDeadLetteredOnce(t *testing.T) {
	handling := settings.Handling{PendingLimit: settings.Given(1), DeadLetterLive: settings.Given(true)}
	n := start(t, withPolicy("topic://>", broker.Policy{Handling: handling}))
	slow, c := connect(t, n), connect(t, n)
	slow.consume("topic://t", 0)
	slow.consume("topic://>", 0)
	large := strings.Repeat("x", 3<<20)
	c.send("topic://t", "a "+large+" newest")
	dead := c.consume("ActiveMQ.DLQ", 10)
	if m := c.expect("a " + large)[0].Message; m.OriginalDestination.String() != "topic://t" {
		t.Errorf("the dead letter is from %s", m.OriginalDestination)
	}
	c.send("ActiveMQ.DLQ", "last")
	c.expectOnly(dead, "last")
}

func TestADeadLetterOnATopicIsNotDeadLetteredAgain(t *testing.T) {
	handling := settings.Handling{PendingLimit: settings.Given(0), DeadLetterLive: settings.Given(true), DeadLetterToTopic: settings.Given(true)}
	n := start(t, withPolicy("topic://>", broker.Policy{Handling: handling}))
	connect(t, n).consume("topic://>", 0)
	c := connect(t, n, broker.Client{ClientID: "me"})
	dead := c.consume("topic://ActiveMQ.DLQ", 10, broker.Subscription{Durable: "all"})
	for _, body := range []string{"a", "b"} {
		c.send("topic://t", body)
		c.expect(body)
	}
	c.expectOnly(dead, "")
}

func TestPublishersWaitForAStalledSubscriberThatIsKept(t *testing.T) {
	patient := broker.Policy{HoldTimeout: 1200 * time.Millisecond, Handling: settings.Handling{StalledSubscriberTimeout: settings.Given(time.Hour)}}
	n := start(t, withPolicy("topic://>", patient), func(c *broker.Config) { c.Limits.MaxSubscriberBuffer = 4096 })
	stalled, publisher := connect(t, n), connect(t, n)
	consumer, filling := stalled.consume("topic://t", 0), strings.Repeat("x", 4096)
	publisher.send("topic://t", filling)
	wantCode(t, publisher.Send(compose("topic://t", "more"), broker.SendOptions{}), broker.LimitReached, "buffer limit")
	consumer.SetPrefetch(1)
	stalled.expect(filling)
}

func TestAStalledSubscriberHoldsPublishersByItsOwnTopicsPolicy(t *testing.T) {
	refusing := broker.Policy{WhenFull: broker.WhenFullRefuse, Handling: settings.Handling{StalledSubscriberTimeout: settings.Given(time.Hour)}}
	n := start(t, withPolicy("topic://t", refusing), func(c *broker.Config) { c.Limits.MaxSubscriberBuffer = 4096 })
	publisher := connect(t, n)
	connect(t, n).consume("topic://t", 0)
	publisher.send("topic://t", strings.Repeat("x", 4096))
	wantCode(t, publisher.Send(compose("topic://other,t", "more"), broker.SendOptions{NoHold: true}), broker.LimitReached, "buffer limit")
}
