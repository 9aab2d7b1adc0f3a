package broker_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
)

// pageThrough returns the bodies and the ids on all pages of a browse.
func pageThrough(t testing.TB, a *broker.Admin, ask report.Browse) (bodies string, ids []string) {
	t.Helper()
	var words []string
	for {
		next, err := a.Browse(t.Context(), ask, func(s *report.Stored) {
			words, ids = append(words, string(s.Message.Body)), append(ids, s.ID)
		})
		if err != nil {
			t.Fatal(err)
		}
		if ask.After = next; next == "" {
			return strings.Join(words, " "), ids
		}
	}
}

// wantProgress returns a check of a change's result: how many it changed, and why it left others.
func wantProgress(t *testing.T, changed int64, skipped ...string) func(report.Progress, error) {
	return func(p report.Progress, err error) {
		t.Helper()
		must(t, err)
		told := fmt.Sprint(p.Skipped)
		if p.Changed != changed || len(p.Skipped) != len(skipped) || slices.ContainsFunc(skipped, func(s string) bool { return !strings.Contains(told, s) }) {
			t.Fatalf("got %+v, want %d changed and %q left", p, changed, skipped)
		}
	}
}

func awaitCause(t *testing.T, n *node, destination string, cause report.Cause, words string) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Millisecond) {
		why, err := n.Broker.Admin(nil).Why(destination)
		must(t, err)
		if slices.ContainsFunc(why.Reasons, func(r report.Reason) bool { return r.Cause == cause && strings.Contains(r.Text, words) }) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s has the reasons %+v, want %s with %q", destination, why.Reasons, cause, words)
		}
	}
}

func everythingIn(name string) report.Selection { return report.Selection{Destination: name} }

func TestAdminBrowsesAnyPageSizeInOrderOfDelivery(t *testing.T) {
	n := start(t, func(c *broker.Config) { c.Limits.PageSize = 2 })
	c, a := connect(t, n), n.Broker.Admin(nil)
	c.send("q", "a b", property("k", "v"))
	c.send("q", "low", priority(0), property("k", "v"))
	c.send("q", "c d e")
	c.send("q", "high", priority(9), property("k", "v"))
	for limit := 1; limit <= 8; limit++ {
		for selector, want := range map[string]string{"": "high a b c d e low", "k = 'v'": "high a b low", "k = 'w'": ""} {
			if got, _ := pageThrough(t, a, report.Browse{Destination: "q", Selector: selector, Limit: limit}); got != want {
				t.Errorf("pages of %d with %q give %q", limit, selector, got)
			}
		}
	}
	if got := holds(t, n, "q", "high a b c d e low"); got[0].Deliveries != 0 {
		t.Error("browsing counted as a delivery")
	}
}

func TestAdminShowsALargeMessagesSizeAndWholeBody(t *testing.T) {
	n, body := start(t), strings.Repeat("x", 3<<20)
	connect(t, n).send("q", body)
	a := n.Broker.Admin(nil)
	var stored report.Stored
	_, err := a.Browse(t.Context(), report.Browse{Destination: "q"}, func(s *report.Stored) { stored = *s })
	must(t, err)
	m, err := a.Message("q", stored.ID)
	must(t, err)
	if stored.BodySize != int64(len(body)) || string(m.Body) != body {
		t.Fatalf("the size is %d and the body has %d bytes", stored.BodySize, len(m.Body))
	}
	wantProgress(t, 1)(a.Delete(t.Context(), everythingIn("q"), nil))
	_, err = a.Message("q", stored.ID)
	wantCode(t, err, broker.NotFound, stored.ID)
}

