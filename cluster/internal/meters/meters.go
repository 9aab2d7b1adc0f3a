// Package meters counts what a node has done since its process started.
package meters

import (
	"slices"
	"sync/atomic"
	"time"
)

var latencyBounds = [...]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond,
	10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 5 * time.Second,
}

// Meters holds one node's counters.
type Meters struct {
	Elections, LeaderChanges      atomic.Uint64
	Batches, BatchBytes           atomic.Uint64
	Snapshots, SnapshotsInstalled atomic.Uint64
	Repairs                       atomic.Uint64
	CommitLatency, SyncLatency    Latencies
}

// Latencies counts durations by their size.
type Latencies struct {
	buckets [len(latencyBounds) + 1]atomic.Uint64
	sum     atomic.Int64
	recent  atomic.Int64
}

// Observe counts one duration.
func (l *Latencies) Observe(d time.Duration) {
	i, _ := slices.BinarySearch(latencyBounds[:], d)
	l.buckets[i].Add(1)
	l.sum.Add(int64(d))
	recent := l.recent.Load()
	l.recent.Store(recent + (int64(d)-recent)/recentWeight)
}

// recentWeight is about how many durations make up Recent.
const recentWeight = 16

// Recent returns a moving average.
func (l *Latencies) Recent() time.Duration { return time.Duration(l.recent.Load()) }

// Histogram is a reading of Latencies.
type Histogram struct {
	Bounds []time.Duration
	Counts []uint64 // cumulative
	Count  uint64
	Sum    time.Duration
}

// Read returns the counts so far.
func (l *Latencies) Read() Histogram {
	h := Histogram{Bounds: slices.Clone(latencyBounds[:]), Sum: time.Duration(l.sum.Load())}
	for i := range l.buckets {
		if h.Count += l.buckets[i].Load(); i < len(latencyBounds) {
			h.Counts = append(h.Counts, h.Count)
		}
	}
	return h
}
