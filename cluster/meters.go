package cluster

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

type meters struct {
	elections, leaderChanges      atomic.Uint64
	batches, batchBytes           atomic.Uint64
	snapshots, snapshotsInstalled atomic.Uint64
	repairs                       atomic.Uint64
	commitLatency, syncLatency    latencies
}

func (m *meters) counters() Counters {
	return Counters{
		Elections: m.elections.Load(), LeaderChanges: m.leaderChanges.Load(),
		Batches: m.batches.Load(), BatchBytes: m.batchBytes.Load(),
		Snapshots: m.snapshots.Load(), SnapshotsInstalled: m.snapshotsInstalled.Load(), Repairs: m.repairs.Load(),
	}
}

type latencies struct {
	buckets [len(latencyBounds) + 1]atomic.Uint64
	sum     atomic.Int64
}

func (l *latencies) observe(d time.Duration) {
	i, _ := slices.BinarySearch(latencyBounds[:], d)
	l.buckets[i].Add(1)
	l.sum.Add(int64(d))
}

func (l *latencies) read() Histogram {
	h := Histogram{Bounds: slices.Clone(latencyBounds[:]), Sum: time.Duration(l.sum.Load())}
	for i := range l.buckets {
		if h.Count += l.buckets[i].Load(); i < len(latencyBounds) {
			h.Counts = append(h.Counts, h.Count)
		}
	}
	return h
}