func TestAdminLeavesHeldMessagesAndRespectsTheTargetsLimit(t *testing.T) {
	n := start(t, withPolicy("small", broker.Policy{MaxMessages: 2}))
	c, a := connect(t, n), n.Broker.Admin(nil)
	c.send("q", "held a b c d e")
	c.consume("q", 1)
	c.expect("held")
	_, ids := pageThrough(t, a, report.Browse{Destination: "q", Limit: 10})

	wantProgress(t, 1, "not in")(a.Delete(t.Context(), report.Selection{Destination: "q", IDs: []string{ids[5], ids[5], "16"}}, nil))
	wantProgress(t, 2, "held", "limit of 2 messages:2")(a.Move(t.Context(), everythingIn("q"), "small", nil))
	wantProgress(t, 1, "held")(a.Move(t.Context(), report.Selection{Destination: "q", Limit: 1}, "other", nil))
	wantCode(t, a.Remove(t.Context(), "q"), broker.InUse, "consumer")
	n.Restart()
	holds(t, n, "q", "held d")
	holds(t, n, "small", "a b")
	holds(t, n, "other", "c")
}

func TestAdminMoveRacingAConsumerGivesEachMessageToOne(t *testing.T) {
	const count = 10_000
	n := start(t)
	c, a := connect(t, n), n.Broker.Admin(nil)
	for i := range count {
		c.post("q", strconv.Itoa(i))
	}
	c.sync()
	holds(t, n, "parked", "") // so that it exists even if the consumer takes all
	consumer := c.consume("q", 10, broker.Subscription{AutoAck: true})
	moved, err := a.Move(t.Context(), report.Selection{Destination: "q", Selector: "JMSPriority = 4"}, "parked", nil)
	must(t, err)
	var all []string
	for range count - moved.Changed {
		all = append(all, string(within(t, c.deliveries).Message.Body))
	}
	c.expectOnly(consumer, "")
	parked, _ := pageThrough(t, a, report.Browse{Destination: "parked", Limit: 1000})
	all = append(all, strings.Fields(parked)...)
	if slices.Sort(all); len(all) != count || len(slices.Compact(all)) != count {
		t.Fatalf("%d were moved, and %d accounted for", moved.Changed, len(all))
	}
}

func TestAdminChangeStopsWhenAskedAndIgnoresLaterArrivals(t *testing.T) {
	const count = 5000
	n := start(t)
	c, a := connect(t, n), n.Broker.Admin(nil)
	c.send("q", strings.Repeat("old ", count))
	ctx, cancel := context.WithCancel(t.Context())
	first, err := a.Delete(ctx, report.Selection{Destination: "q"}, func(report.Progress) { cancel() })
	if !errors.Is(err, context.Canceled) || first.Changed == 0 || first.Changed == count {
		t.Fatalf("got %+v, %v", first, err)
	}
	arrivals := ""
	wantProgress(t, count-first.Changed)(a.Delete(t.Context(), everythingIn("q"), func(report.Progress) {
		c.send("q", "new", priority(0))
		arrivals += "new "
	}))
	holds(t, n, "q", arrivals)
}

func TestAdminReplaysToTheQueueOrSubscriptionThatFailed(t *testing.T) {
	n := start(t)
	c, other := connect(t, n, broker.Client{ClientID: "a/b"}), connect(t, n, broker.Client{ClientID: "other"})
	other.consume("topic://t", 0, broker.Subscription{Durable: "s"})
	for _, from := range [][2]string{{"topic://t", "s"}, {"topic://u", "gone"}, {"q", ""}} {
		consumer := c.consume(from[0], 1, broker.Subscription{Durable: from[1]})
		c.send(from[0], "x")
		must(t, consumer.Return(broker.One(c.expect("x")[0].Tag), broker.Rejected, "", nil))
		consumer.Close(0)
	}
	c.send("ActiveMQ.DLQ", "stray")
	n.Restart()
	a := n.Broker.Admin(nil)
	must(t, a.Remove(t.Context(), "q"))
	must(t, a.Remove(t.Context(), "subscription://a%2Fb/gone"))

	wantProgress(t, 2, "not a dead letter", "no longer exists")(a.Replay(t.Context(), everythingIn("ActiveMQ.DLQ"), nil))
	if d := holds(t, n, "q", "x")[0]; d.Deliveries != 0 || propertyOf(d, message.FailureCause) != "" {
		t.Errorf("the replayed message is %+v", d.Message)
	}
	subscriptions := a.Subscriptions()
	for _, s := range subscriptions {
		if got, _ := pageThrough(t, a, report.Browse{Destination: s.Name}); got != "x" || len(subscriptions) != 2 {
			t.Errorf("%s, one of %d, holds %q", s.Name, len(subscriptions), got)
		}
	}
}

