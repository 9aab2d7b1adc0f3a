package broker_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
)

func TestResendIsStoredOncePerDestinationAcrossLeaders(t *testing.T) {
	n := start(t)
	for range 2 {
		c := connect(t, n)
		c.send("one", "a a", sentBy("p", 1))
		c.send("one,two", "b b", property(message.DuplicateID, "order-17"))
		c.send("two", "c", sentBy("p", 1))
		c.send("two", "d", sentBy("other", 1))
		c.send("two", "e", sentBy("other", 2))
		n.Restart()
	}
	holds(t, n, "one", "a b")
	holds(t, n, "two", "b c d e")
}

func TestLimitsRefuseByNameAndSpareOtherDestinations(t *testing.T) {
	n := start(t,
		withPolicy(">", broker.Policy{WhenFull: broker.WhenFullRefuse}),
		withPolicy("few", broker.Policy{MaxMessages: 2}),
		withPolicy("small", broker.Policy{MaxBytes: 150}),
		withPolicy("held", broker.Policy{MaxMessages: 1, WhenFull: broker.WhenFullHold, HoldTimeout: time.Millisecond}),
		func(c *broker.Config) {
			c.Limits.MaxStoreSize, c.Limits.MaxMessageSize, c.Limits.MaxDestinations = 2000, 1900, 4
		})
	c := connect(t, n)
	c.post("few", "a", sentBy("p", 1))
	c.post("few", "b")
	c.post("small", strings.Repeat("x", 100))
	c.post("held", "a")
	c.post("other", "a")
	for _, refused := range []struct {
		to   string
		size int
		code broker.Code
		text string
	}{
		{"few", 1, broker.LimitReached, "limit of 2 messages"},
		{"other,few", 1, broker.LimitReached, "limit of 2 messages"},
		{"small", 100, broker.LimitReached, "limit of 150 bytes"},
		{"small", 151, broker.TooLarge, "limit of 150 bytes"},
		{"held", 1, broker.LimitReached, "limit of 1 messages"},
		{"other", 1900, broker.LimitReached, "store has reached its limit of 2000"},
		{"other", 1901, broker.TooLarge, "size limit of 1900"},
		{"fifth", 1, broker.LimitReached, "limit of 4 destinations"},
	} {
		wantCode(t, c.Send(compose(refused.to, strings.Repeat("x", refused.size)), broker.SendOptions{}), refused.code, refused.text)
	}
	c.sync()
	c.send("few", "a", sentBy("p", 1)) // a resend needs no room
	holds(t, n, "other", "a")
}

func TestHeldProducerGoesOnOnceThereIsRoom(t *testing.T) {
	n := start(t, withPolicy("q", broker.Policy{MaxMessages: 1, HoldTimeout: time.Hour}))
	producer, c := connect(t, n), connect(t, n)
	producer.send("q", "a")
	if err := producer.Send(compose("q", "b"), broker.SendOptions{NoHold: true}); !errors.Is(err, broker.ErrWouldHold) {
		t.Fatalf("got %v", err)
	}
	sent := make(chan error)
	go func() { sent <- producer.Send(compose("q", "b"), broker.SendOptions{}) }()
	c.consume("q", 10)
	ack(t, c.expect("a")[0])
	must(t, within(t, sent))
	c.expect("b")
}

func TestClientThatReadsNoRepliesIsDisconnected(t *testing.T) {
	c := connect(t, start(t))
	c.stall.Lock()
	for range 40 {
		c.Reply(make([]byte, 1<<20))
	}
	c.stall.Unlock()
	wantCode(t, within(t, c.ended), broker.LimitReached, "unread")
}

func TestLargeMessagesSentTogetherKeepToTheLimit(t *testing.T) {
	n := start(t, withPolicy("q", broker.Policy{MaxMessages: 1, WhenFull: broker.WhenFullRefuse}))
	const senders = 3
	body, results := strings.Repeat("x", 12<<20), make(chan error)
	for range senders {
		c, m := connect(t, n), compose("q", body)
		go func() { results <- c.Send(m, broker.SendOptions{}) }()
	}
	accepted := 0
	for range senders {
		if within(t, results) == nil {
			accepted++
		}
	}
	if accepted != 1 {
		t.Errorf("%d messages were accepted", accepted)
	}
}
