package e2e

import (
	"strconv"
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/stomptest"
)

const featureConfig = `
[policies."queue://retried"]
max_deliveries = 2
redelivery_delay = "20ms"
dead_letter = "individual"

[policies."queue://expiring"]
dead_letter = "individual"

[policies."queue://aged"]
ageing = "10ms"
`

// featureDial connects to the leader of the moment.
type featureDial func(headers ...string) *stomptest.Conn

// A feature sets something up on one leader, and returns the check to make on the next.
type feature func(t *testing.T, dial featureDial) featureCheck

type featureCheck func(t *testing.T, dial featureDial)

func TestEachFeatureCrossesALeaderKill(t *testing.T) {
	cluster := harness.Start(t, harness.Options{Nodes: 3, Config: featureConfig})
	dialer := func(t *testing.T, address string) featureDial {
		return func(headers ...string) *stomptest.Conn { return stomptest.Dial(t, address, headers...) }
	}
	features := []struct {
		name string
		feature
	}{
		{"durable subscriptions", featureDurables},
		{"client ids", featureClientIDs},
		{"selectors", featureSelectors},
		{"transactions", featureTransactions},
		{"dead letters", featureDeadLetters},
		{"redelivery policy", featureRedelivery},
		{"groups", featureGroups},
		{"exclusive consumers", featureExclusive},
		{"consumer priority", featureConsumerPriority},
		{"browsing", featureBrowsing},
		{"temporary destinations", featureTemporaries},
		{"wildcards and composites", featureWildcards},
		{"virtual topics", featureVirtualTopics},
		{"duplicate ids", featureDuplicateIDs},
		{"ageing", featureAgeing},
		// These come last, so that their time runs out after the kill.
		{"expiry", featureExpiry},
		{"scheduling", featureScheduling},
	}
	before := dialer(t, cluster.Leader().Address)
	var checks []featureCheck
	for _, f := range features {
		checks = append(checks, f.feature(t, before))
	}
	cluster.KillLeader()
	after := cluster.Leader().Address
	for i, check := range checks {
		t.Run(features[i].name, func(t *testing.T) { check(t, dialer(t, after)) })
	}
}

func featureWant(t *testing.T, m stomptest.Frame, name, value string) {
	t.Helper()
	if m.Headers[name] != value {
		t.Errorf("want %s:%s in %+v", name, value, m)
	}
}

func featureDurables(_ *testing.T, dial featureDial) featureCheck {
	subscribe := func(dial featureDial) *stomptest.Conn {
		return dial("client-id:billing").
			Subscribe("/topic/prices", "activemq.subscriptionName:eu", "selector:region = 'eu'", "activemq.noLocal:true")
	}
	subscriber, producer := subscribe(dial), dial()
	subscriber.Send("/topic/prices", "its own", "region:eu")
	producer.Send("/topic/prices", "acked", "region:eu")
	producer.Send("/topic/prices", "elsewhere", "region:us")
	producer.Send("/topic/prices", "held", "region:eu")
	subscriber.Settle("ACK", subscriber.Receive("acked", "held")[0])
	return func(t *testing.T, dial featureDial) {
		producer, live := dial(), dial().Subscribe("/topic/prices")
		producer.Send("/topic/prices", "elsewhere", "region:us")
		producer.Send("/topic/prices", "while away", "region:eu")
		live.Receive("elsewhere", "while away")
		featureWant(t, subscribe(dial).Receive("held", "while away")[0], "redelivered", "true")
	}
}

func featureClientIDs(_ *testing.T, dial featureDial) featureCheck {
	dial("client-id:unique")
	return func(t *testing.T, dial featureDial) {
		holder := dial("client-id:unique")
		stomptest.Open(t, holder.RemoteAddr().String()).Refused("unique", "CONNECT", "", "client-id:unique")
	}
}

func featureSelectors(_ *testing.T, dial featureDial) featureCheck {
	c := dial()
	for _, size := range []string{"9", "10", "100"} {
		c.Send("sized", size, "size:"+size)
	}
	c.Subscribe("sized", "selector:size = 100")
	c.Settle("ACK", c.Receive("100")[0])
	return func(_ *testing.T, dial featureDial) {
		dial().Subscribe("sized", "selector:size > 9").Receive("10")
		dial().Subscribe("sized").ReceiveOnly("sized", "9")
	}
}

