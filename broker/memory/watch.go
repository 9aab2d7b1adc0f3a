package memory

import (
	"context"
	"runtime"
	"runtime/metrics"
	"time"
)

const (
	watchInterval = 50 * time.Millisecond
	// recountInterval is how often a node that is short collects garbage, to learn that it no longer is.
	recountInterval = time.Second
	// spoolInterval is how often one that has spools does, which closes those that were shared.
	spoolInterval = 10 * time.Second
)

// Watch measures what the process keeps outside the pools, until ctx ends. Measuring the heap, and not
// adding up estimates, covers whatever is there. It is for a process that runs one node.
func (b *Budget) Watch(ctx context.Context) {
	samples := []metrics.Sample{{Name: "/gc/cycles/total:gc-cycles"}, {Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	var cycles uint64
	var pooled int64 // the most since the last collection
	for counted := time.Now(); ctx.Err() == nil; <-ticker.C {
		if since := time.Since(counted); since >= recountInterval && !b.ShortSince().IsZero() || since >= spoolInterval && b.Usage().Spooled > 0 {
			runtime.GC()
		}
		usage := b.Usage()
		now := usage.Input + usage.Output + usage.Work
		pooled = max(pooled, now)
		if metrics.Read(samples); samples[0].Value.Uint64() != cycles {
			b.Measured(max(int64(samples[1].Value.Uint64()+samples[2].Value.Uint64())-pooled, 0))
			cycles, counted, pooled = samples[0].Value.Uint64(), time.Now(), now
		}
	}
}

// Measured notes how many bytes the node keeps outside the pools. Watch calls it.
func (b *Budget) Measured(kept int64) {
	if b.kept.Store(kept); kept <= b.shares.Kept {
		b.shortSince.Store(0)
	} else {
		b.shortSince.CompareAndSwap(0, time.Now().UnixNano())
	}
}

// ShortSince returns since when the node has kept more than its share, or the zero time.
// Producers must wait meanwhile.
func (b *Budget) ShortSince() time.Time {
	if b == nil || b.shortSince.Load() == 0 {
		return time.Time{}
	}
	return time.Unix(0, b.shortSince.Load())
}

// Exhausted reports whether there is no room even for another connection. That comes well after
// producers are stopped, so that consumers can still come and drain the queues.
func (b *Budget) Exhausted() bool {
	return b.Limit() > 0 && b.kept.Load() > b.shares.Kept+b.limit/8
}
