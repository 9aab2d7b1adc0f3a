// Package pace tunes the Go runtime for a broker: how often it collects garbage, and how often its threads wake.
package pace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// minGoal is how large a heap may always grow. Bodies pass through it, so with less the collector would run many times a second.
	minGoal      = 48 << 20
	minHeadroom  = 16 << 20
	sharePercent = 15 // of the live heap
	// scannedPercent is of what holds pointers, as queues and connections do and waiting messages do not.
	// A collection costs by that, so with half as much the collector would take a third of the processor time as they multiply.
	scannedPercent = 100

	// Go collects no heap smaller than 4 MiB times the percentage, so a higher one would overshoot.
	maxPercent = 100 * minGoal / (4 << 20)
)

// Start keeps the collector's headroom small, unless GOGC or GOMEMLIMIT is set. Go's default lets
// the heap grow to twice what is live, which would double the cost of every waiting message.
func Start() {
	if os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		adjust(struct{}{})
	}
}

func adjust(struct{}) {
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	metrics.Read(samples)
	debug.SetGCPercent(percent(samples[0].Value.Uint64(), samples[1].Value.Uint64()+samples[2].Value.Uint64(), samples[3].Value.Uint64()))
	// The next collection frees this object, and so calls adjust again. It holds a pointer, which
	// keeps it from sharing a block with small objects that live on.
	runtime.AddCleanup(new(*int), adjust, struct{}{})
}

// percent returns the GOGC for the wanted headroom. Go takes it of the live heap and the roots together.
func percent(live, roots, scanned uint64) int {
	headroom := max(minHeadroom, minGoal-min(live, minGoal), live*sharePercent/100, (min(scanned, live)+roots)*scannedPercent/100)
	base := max(live+roots, 1)
	return int(min(max((100*headroom+base/2)/base, 1), maxPercent))
}
