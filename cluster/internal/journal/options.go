package journal

import (
	"cmp"
	"time"
)

const (
	defaultCacheSize   = 32 << 20
	defaultSegmentSize = 16 << 20
	maxSegmentSize     = 32 << 20
)

// Options are a journal's settings. Zero values are defaults.
type Options struct {
	// SnapshotIndex is the index of the newest durable snapshot. Open checks every entry after it,
	// so that Raft can replay them, and empties a log that ends before it.
	SnapshotIndex uint64
	// Alone means that no other node has the log. A last write that is known to have been synced is then
	// damage if it is bad, where otherwise it is dropped like a torn one and fetched again.
	Alone bool

	// CacheSize bounds the bytes of recent entries kept in memory.
	CacheSize int64
	// SegmentSize is the size at which a segment is full, at most 32 MiB.
	SegmentSize int64
	// Buffered appends through the page cache even where direct I/O is available.
	Buffered bool
	// OnSync is told how long each synced append took. It must not block.
	OnSync func(time.Duration)

	manualUpkeep bool // leaves calling upkeep to a test, so that its file operations repeat exactly
}

func (o Options) withDefaults() Options {
	o.CacheSize = cmp.Or(o.CacheSize, defaultCacheSize)
	o.SegmentSize = min(cmp.Or(o.SegmentSize, defaultSegmentSize), maxSegmentSize)
	return o
}
