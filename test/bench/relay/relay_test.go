// Package relay measures the throughput of clients that a follower relays, beside that of the leader's own:
//
//	go test -run '^$' -bench . -benchtime 1x ./test/bench/relay
package relay

import (
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/harness"
)

const (
	target = 0.7
	rounds = 5
)

var duration = flag.Duration("duration", 2*time.Second, "of each run")

func BenchmarkRelay(b *testing.B) {
	c := harness.Start(b, harness.Options{Nodes: 3, Args: []string{"--relay", "--cluster-secret=the link is encrypted"}})
	for _, load := range [][]string{
		{"pipelined, 1 KiB"},
		{"32 blocking senders", "--producers=32", "--window=1"},
		{"pipelined, 64 KiB", "--size=64KiB"},
	} {
		rate := func(n *harness.Node) float64 {
			var result struct {
				Received struct {
					Rate float64 `json:"messages_per_second"`
				}
			}
			output := c.Ferry(append([]string{"bench", "--json", "--url", "tcp://" + n.Address, "--duration", duration.String()}, load[1:]...)...)
			if err := json.Unmarshal([]byte(output), &result); err != nil || result.Received.Rate == 0 {
				b.Fatalf("the result is %s: %v", output, err)
			}
			return result.Received.Rate
		}
		var direct, relayed []float64
		for range rounds {
			direct, relayed = append(direct, rate(c.Leader())), append(relayed, rate(c.Followers()[0]))
		}
		slices.Sort(direct)
		slices.Sort(relayed)
		ratio, verdict := relayed[rounds/2]/direct[rounds/2], "PASS"
		if ratio < target {
			verdict = "MISS"
		}
		fmt.Printf("%-24s direct %8.0f/s, relayed %8.0f/s: %.2f (at least %.1f)  %s\n", load[0], direct[rounds/2], relayed[rounds/2], ratio, target, verdict)
	}
}