func featureTransactions(_ *testing.T, dial featureDial) featureCheck {
	c := dial().Subscribe("inbox")
	for _, name := range []string{"committed", "open"} {
		c.Send("inbox", name)
		c.Call("BEGIN", "transaction:"+name)
		c.Settle("ACK", c.Receive(name)[0], "transaction:"+name)
		c.Send("outbox", name, "transaction:"+name)
	}
	c.Call("COMMIT", "transaction:committed")
	return func(t *testing.T, dial featureDial) {
		featureWant(t, dial().Subscribe("inbox").ReceiveOnly("inbox", "open")[0], "redelivered", "true")
		dial().Subscribe("outbox").ReceiveOnly("outbox", "committed")
	}
}

func featureDeadLetters(_ *testing.T, dial featureDial) featureCheck {
	c := dial().Subscribe("poisoned")
	c.Send("poisoned", "poison")
	c.Settle("NACK", c.Receive("poison")[0])
	return func(t *testing.T, dial featureDial) {
		dead := dial().Subscribe("ActiveMQ.DLQ").ReceiveOnly("ActiveMQ.DLQ", "poison")[0]
		featureWant(t, dead, "original-destination", "/queue/poisoned")
		featureWant(t, dead, "dlqDeliveryFailureCause", "the consumer sent a STOMP NACK")
		dial().Subscribe("poisoned").ReceiveOnly("poisoned")
	}
}

func featureRedelivery(_ *testing.T, dial featureDial) featureCheck {
	c := dial().Subscribe("retried", "ferry-limit:1")
	c.Send("retried", "twice")
	c.Settle("NACK", c.Receive("twice")[0])
	return func(t *testing.T, dial featureDial) {
		c := dial().Subscribe("retried")
		m := c.Receive("twice")[0]
		featureWant(t, m, "redelivered", "true")
		c.Settle("NACK", m)
		dial().Subscribe("ActiveMQ.DLQ.Queue.retried").Receive("twice")
	}
}

func featureGroups(_ *testing.T, dial featureDial) featureCheck {
	c := dial().Subscribe("grouped", "activemq.prefetchSize:1")
	for _, body := range []string{"1", "2", "3"} {
		c.Send("grouped", body, "JMSXGroupID:g")
	}
	c.Settle("ACK", c.Receive("1")[0])
	return func(_ *testing.T, dial featureDial) {
		owner := dial().Subscribe("grouped", "activemq.prefetchSize:1")
		held := owner.Receive("2")[0]
		dial().Subscribe("grouped").ReceiveOnly("grouped")
		owner.Settle("ACK", held)
		owner.Receive("3")
	}
}

func featureExclusive(_ *testing.T, dial featureDial) featureCheck {
	c := dial().Subscribe("exclusive", "activemq.exclusive:true")
	c.Send("exclusive", "1")
	c.Receive("1")
	return func(_ *testing.T, dial featureDial) {
		active := dial().Subscribe("exclusive", "activemq.exclusive:true")
		standby := dial().Subscribe("exclusive", "activemq.exclusive:true")
		standby.Send("exclusive", "2")
		standby.Send("exclusive", "3")
		active.Settle("ACK", active.Receive("1", "2", "3")[0])
		active.Call("DISCONNECT")
		standby.Receive("2", "3")
	}
}

func featureConsumerPriority(_ *testing.T, dial featureDial) featureCheck {
	dial().Subscribe("ranked", "activemq.priority:9").Send("ranked", "1")
	return func(_ *testing.T, dial featureDial) {
		high := dial().Subscribe("ranked", "activemq.priority:5", "activemq.prefetchSize:3")
		low := dial().Subscribe("ranked")
		for _, body := range []string{"2", "3", "4"} {
			low.Send("ranked", body)
		}
		high.Receive("1", "2", "3")
		low.Receive("4")
	}
}

