package broker_test

import (
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
)

func TestMessagesExpireWithoutAConsumerUnderANewLeader(t *testing.T) {
	n := start(t, withPolicy("q", broker.Policy{DeadLetter: broker.DeadLetterIndividual}))
	bodies := strings.Repeat("x ", 5000)
	c := connect(t, n)
	c.send("q", "kept")
	c.send("q", bodies, expiresAt(time.Now().UnixMilli()+300))
	n.Restart()
	c = connect(t, n)
	c.consume("ActiveMQ.DLQ.Queue.q", 10_000)
	dead := c.expect(bodies)[0]
	if m := dead.Message; m.OriginalDestination.Name != "q" || m.Expiration != 0 ||
		!strings.Contains(propertyOf(dead, message.FailureCause), "expired") || propertyOf(dead, message.OriginalExpiration) == "0" {
		t.Errorf("the dead letter is %+v", m)
	}
	holds(t, n, "q", "kept")
}

func TestRedeliveryBacksOffAndThenGivesUp(t *testing.T) {
	const delay = 40 * time.Millisecond
	n := start(t,
		withPolicy(">", broker.Policy{MaxDeliveries: 9, RedeliveryDelay: delay}),
		withPolicy("q", broker.Policy{MaxDeliveries: 3, RedeliveryBackOff: 2}))
	c := connect(t, n)
	c.send("q", "poison")
	consumer := c.consume("q", 1)
	refusedAt := time.Now()
	for attempt, wait := range []time.Duration{0, delay, 2 * delay} {
		d := c.expect("poison")[0]
		if d.Deliveries != attempt || time.Since(refusedAt) < wait-time.Millisecond {
			t.Fatalf("attempt %d counts %d deliveries and came after %v", attempt, d.Deliveries, time.Since(refusedAt))
		}
		refusedAt = time.Now()
		must(t, consumer.Return(broker.One(d.Tag), broker.Refused, "bad data", nil))
	}
	c.sync()
	if cause := propertyOf(holds(t, n, "ActiveMQ.DLQ", "poison")[0], message.FailureCause); !strings.Contains(cause, "3 deliveries was reached: bad data") {
		t.Errorf("the cause is %q", cause)
	}
}

func TestRefusedDeadLetterIsKept(t *testing.T) {
	n := start(t)
	c := connect(t, n)
	c.send("q", "poison")
	c.consume("q,ActiveMQ.DLQ", 1)
	for _, from := range []string{"q", "ActiveMQ.DLQ", "ActiveMQ.DLQ"} {
		d := c.expect("poison")[0]
		if d.Message.Destination.Name != from {
			t.Fatalf("it came from %v, want %s", d.Message.Destination, from)
		}
		must(t, d.Consumer.Return(broker.One(d.Tag), broker.Refused, "", nil))
	}
}

func TestScheduleRepeatsAcrossLeadersWithNewIDs(t *testing.T) {
	n := start(t)
	c, start := connect(t, n), time.Now()
	c.send("q", "tick", property(message.ScheduledDelay, "100"), property(message.ScheduledPeriod, "50"), property(message.ScheduledRepeat, "2"))
	c.send("q", "next-year", property(message.ScheduledDelay, "31536000000"))
	n.Restart()
	c = connect(t, n)
	consumer, ids := c.consume("q", 10), map[string]bool{}
	for _, d := range c.expect("tick tick tick") {
		ids[d.Message.MessageID()] = true
		if propertyOf(d, message.ScheduledDelay) != "" || propertyOf(d, message.ScheduledJobID) == "" {
			t.Errorf("its properties are %v", d.Message.Properties)
		}
	}
	if len(ids) != 3 || time.Since(start) < 199*time.Millisecond {
		t.Errorf("got ids %v after %v", ids, time.Since(start))
	}
	c.expectOnly(consumer, "")
}

func TestScheduledTopicMessageGoesToWhoeverSubscribesByThen(t *testing.T) {
	n := start(t)
	c := connect(t, n, alice)
	c.post("/topic/t", "due", property(message.ScheduledCron, "@every 1s"), property("colour", "red"))
	live := c.consume("/topic/t", 1)
	durable := c.consume("/topic/t", 1, broker.Subscription{Durable: "d", Selector: "colour = 'red'"})
	got := c.expect("due due")
	if got[0].Consumer == got[1].Consumer || got[0].Consumer != live && got[0].Consumer != durable {
		t.Error("one subscriber got both copies")
	}
}

func TestBadScheduleIsRefusedByName(t *testing.T) {
	c := connect(t, start(t))
	for _, bad := range [][2]string{
		{message.ScheduledDelay, "soon"}, {message.ScheduledDelay, "-5"}, {message.ScheduledPeriod, "9223372036854775807"},
		{message.ScheduledRepeat, "-1"}, {message.ScheduledCron, "* * *"}, {message.ScheduledCron, "TZ=UTC"}, {message.ScheduledCron, "0 0 30 2 *"},
	} {
		wantCode(t, c.Send(compose("q", "x", property(bad[0], bad[1])), broker.SendOptions{}), broker.Invalid, bad[0])
	}
}

func TestScheduledMessageWaitsForRoomInItsQueue(t *testing.T) {
	n := start(t, withPolicy("q", broker.Policy{MaxMessages: 2}))
	c := connect(t, n)
	c.send("q", "tick", property(message.ScheduledRepeat, "9"))
	c.send("clock", "later", property(message.ScheduledDelay, "200"))
	c.consume("clock", 1)
	c.expect("later")
	consumer := c.consume("q", 100)
	first := c.expect("tick tick")
	c.expectOnly(consumer, "")
	must(t, consumer.Ack(broker.UpTo(first[1].Tag), nil))
	for range 8 {
		ack(t, c.expect("tick")[0])
	}
}

func TestScheduledMessagesDoNotPileUpForAStalledSubscriber(t *testing.T) {
	n := start(t, func(c *broker.Config) { c.Limits.MaxSubscriberBuffer = 1024 })
	stalled := connect(t, n)
	stalled.consume("/topic/t", 1)
	connect(t, n).send("/topic/t", "tick", property(message.ScheduledRepeat, "50"))
	wantCode(t, within(t, stalled.ended), broker.LimitReached, "stopped reading")
}

func TestSpentSchedulesFreeTheirPlaceAmongTheDestinations(t *testing.T) {
	n := start(t, func(c *broker.Config) { c.Limits.MaxDestinations = 3 })
	c := connect(t, n)
	sendTo := func(topic, delay string, tx *broker.Tx) {
		eventually(t, "there is room for "+topic, func() bool {
			return c.Send(compose(topic, "x", property(message.ScheduledDelay, delay)), broker.SendOptions{Tx: tx}) == nil
		})
	}
	tx, err := c.Begin()
	must(t, err)
	sendTo("/topic/rolled-back", "1", tx)
	tx.Rollback()
	sendTo("/topic/fired", "1", nil)
	sendTo("/topic/cancelled", "3600000", nil)
	c.sync()
	wantProgress(t, 1)(n.Broker.Admin(nil).CancelScheduled(t.Context(), report.Selection{Destination: "/topic/cancelled"}, nil))
	for _, topic := range []string{"/topic/a", "/topic/b", "/topic/c"} {
		sendTo(topic, "3600000", nil)
	}
}
