package upkeep

import (
	"context"
	"errors"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/group"
	"github.com/ferrymq/ferry/cluster/internal/iolock"
	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/snapshots"
	"github.com/ferrymq/ferry/cluster/internal/wake"
)

const (
	compactInterval = 250 * time.Millisecond
	// A snapshot costs at most this share of the writing, however many messages wait.
	logPerSnapshot = 4

	// After a drain, or when traffic is light, dead data is dropped at this pace.
	tidyInterval = 10 * time.Second
	urgentTidy   = time.Second // on a disk that is nearly full
	// maxHeldLog bounds the log that is kept for a follower that is up but behind.
	maxHeldLog = 1 << 30
)

// Compactor keeps the disk in step with the live data: it takes snapshots, trims the log, and collects the journal.
type Compactor struct {
	group        *group.Group
	watchdog     *Watchdog
	healer       *Healer
	every, trail int64

	// exclusive is held to take or to install a snapshot, which Raft cannot do at the same time.
	exclusive iolock.Mutex

	// As they were at the last snapshot.
	written, live int64
	taken         time.Time

	liveBefore int64  // at the last look
	collected  uint64 // the snapshot for which all has been freed
	retryAt    time.Time
	notedAt    time.Time
	lastFailed bool
}

// NewCompactor returns the compactor of a group. It takes a snapshot after every so many bytes of log, and keeps a trail of that many.
func NewCompactor(g *group.Group, watchdog *Watchdog, healer *Healer, every, trail int64) *Compactor {
	return &Compactor{
		group: g, watchdog: watchdog, healer: healer, every: every, trail: trail,
		written: -g.Dir.Journal.Stats().LogBytes, live: g.Machine.LiveBytes(), taken: time.Now(),
	}
}

// Run compacts until ctx ends.
func (c *Compactor) Run(ctx context.Context) {
	for wake.Sleep(ctx, compactInterval) {
		if time.Since(c.notedAt) >= tidyInterval {
			c.group.NoteApplied()
			c.notedAt = time.Now()
		}
		err := c.compact(ctx)
		if err != nil && ctx.Err() == nil {
			if !c.lastFailed {
				c.group.Logger.Warn("the journal cannot be compacted now", "error", err)
			}
			wake.Sleep(ctx, urgentTidy)
		}
		c.lastFailed = err != nil
	}
}

func (c *Compactor) compact(ctx context.Context) error {
	var snapshotErr error
	if c.snapshotDue() {
		snapshotErr = c.snapshot()
	}
	// Even without a new snapshot: on a full disk this may make room for one.
	return errors.Join(snapshotErr, c.free(ctx))
}

func (c *Compactor) snapshotDue() bool {
	last, applied, every := c.group.Dir.Snapshots.Current(), c.group.Machine.Applied(), c.every
	if damaged := c.healer.dropUpTo.Load(); c.healer.retake.Load() || last.Index < damaged && damaged <= applied {
		return true
	}
	cost, written := c.group.Machine.SnapshotSize(), c.group.Dir.Journal.Stats().WrittenBytes-c.written
	live := c.group.Machine.LiveBytes()
	// Tidying during a quick drain would rewrite messages that are about to go.
	dead, draining := c.live+written-live, live < c.liveBefore-c.liveBefore/100
	c.liveBefore = live
	switch age := time.Since(c.taken); {
	case applied <= last.Index:
		return false
	case cost > c.watchdog.Free():
		return false // It would take the room that acknowledgements need, and they make it smaller.
	case written >= max(every, logPerSnapshot*cost):
		return true
	case c.watchdog.IsFull():
		return age >= urgentTidy && dead > cost
	default:
		return age >= tidyInterval && !draining && dead >= max(every/8, cost)
	}
}

func (c *Compactor) snapshot() error {
	c.exclusive.Lock()
	defer c.exclusive.Unlock()
	written, live := c.group.Dir.Journal.Stats().WrittenBytes, c.group.Machine.LiveBytes()
	if taken, err := c.group.Raft.TakeSnapshot(); !taken {
		return err
	}
	c.written, c.live, c.taken, c.retryAt, c.collected = written, live, time.Now(), time.Time{}, 0
	c.healer.retake.Store(false)
	c.group.Meters.Snapshots.Add(1)
	return nil
}

// free drops the log and the blobs that the snapshot has made needless, and tries again later for any that are held.
func (c *Compactor) free(ctx context.Context) error {
	index := c.group.Dir.Snapshots.Current().Index
	first, _ := c.group.Dir.Journal.FirstIndex()
	damaged := c.healer.dropUpTo.Load()
	if mustDrop := first != 0 && first <= damaged && damaged <= index; !mustDrop && (index == c.collected || time.Now().Before(c.retryAt)) {
		return nil
	}
	c.retryAt = time.Now().Add(urgentTidy)
	held, err := c.trim(index)
	if err != nil {
		return err
	}
	start := time.Now()
	err = c.group.Dir.Journal.Collect(ctx, index, c.group.Dir.Snapshots.BlobsAt(index))
	c.retryAt = c.retryAt.Add(logPerSnapshot * time.Since(start))
	if err == nil && !held {
		c.collected = index
	}
	if errors.Is(err, journal.ErrPinned) || errors.Is(err, snapshots.ErrReplaced) || c.healer.recognise(err) {
		return nil
	}
	return err
}

// trim keeps a trail of the log, so that a follower that was away briefly needs no snapshot.
func (c *Compactor) trim(snapshot uint64) (held bool, err error) {
	c.exclusive.Lock()
	defer c.exclusive.Unlock()
	first, _ := c.group.Dir.Journal.FirstIndex()
	last, _ := c.group.Dir.Journal.LastIndex()
	before := func(bytes int64) uint64 { return last - min(last, c.group.Dir.Journal.Trail(bytes)) }
	trail, maxHeld := c.trail, int64(maxHeldLog)
	if c.watchdog.IsFull() {
		trail, maxHeld = 0, trail
	}
	cut := min(snapshot, before(trail))
	if needed := c.oldestNeeded(max(first, before(maxHeld))); needed != 0 && needed <= cut {
		cut, held = needed-1, true
	}
	if cut = max(cut, min(c.healer.dropUpTo.Load(), snapshot)); first == 0 || cut < first {
		return held, nil
	}
	if cut >= last {
		c.group.NoteApplied()
	}
	return held, c.group.Raft.Trim(first, cut)
}

// oldestNeeded returns the oldest entry that a follower which is up still needs, leaving out those too far behind.
func (c *Compactor) oldestNeeded(limit uint64) (oldest uint64) {
	if !c.group.Leading() {
		return 0
	}
	view := c.group.Roster.View()
	for _, peer := range c.group.Others() {
		needs := c.group.Raft.Needs(peer.ID)
		if view.Of(peer.ID).Reachable && needs+1 >= limit && needs != 0 && (oldest == 0 || needs < oldest) {
			oldest = needs
		}
	}
	return oldest
}
