package broker_test

import (
	"context"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/test/solo"
)

// Each benchmark on a million messages times one job, and reports the longest that
// another session meanwhile waited for a confirmation. Run them with -benchtime 1x.

const depth = 1_000_000

func BenchmarkMatchBehindAMillion(b *testing.B) {
	n := &node{Broker: solo.Start(b).Broker}
	c := connect(b, n)
	fill(c, func(m *message.Message) { m.Properties.Set("want", message.String("no")) })
	c.send("q", "needle", property("want", "yes"))
	besideAnotherSession(b, n, func(round int) {
		consumer := c.consume("q", 1, broker.Subscription{Selector: "want IN ('yes', '" + strconv.Itoa(round) + "')"})
		c.expect("needle")
		consumer.Close(0)
	})
}

// The messages fall due in random order, and faster than they can be fired.
func BenchmarkMillionScheduled(b *testing.B) {
	n := &node{Broker: solo.Start(b).Broker}
	c, random := connect(b, n), rand.New(rand.NewPCG(1, 1))
	besideAnotherSession(b, n, func(int) {
		due := time.Now().Add(fillTime)
		fill(c, func(m *message.Message) {
			m.Properties.Set(message.ScheduledDelay, message.Long(max(time.Until(due).Milliseconds(), 1)+random.Int64N(1000)))
		})
		takeAll(c, "q")
	})
}

func BenchmarkMillionExpiring(b *testing.B) {
	for _, consumer := range []string{"none", "joining"} {
		b.Run("consumer="+consumer, func(b *testing.B) {
			n := &node{Broker: solo.Start(b).Broker}
			c, random := connect(b, n), rand.New(rand.NewPCG(1, 1))
			besideAnotherSession(b, n, func(int) {
				due := time.Now().Add(fillTime)
				fill(c, func(m *message.Message) { m.Expiration = due.UnixMilli() - random.Int64N(100) })
				if time.Sleep(time.Until(due)); consumer != "none" {
					defer c.consume("q", 1).Close(0)
				}
				takeAll(c, "ActiveMQ.DLQ")
			})
		})
	}
}

// fillTime is long enough to send all messages before the first is due. It is part of the times reported.
const fillTime = 5 * time.Second

func fill(c *client, edit option) {
	m := compose("q", "hay")
	for range depth {
		edit(m)
		must(c.t, c.Send(m, broker.SendOptions{}))
	}
	c.sync()
}

func takeAll(c *client, from string) {
	consumer := c.consume(from, 1000, broker.Subscription{AutoAck: true})
	for range depth {
		<-c.deliveries
	}
	consumer.Close(broker.AllSeen)
}

func besideAnotherSession(b *testing.B, n *node, job func(round int)) {
	other, longest := connect(b, n), make(chan time.Duration, 1)
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	go func() {
		var worst time.Duration
		for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			start := time.Now()
			if other.Send(compose("other", "probe"), broker.SendOptions{}) == nil && other.Sync(ctx) == nil {
				worst = max(worst, time.Since(start))
			}
		}
		longest <- worst
	}()
	for round := 0; b.Loop(); round++ {
		job(round)
	}
	stop()
	b.ReportMetric(float64((<-longest).Milliseconds()), "ms-longest-wait")
}

// BenchmarkIdleAfterABurst reports the memory of a connection some seconds after it took 4,000 messages at once.
func BenchmarkIdleAfterABurst(b *testing.B) {
	const connections, burst = 200, 4000
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	n := &node{Broker: solo.Start(b).Broker}
	publisher, before, kept := connect(b, n), heap(), 0.0
	for b.Loop() {
		sessions := make([]*broker.Session, connections)
		for i := range sessions {
			sessions[i] = n.Broker.Internal("")
			_, err := sessions[i].Subscribe(broker.Subscription{Destination: message.ParseDestination("/topic/t"), Prefetch: burst, AutoAck: true})
			must(b, err)
		}
		publisher.send("/topic/t", strings.Repeat("x ", burst))
		for _, s := range sessions {
			go func() { _ = s.Pump(discard{}) }()
			written := make(chan struct{})
			s.Then(func() error { close(written); return nil })
			within(b, written)
		}
		time.Sleep(6 * time.Second)
		kept = heap() - before
		for _, s := range sessions {
			s.Close(nil)
		}
	}
	b.ReportMetric(kept/connections/1024, "KiB/connection")
}

type discard struct{}

func (discard) Deliver(*broker.Delivery) error { return nil }
func (discard) Reply([]byte) error             { return nil }
func (discard) Flush() error                   { return nil }

// BenchmarkWildcardOverIdleQueues takes messages one by one from the only busy queue of 10,000.
func BenchmarkWildcardOverIdleQueues(b *testing.B) {
	c := connect(b, &node{Broker: solo.Start(b).Broker})
	for i := range 10_000 {
		must(b, c.CheckSend(message.ParseDestination("q."+strconv.Itoa(i))))
	}
	c.consume("q.*", 100)
	for b.Loop() {
		c.send("q.0", strings.Repeat("x ", 1000))
		for range 1000 {
			ack(b, <-c.deliveries)
		}
	}
}