func TestAdminPurgesMessagesThatAwaitRedelivery(t *testing.T) {
	n := start(t, withPolicy("q", broker.Policy{RedeliveryDelay: time.Hour}))
	c, a := connect(t, n), n.Broker.Admin(nil)
	consumer := c.consume("q", 5)
	c.send("q", "a b")
	must(t, consumer.Return(broker.UpTo(c.expect("a b")[1].Tag), broker.Failed, "", nil))
	awaitCause(t, n, "q", report.Delayed, "2 messages")
	wantProgress(t, 1)(a.Delete(t.Context(), report.Selection{Destination: "q", Limit: 1}, nil))
	awaitCause(t, n, "q", report.Delayed, "1 message is")
	wantProgress(t, 1)(a.Move(t.Context(), everythingIn("q"), "now", nil))
	awaitCause(t, n, "q", report.Empty, "")
	holds(t, n, "now", "b")
}

func TestAdminCancelsAMessageThatKeepsFiring(t *testing.T) {
	n := start(t)
	c, a := connect(t, n), n.Broker.Admin(nil)
	c.consume("topic://t", 1)
	c.send("topic://t", "tick", property(message.ScheduledPeriod, "1"), property(message.ScheduledRepeat, "-1"))
	c.expect("tick")
	awaitCause(t, n, "topic://t", report.PrefetchFull, "1 message is unacknowledged")
	wantProgress(t, 1)(a.CancelScheduled(t.Context(), everythingIn("topic://t"), nil))
	if left := n.Broker.Totals().Scheduled; left != 0 {
		t.Fatalf("%d are still scheduled", left)
	}
}

func TestAdminExplainsConsumersAndTransactions(t *testing.T) {
	n := start(t)
	c := connect(t, n, broker.Client{RemoteAddress: "127.0.0.1:5555"})
	awaitCause(t, n, "topic://nobody", report.NoConsumer, "topic")

	consumer := c.consume("q", 0, broker.Subscription{Exclusive: true})
	connect(t, n).consume("q", 10)
	c.send("q", "a")
	awaitCause(t, n, "q", report.NoCredit, "127.0.0.1:5555")
	awaitCause(t, n, "q", report.Exclusive, "127.0.0.1:5555")
	consumer.SetPrefetch(5)
	awaitCause(t, n, "q", report.Unacknowledged, "1 message")

	tx, err := c.Begin()
	must(t, err)
	must(t, consumer.Ack(broker.One(c.expect("a")[0].Tag), tx))
	must(t, c.Send(compose("q", "b"), broker.SendOptions{Tx: tx}))
	awaitCause(t, n, "q", report.InTransaction, "has acknowledged 1 message")
	awaitCause(t, n, "q", report.InTransaction, "have sent it 1 message")

	deaf := connect(t, n)
	deaf.stall.Lock()
	defer deaf.stall.Unlock()
	deaf.consume("auto", 1, broker.Subscription{AutoAck: true})
	c.send("auto", "a b")
	awaitCause(t, n, "auto", report.NotReading, "")
}

