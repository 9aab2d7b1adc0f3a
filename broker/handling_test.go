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
	removeAll := compose("topic://ActiveMQ.Scheduler.Management", "", property("AMQ_SCHEDULER_ACTION", "REMOVEALL"))
	wantCode(t, c.Send(removeAll, broker.SendOptions{}), broker.Forbidden, "admin")
}
