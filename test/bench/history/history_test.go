//go:build linux

// Package history measures what keeping a history costs, and how fast it is searched:
//
//	go test -run '^$' -bench . -benchtime 1x -timeout 1h ./test/bench/history
package history

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/transport/admin/api"
	"github.com/ferrymq/ferry/transport/client"
)

var (
	duration = flag.Duration("duration", 4*time.Second, "of each run for throughput")
	messages = flag.Int("messages", 10_000_000, "in the history that is searched; a tenth of them are rewound")
)

const rounds = 3

func must(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func show(met bool, format string, args ...any) {
	fmt.Printf(format+"  %s\n", append(args, map[bool]string{true: "PASS", false: "MISS"}[met])...)
}

// load runs "ferry bench", and returns the messages that went through in a second.
func load(b *testing.B, c *harness.Cluster, args ...string) float64 {
	output, err := harness.Command(b, append([]string{"bench", "--json", "--url", c.FailoverURL()}, args...)...).Output()
	must(b, err)
	var result struct {
		Received struct {
			Rate float64 `json:"messages_per_second"`
		}
	}
	must(b, json.Unmarshal(output, &result))
	return result.Received.Rate
}

func BenchmarkThroughput(b *testing.B) {
	c := harness.Start(b, harness.Options{Nodes: 3, Config: "[policies.kept]\nhistory = '1h'\n[limits]\nmax_history_size = '512 MiB'\n"})
	for _, row := range [][]string{{"pipelined, 1 KiB"}, {"32 blocking senders", "--producers=32", "--window=1"}} {
		var off, on []float64
		for range rounds {
			args := append([]string{"--duration", duration.String()}, row[1:]...)
			off = append(off, load(b, c, append(args, "--destination=plain")...))
			on = append(on, load(b, c, append(args, "--destination=kept")...))
		}
		slices.Sort(off)
		slices.Sort(on)
		ratio := on[rounds/2] / off[rounds/2]
		show(ratio >= 0.85, "%-22s off %7.0f/s, on %7.0f/s: %.2f (at least 0.85)", row[0], off[rounds/2], on[rounds/2], ratio)
	}
}

// memoryAfterRestart is the node's own resident memory in KiB, which leaves out the garbage of the load before.
func memoryAfterRestart(b *testing.B, c *harness.Cluster, search func()) (kib float64) {
	n := c.Nodes[0]
	n.Stop()
	n.Start()
	c.AwaitReady()
	search()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.PID()))
	must(b, err)
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	_, err = fmt.Sscan(rest, &kib)
	must(b, err)
	return kib
}

// longestSend times a blocking sender for as long as work takes.
func longestSend(b *testing.B, sender *client.Client, work func()) (longest time.Duration) {
	ctx, stop := context.WithCancel(b.Context())
	var sending sync.WaitGroup
	sending.Go(func() {
		for ctx.Err() == nil {
			start := time.Now()
			if err := sender.Send(b.Context(), "bystander", nil); err != nil {
				b.Error(err)
				return
			}
			longest = max(longest, time.Since(start))
		}
	})
	work()
	stop()
	sending.Wait()
	return longest
}

func timed(work func()) time.Duration {
	start := time.Now()
	work()
	return time.Since(start)
}

func BenchmarkSearch(b *testing.B) {
	c := harness.Start(b, harness.Options{Config: "[policies.'kept.>']\nhistory = '24h'\n[limits]\nmax_history_size = '100 GiB'\n"})
	ctx, admin, tenth := b.Context(), api.NewClient(api.Options{Addresses: []string{c.Nodes[0].AdminAddress}}), *messages/10
	sender, err := client.Dial(ctx, c.FailoverURL(), client.Options{})
	must(b, err)
	defer func() { must(b, sender.Close(ctx)) }()
	find := func(s report.Search) (id string) {
		trace, err := admin.Trace(ctx, s)
		if must(b, err); len(trace.Stories) != 1 {
			b.Fatalf("%+v finds %+v", s, trace)
		}
		return trace.Stories[0].MessageID
	}
	needle := report.Search{CorrelationID: "kept.first-4711"}
	load(b, c, "--destination=kept.first", "--size=128", "--correlation-ids", fmt.Sprint("--count=", tenth))
	small := memoryAfterRestart(b, c, func() { find(needle) })
	load(b, c, "--destination=kept.rest", "--size=128", "--correlation-ids", fmt.Sprint("--count=", *messages-tenth))
	large := memoryAfterRestart(b, c, func() { needle.MessageID = find(needle) })
	show(large <= 1.1*small, "memory with %d messages %.0f KiB, with ten times that %.0f KiB: %.2f (at most 1.10)", tenth, small, large, large/small)

	var all time.Duration
	wait := longestSend(b, sender, func() {
		all = timed(func() {
			for _, queue := range []string{"kept.first", "kept.rest"} {
				_, err := admin.Export(ctx, report.Search{Destination: queue, Selector: "absent = 1"}, true, io.Discard)
				must(b, err)
			}
		})
	})
	for name, s := range map[string]report.Search{"id": {MessageID: needle.MessageID}, "correlation id": {CorrelationID: needle.CorrelationID}} {
		one := timed(func() { find(s) })
		show(one < all/100, "a trace by %s takes %v, reading all %d takes %v: 1/%d (under 1/100)", name, one, *messages, all, all/one)
	}
	show(wait <= 100*time.Millisecond, "the longest send while all are read takes %v (at most 100ms)", wait)
	wait = longestSend(b, sender, func() {
		back, err := admin.Rewind(ctx, report.Rewind{Search: report.Search{Destination: "kept.first", Since: time.Now().Add(-time.Hour)}}, func(report.Rewound) {})
		if must(b, err); back.Messages != int64(tenth) {
			b.Fatalf("%d messages came back", back.Messages)
		}
	})
	show(wait <= 100*time.Millisecond, "the longest send during a rewind of %d takes %v (at most 100ms)", tenth, wait)
}