func TestAdminKeepsUsersToTheirRights(t *testing.T) {
	names := func(texts ...string) (list []message.Destination) {
		for _, text := range texts {
			list = append(list, message.ParseDestination(text))
		}
		return list
	}
	hash, err := bcrypt.GenerateFromPassword([]byte("pw"), bcrypt.MinCost)
	must(t, err)
	all, own := names(">", "topic://>"), names("own.>", "ActiveMQ.DLQ", "Consumer.>")
	control, err := access.New(access.Config{Accounts: []access.Account{
		{Name: "root", PasswordHash: string(hash), Read: all, Write: all, Admin: all},
		{Name: "guest", PasswordHash: string(hash), Read: own, Write: own, Admin: append(names("unreadable"), own...)},
	}})
	must(t, err)
	n := start(t, func(c *broker.Config) { c.Access = control })
	root := connect(t, n, broker.Client{ClientID: "id", Credentials: access.Credentials{User: "root", Password: "pw"}})
	must(t, root.CreateTemporary(message.ParseDestination("temp-queue://reply")))
	root.consume("topic://secret", 0, broker.Subscription{Durable: "s"})
	root.consume("Consumer.A.VirtualTopic.secret", 0)
	consumer := root.consume("secret", 1)
	root.send("secret,unreadable,temp-queue://reply,topic://secret,topic://VirtualTopic.secret", "x")
	must(t, consumer.Return(broker.One(root.expect("x")[0].Tag), broker.Rejected, "", nil))
	root.sync()

	user, err := control.Login(t.Context(), access.Credentials{User: "guest", Password: "pw"})
	must(t, err)
	guest := n.Broker.Admin(user)
	for _, name := range []string{"secret", "unreadable", "temp-queue://reply", "subscription://id/s", "Consumer.A.VirtualTopic.secret"} {
		_, browsing := guest.Browse(t.Context(), report.Browse{Destination: name}, func(*report.Stored) {})
		_, moving := guest.Move(t.Context(), everythingIn(name), "own.q", nil)
		_, probing := guest.Delete(t.Context(), report.Selection{Destination: name, Selector: "a = 1"}, nil)
		if browsing == nil || moving == nil || probing == nil {
			t.Errorf("%s: browsing gave %v, moving %v and a selector %v", name, browsing, moving, probing)
		}
	}
	wantProgress(t, 0, "the user has no right to the place where it failed")(guest.Replay(t.Context(), everythingIn("ActiveMQ.DLQ"), nil))
	wantProgress(t, 1)(guest.Delete(t.Context(), everythingIn("unreadable"), nil))
	wantCode(t, guest.Disconnect(root.ID()), broker.Forbidden, "guest")

	destinations, err := guest.Destinations("")
	must(t, err)
	consumers, err := guest.Consumers("")
	must(t, err)
	if len(destinations) != 3 || len(consumers) != 1 || len(guest.Subscriptions())+len(guest.Connections()) != 0 {
		t.Errorf("guest sees %+v and %+v", destinations, consumers)
	}
}

// BenchmarkAdminOnAMillionMessages times a search that finds nothing, a move and a purge.
func BenchmarkAdminOnAMillionMessages(b *testing.B) {
	const count = 1_000_000
	n := start(b)
	s, a := n.Broker.Internal(""), n.Broker.Admin(nil)
	timed := func(unit string, work func() (report.Progress, error)) {
		start := time.Now()
		if p, err := work(); err != nil || p.Examined != count {
			b.Fatal(p, err)
		}
		b.ReportMetric(time.Since(start).Seconds(), unit)
	}
	for b.Loop() {
		for m, i := compose("q", strings.Repeat("x", 128)), 0; i < count; i++ {
			if err := s.Send(m, broker.SendOptions{}); err != nil {
				b.Fatal(err)
			}
		}
		if err := s.Sync(b.Context()); err != nil {
			b.Fatal(err)
		}
		timed("s/search", func() (report.Progress, error) {
			return a.Delete(b.Context(), report.Selection{Destination: "q", Selector: "k = 1"}, nil)
		})
		timed("s/move", func() (report.Progress, error) { return a.Move(b.Context(), everythingIn("q"), "parked", nil) })
		timed("s/purge", func() (report.Progress, error) { return a.Delete(b.Context(), everythingIn("parked"), nil) })
	}
}