func featureBrowsing(_ *testing.T, dial featureDial) featureCheck {
	c := dial()
	c.Send("browsed", "routine")
	c.Send("browsed", "urgent", "priority:9")
	c.Subscribe("browsed", "browser:true", "ack:auto").Receive("urgent", "routine", "")
	return func(t *testing.T, dial featureDial) {
		dial().Subscribe("browsed", "browser:true", "ack:auto").Receive("urgent", "routine", "")
		featureWant(t, dial().Subscribe("browsed").ReceiveOnly("browsed", "urgent", "routine")[0], "redelivered", "")
	}
}

func featureTemporaries(_ *testing.T, dial featureDial) featureCheck {
	dial("ferry-connection:asker").Send("questions", "ping", "reply-to:/temp-queue/answers")
	return func(_ *testing.T, dial featureDial) {
		server := dial().Subscribe("questions")
		server.Send(server.Receive("ping")[0].Headers["reply-to"], "pong")
		dial("ferry-connection:asker").Subscribe("/temp-queue/answers").Receive("pong")
	}
}

func featureWildcards(_ *testing.T, dial featureDial) featureCheck {
	dial("client-id:wild").Subscribe("/topic/news.>", "activemq.subscriptionName:all").Call("DISCONNECT")
	dial().Send("/queue/site.a,/queue/site.b,/topic/news.eu", "copy")
	return func(t *testing.T, dial featureDial) {
		copies := dial().Subscribe("/queue/site.*").Receive("copy", "copy")
		if copies[0].Headers["destination"] == copies[1].Headers["destination"] {
			t.Errorf("both copies are from one queue: %+v", copies)
		}
		dial().Send("/topic/news.us.east", "later")
		dial("client-id:wild").Subscribe("/topic/news.>", "activemq.subscriptionName:all").Receive("copy", "later")
	}
}

func featureVirtualTopics(_ *testing.T, dial featureDial) featureCheck {
	const queue = "Consumer.audit.VirtualTopic.orders"
	dial().Subscribe(queue).Call("DISCONNECT")
	dial().Send("/topic/VirtualTopic.orders", "before")
	return func(_ *testing.T, dial featureDial) {
		dial().Send("/topic/VirtualTopic.orders", "after")
		dial().Subscribe(queue).ReceiveOnly(queue, "before", "after")
	}
}

func featureDuplicateIDs(_ *testing.T, dial featureDial) featureCheck {
	dial().Send("once", "first", "_AMQ_DUPL_ID:17")
	return func(_ *testing.T, dial featureDial) {
		dial().Send("once", "again", "_AMQ_DUPL_ID:17")
		dial().Subscribe("once").ReceiveOnly("once", "first")
	}
}

func featureAgeing(_ *testing.T, dial featureDial) featureCheck {
	dial().Send("aged", "old", "priority:0")
	sent := time.Now()
	return func(_ *testing.T, dial featureDial) {
		time.Sleep(time.Until(sent.Add(200 * time.Millisecond))) // Its age is the condition.
		dial().Send("aged", "new", "priority:5")
		dial().Subscribe("aged").Receive("old", "new")
	}
}

func featureExpiry(_ *testing.T, dial featureDial) featureCheck {
	expires := strconv.FormatInt(time.Now().Add(500*time.Millisecond).UnixMilli(), 10)
	dial().Send("expiring", "stale", "expires:"+expires)
	return func(t *testing.T, dial featureDial) {
		featureWant(t, dial().Subscribe("ActiveMQ.DLQ.Queue.expiring").Receive("stale")[0], "originalExpiration", expires)
		dial().Subscribe("expiring").ReceiveOnly("expiring")
	}
}

func featureScheduling(_ *testing.T, dial featureDial) featureCheck {
	c, sent := dial(), time.Now()
	c.Send("scheduled", "in half a year", "AMQ_SCHEDULED_CRON:0 0 1 "+strconv.Itoa(int(sent.AddDate(0, 6, 0).Month()))+" *")
	c.Send("scheduled", "tick", "AMQ_SCHEDULED_DELAY:1", "AMQ_SCHEDULED_PERIOD:300", "AMQ_SCHEDULED_REPEAT:2")
	return func(t *testing.T, dial featureDial) {
		c := dial().Subscribe("scheduled")
		c.Receive("tick", "tick", "tick")
		if took := time.Since(sent); took < 600*time.Millisecond {
			t.Errorf("the last repeat came after only %s", took)
		}
		c.ReceiveOnly("scheduled")
	}
}
