//go:build external && linux

package standby

import (
	"context"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/sites"
	"github.com/ferrymq/ferry/transport/client"
)

const queue = "bench"

var body = make([]byte, 1<<10)

// load is a way of sending: so many senders, each with so many sends unconfirmed.
type load struct {
	name            string
	senders, window int
	rate            float64 // messages a second in all, or 0 for as many as possible
}

var (
	single    = load{name: "one blocking sender", senders: 1, window: 1}
	blocking  = load{name: "32 blocking senders", senders: 32, window: 1}
	pipelined = load{name: "pipelined", senders: 1, window: 500}
)

func (l load) at(rate float64) load {
	l.rate = rate
	return l
}

// outcome is what a load got.
type outcome struct {
	rate  float64
	sent  int
	waits []time.Duration // for each window's confirmations, sorted
}

// run sends, and consumes what it sends, for as long as during takes.
func (l load) run(b *testing.B, nodes []*harness.Node, during func()) (o outcome) {
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	var clients []*client.Client
	for range l.senders + 1 {
		clients = append(clients, sites.Dial(b, nodes...))
	}
	subscription, err := clients[l.senders].Subscribe(ctx, queue)
	must(b, err)
	var workers errgroup.Group
	workers.Go(func() error {
		for m, err := subscription.Receive(ctx); err == nil; m, err = subscription.Receive(ctx) {
			m.AckNoWait()
		}
		return nil
	})
	start, waits := time.Now(), make([][]time.Duration, l.senders)
	for i := range waits {
		workers.Go(func() (err error) {
			waits[i], err = l.send(b.Context(), clients[i], ctx.Done())
			return err
		})
	}
	during()
	stop()
	must(b, workers.Wait())
	o.waits = slices.Sorted(slices.Values(slices.Concat(waits...)))
	o.sent = len(o.waits) * l.window
	o.rate = float64(o.sent) / time.Since(start).Seconds()
	for _, c := range clients {
		must(b, c.Close(b.Context()))
	}
	return o
}

// send finishes the window that it is in when it is told to stop.
func (l load) send(ctx context.Context, c *client.Client, stop <-chan struct{}) (waits []time.Duration, err error) {
	for start := time.Now(); ; {
		if l.rate > 0 {
			time.Sleep(time.Until(start.Add(time.Duration(float64(len(waits)*l.window*l.senders) / l.rate * float64(time.Second)))))
		}
		began := time.Now()
		var last *client.Confirmation
		for range l.window {
			if last, err = c.SendAsync(ctx, queue, body); err != nil {
				return waits, err
			}
		}
		if err := last.Wait(ctx); err != nil {
			return waits, err
		}
		waits = append(waits, time.Since(began))
		select {
		case <-stop:
			return waits, nil
		default:
		}
	}
}

// processorTime returns what the nodes have used so far.
func processorTime(b *testing.B, nodes []*harness.Node) (used time.Duration) {
	for _, n := range nodes {
		var clock unix.Timespec
		const scheduled = 2 // as clock_getcpuclockid names a process's clock
		must(b, unix.ClockGettime(int32(^n.PID()<<3|scheduled), &clock))
		used += time.Duration(clock.Nano())
	}
	return used
}

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
