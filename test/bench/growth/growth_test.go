//go:build linux

package growth

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"
)

var (
	scale = flag.Float64("scale", 1, "multiplies the size of every load")
	nodes = flag.Int("nodes", 1, "nodes in each cluster, which share the machine's cores with the load")
)

// row is one load. It measures one or more steps, with n set to size and then to ten times that.
type row struct {
	size int
	load func(r *run, n int)
}

var rows = map[string]row{
	"selectors":        {1_000, selectors},
	"request-on-deep":  {10_000, requestsOnADeepQueue},
	"retained":         {100_000, retained},
	"producers":        {30_000, vanishedProducers},
	"wildcards":        {1_000, wildcardConsumers},
	"mqtt-sessions":    {1_900, mqttSessions},
	"dead-letters":     {5_000, deadLetters},
	"fan-out":          {2_000, fanOut},
	"expiry":           {200_000, expiry},
	"abandoned-queues": {10_000, abandonedQueues},
	"transaction":      {100_000, transaction},
}

// growth says what ten times the size means for a step, as the most that its processor time may be multiplied by.
type growth float64

const (
	standingBy growth = 2
	moreWork   growth = 12

	longestWait = 100 * time.Millisecond
)

func BenchmarkGrowth(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		var sizes [][]step
		for _, times := range []int{1, 10} {
			n := max(int(float64(rows[name].size)**scale), 1) * times
			b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
				r := start(b, *nodes, *scale)
				rows[name].load(r, n)
				sizes = append(sizes, r.steps)
				b.ReportMetric(0, "ns/op")
			})
		}
		for i := 0; len(sizes) == 2 && i < len(sizes[1]); i++ {
			if !judge(sizes[0][i], sizes[1][i]) {
				b.Fail()
			}
		}
	}
}

func judge(small, large step) (passed bool) {
	ratio, wait := large.processor.Seconds()/small.processor.Seconds(), max(small.wait, large.wait)
	verdict := map[bool]string{true: "PASS", false: "MISS"}
	cheap, quick := ratio <= float64(large.growth), wait <= longestWait
	fmt.Printf("  %-46s %6.3f s -> %6.3f s = %4.1f (at most %2.0f) %s; longest wait %3d ms (at most %d) %s; RssAnon %d -> %d MiB\n",
		large.name, small.processor.Seconds(), large.processor.Seconds(), ratio, large.growth, verdict[cheap],
		wait.Milliseconds(), longestWait.Milliseconds(), verdict[quick], small.memory>>20, large.memory>>20)
	return cheap && quick
}

// At this scale the figures mean nothing, but each load still checks what it gets.
func TestLoadsRun(t *testing.T) {
	for name, row := range rows {
		if name != "branches" {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				tryOut(t, row)
			})
		}
	}
}

func tryOut(t *testing.T, row row) {
	const tiny = 0.02
	r := start(t, 1, tiny)
	if row.load(r, int(tiny*float64(row.size))); len(r.steps) == 0 {
		t.Error("it measured nothing")
	}
}
