//go:build linux

package growth

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/harness"
)

var (
	scale    = flag.Float64("scale", 1, "multiplies the size of every load")
	nodes    = flag.Int("nodes", 1, "nodes in each cluster, which share the machine's cores with the load")
	rounds   = flag.Int("rounds", 1, "how often each load runs at each size: processor time is the median, and the other figures the worst")
	ferry    = flag.String("ferry", "", "the `binary` to run, if not one built from this tree")
	profiles = flag.String("profiles", "", "a `directory` for a CPU profile of the leader in each step")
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
		var sizes [2][][]step // by round
		for range *rounds {
			for size, times := range []int{1, 10} {
				n := max(int(float64(rows[name].size)**scale), 1) * times
				b.Run(fmt.Sprintf("%s/%d", name, n), func(b *testing.B) {
					r := start(b, harness.Options{Nodes: *nodes}, *scale)
					rows[name].load(r, n)
					sizes[size] = append(sizes[size], r.steps)
					b.ReportMetric(0, "ns/op")
				})
			}
		}
		for i := 0; len(sizes[0]) > 0 && len(sizes[1]) > 0 && i < len(sizes[1][0]); i++ {
			if !judge(summary(sizes[0], i), summary(sizes[1], i)) {
				b.Fail()
			}
		}
	}
}

// summary is one step over all rounds.
func summary(rounds [][]step, i int) step {
	slices.SortFunc(rounds, func(a, b []step) int { return cmp.Compare(a[i].processor, b[i].processor) })
	s := rounds[len(rounds)/2][i]
	for _, steps := range rounds {
		s.wait, s.memory = max(s.wait, steps[i].wait), max(s.memory, steps[i].memory)
	}
	return s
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
	r := start(t, harness.Options{}, tiny)
	if row.load(r, int(tiny*float64(row.size))); len(r.steps) == 0 {
		t.Error("it measured nothing")
	}
}
