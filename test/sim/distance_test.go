package sim

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ferrymq/ferry/cluster/host"
	"github.com/ferrymq/ferry/test/internal/history"
	"github.com/ferrymq/ferry/test/sim/internal/memnet"
	"github.com/ferrymq/ferry/transport/client"
)

// medianWait has blocking senders next to the leader send a few times each, from different moments on.
func (w *world) medianWait(senders int, apart time.Duration) time.Duration {
	const sends = 20
	leader, _ := w.near.leader()
	waits := make([]time.Duration, senders*sends)
	var sending sync.WaitGroup
	for i := range senders {
		c, err := client.Dial(w.ctx, "tcp://"+leader.clientAddress(), client.Options{Host: &host.Host{Network: w.network.Attach(clientMachine)}})
		if err != nil {
			w.fail(err)
			break
		}
		defer func() { _ = c.Close(context.Background()) }()
		sending.Go(func() {
			time.Sleep(time.Until(time.Now().Truncate(time.Minute).Add(time.Minute)) + time.Duration(i)*apart)
			for n := range sends {
				start := time.Now()
				if err := c.Send(w.ctx, "orders", nil); err != nil {
					w.fail(err)
				}
				waits[i*sends+n] = time.Since(start)
			}
		})
	}
	sending.Wait()
	slices.Sort(waits)
	return waits[len(waits)/2]
}

// Virtual time leaves out the processor and its noise, so this shows the batching rule alone.
func TestBlockingSendersDoNotWaitOutEachOthersRoundTrips(t *testing.T) {
	for latency, syncTime := range map[time.Duration]time.Duration{time.Millisecond: 300 * time.Microsecond, 10 * time.Millisecond: 2 * time.Millisecond} {
		t.Run(fmt.Sprint(latency), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				w := newWorld(shape{voters: 3, latency: time.Microsecond, syncTime: syncTime, logSize: 64 << 20}, new(history.Recorder))
				defer w.close()
				for i, n := range w.nodes {
					w.network.Impose(between(n, w.nodes[:i], memnet.Rule{Delay: latency})...)
					n.start()
				}
				if w.awaitWhole(); w.ctx.Err() != nil {
					t.Fatal(context.Cause(w.ctx))
				}
				one, many := w.medianWait(1, 0), w.medianWait(32, latency/7)
				if t.Logf("one sender waits %v, and 32 wait %v", one, many); w.ctx.Err() != nil || many > one*13/10 {
					t.Error("that is over 1.3 times as long, or the run has failed: ", context.Cause(w.ctx))
				}
			})
		})
	}
}
