package journal

import (
	"slices"
	"sync/atomic"
	"time"
)

// Stats describes a journal.
type Stats struct {
	DiskBytes  int64 // of all segments, packs and spares, and the ballast
	LogBytes   int64 // of the log's entries, with their padding
	SpareBytes int64 // of dead segments that wait to be reused
	CacheBytes int64
	// WrittenBytes were appended since Open. Each sync takes whole blocks, so this, and not the
	// size of the entries, is what should trigger snapshots.
	WrittenBytes    int64
	Segments, Packs int
	Syncs           uint64
}

// Stats never waits for the disk.
func (j *Journal) Stats() Stats {
	j.mu.Lock()
	defer j.mu.Unlock()
	s := Stats{
		CacheBytes: j.cache.bytes, WrittenBytes: j.written, Syncs: j.syncs,
		Segments: len(j.segments), Packs: len(j.packs.all),
	}
	for _, spare := range j.spares {
		s.SpareBytes += spare.size
	}
	s.DiskBytes = s.SpareBytes + max(j.ballast.Load(), 0)
	for _, f := range j.files() {
		s.DiskBytes += f.size
	}
	for _, segment := range j.segments {
		_, bytes := j.shareOfLog(segment)
		s.LogBytes += bytes
	}
	return s
}

// shareOfLog takes a segment's entries to be of one size. The caller holds mu.
func (j *Journal) shareOfLog(segment *file) (entries, bytes int64) {
	if j.first == 0 || segment.last < j.first {
		return 0, 0
	}
	entries = int64(segment.last - max(segment.first, j.first) + 1)
	return entries, segment.end * entries / int64(segment.count)
}

// Trail returns how many of the newest entries take about that many bytes on disk.
func (j *Journal) Trail(bytes int64) uint64 {
	j.mu.Lock()
	defer j.mu.Unlock()
	var trail int64
	for _, segment := range slices.Backward(j.segments) {
		entries, size := j.shareOfLog(segment)
		if size > bytes {
			return uint64(trail + entries*max(bytes, 0)/max(size, 1))
		}
		trail, bytes = trail+entries, bytes-size
	}
	return uint64(trail)
}

// Stuck returns how long the oldest write in progress has taken, or 0. It takes no lock.
func (j *Journal) Stuck() time.Duration {
	return max(j.clock.elapsed(logWrite), j.clock.elapsed(manifestWrite))
}

type activity int

const (
	logWrite activity = iota
	manifestWrite
	activities
)

// stopwatch times the writes that Raft may be waiting for, by the monotonic clock.
type stopwatch struct {
	origin  time.Time
	started *[activities]atomic.Int64 // after origin; 0 when idle
}

func newStopwatch() stopwatch {
	return stopwatch{origin: time.Now(), started: new([activities]atomic.Int64)}
}

func (s stopwatch) start(a activity) { s.started[a].Store(max(int64(time.Since(s.origin)), 1)) }
func (s stopwatch) stop(a activity)  { s.started[a].Store(0) }

func (s stopwatch) elapsed(a activity) time.Duration {
	started := s.started[a].Load()
	if started == 0 {
		return 0
	}
	return time.Since(s.origin) - time.Duration(started)
}
