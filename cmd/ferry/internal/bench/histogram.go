package bench

import (
	"math"
	"math/bits"
	"sync/atomic"
	"time"
)

// Each doubling of microseconds is cut into this many slots, so a percentile is within 2%.
const (
	slotBits         = 6
	slotsPerDoubling = 1 << slotBits
)

// histogram counts latencies from many goroutines.
type histogram struct {
	count atomic.Int64
	slots [(64 - slotBits) * slotsPerDoubling]atomic.Int64
}

func (h *histogram) add(latency time.Duration) {
	micros := uint64(max(latency.Microseconds(), 0))
	shift := max(bits.Len64(micros)-slotBits-1, 0)
	h.slots[shift*slotsPerDoubling+int(micros>>shift)].Add(1)
	h.count.Add(1)
}

// slotEnd returns the microseconds that all of a slot's latencies are below.
func slotEnd(slot int) uint64 {
	shift := max(slot/slotsPerDoubling-1, 0)
	return uint64(slot-shift*slotsPerDoubling+1) << shift
}

// Latency sums up a histogram, in milliseconds.
type Latency struct {
	P50       float64  `json:"p50_ms"`
	P90       float64  `json:"p90_ms"`
	P99       float64  `json:"p99_ms"`
	P999      float64  `json:"p999_ms"`
	Max       float64  `json:"max_ms"`
	Histogram []Bucket `json:"histogram"`
}

// Bucket counts the latencies below a bound, and not below the previous bucket's, which is half of it.
type Bucket struct {
	Below float64 `json:"below_ms"`
	Count int64   `json:"count"`
}

func (h *histogram) latency() Latency {
	l := Latency{Histogram: []Bucket{}}
	total, seen := float64(h.count.Load()), int64(0)
	percentiles := map[float64]*float64{0.5: &l.P50, 0.9: &l.P90, 0.99: &l.P99, 0.999: &l.P999}
	for slot := range h.slots {
		n := h.slots[slot].Load()
		if n == 0 {
			continue
		}
		seen += n
		l.Max = float64(slotEnd(slot)) / 1000
		for share, percentile := range percentiles {
			if *percentile == 0 && float64(seen) >= math.Ceil(share*total) {
				*percentile = l.Max
			}
		}
		l.count(float64(uint64(1)<<bits.Len64(slotEnd(slot)-1))/1000, n)
	}
	return l
}

// count adds n to the last bucket, after adding buckets up to that bound.
func (l *Latency) count(below float64, n int64) {
	if len(l.Histogram) == 0 {
		l.Histogram = append(l.Histogram, Bucket{Below: below})
	}
	for last := l.Histogram[len(l.Histogram)-1].Below; last < below; last *= 2 {
		l.Histogram = append(l.Histogram, Bucket{Below: 2 * last})
	}
	l.Histogram[len(l.Histogram)-1].Count += n
}
