package cluster

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/snapshots"
)

const (
	compactInterval = 250 * time.Millisecond
	// A snapshot costs at most this share of the writing, however many messages wait.
	logPerSnapshot = 4
	bytesPerRef    = 24 // of a message in a snapshot, roughly

	// After a drain, or when traffic is light, dead data is dropped at this pace.
	tidyInterval = 10 * time.Second
	urgentTidy   = time.Second // on a disk that is nearly full
	// maxHeldLog bounds the log that is kept for a follower that is up but behind.
	maxHeldLog = 1 << 30
)

// compactor keeps the disk in step with the live data: it takes snapshots, trims the log, and collects the journal.
type compactor struct {
	*replica
	// exclusive is held to take or to install a snapshot, which Raft cannot do at the same time.
	exclusive sync.Mutex
	retake    atomic.Bool   // the snapshot's file is damaged
	dropUpTo  atomic.Uint64 // an entry that is damaged

	// As they were at the last snapshot.
	written, live int64
	taken         time.Time

	liveBefore int64  // at the last look
	collected  uint64 // the snapshot for which all has been freed
	retryAt    time.Time
	notedAt    time.Time
	lastFailed bool
}

func newCompactor(r *replica) *compactor {
	return &compactor{replica: r, written: -r.dir.Journal.Stats().LogBytes, live: r.machine.liveBytes.Load(), taken: time.Now()}
}

func (c *compactor) run(ctx context.Context) {
	for sleep(ctx, compactInterval) {
		if time.Since(c.notedAt) >= tidyInterval {
			c.noteApplied()
			c.notedAt = time.Now()
		}
		err := c.compact(ctx)
		if err != nil && ctx.Err() == nil {
			if !c.lastFailed {
				c.logger.Warn("the journal cannot be compacted now", "error", err)
			}
			sleep(ctx, urgentTidy)
		}
		c.lastFailed = err != nil
	}
}

func (c *compactor) compact(ctx context.Context) error {
	var snapshotErr error
	if c.snapshotDue() {
		snapshotErr = c.snapshot()
	}
	// Even without a new snapshot: on a full disk this may make room for one.
	return errors.Join(snapshotErr, c.free(ctx))
}

func (c *compactor) snapshotDue() bool {
	last, applied, every := c.dir.Snapshots.Current(), c.machine.applied.Load(), c.config.world.snapshotEvery
	if damaged := c.dropUpTo.Load(); c.retake.Load() || last.Index < damaged && damaged <= applied {
		return true
	}
	cost, written := c.machine.messages.Load()*bytesPerRef, c.log.Stats().WrittenBytes-c.written
	live := c.machine.liveBytes.Load()
	// Tidying during a quick drain would rewrite messages that are about to go.
	dead, draining := c.live+written-live, live < c.liveBefore-c.liveBefore/100
	c.liveBefore = live
	switch age := time.Since(c.taken); {
	case applied <= last.Index:
		return false
	case cost > c.watchdog.free.Load():
		return false // It would take the room that acknowledgements need, and they make it smaller.
	case written >= max(every, logPerSnapshot*cost):
		return true
	case c.watchdog.isFull():
		return age >= urgentTidy && dead > cost
	default:
		return age >= tidyInterval && !draining && dead >= max(every/8, cost)
	}
}

func (c *compactor) snapshot() error {
	c.exclusive.Lock()
	defer c.exclusive.Unlock()
	written, live := c.log.Stats().WrittenBytes, c.machine.liveBytes.Load()
	switch err := c.raft.Snapshot().Error(); {
	case errors.Is(err, raft.ErrNothingNewToSnapshot) || errors.Is(err, raft.ErrLeadershipTransferInProgress):
		return nil
	case err != nil:
		return err
	}
	c.written, c.live, c.taken, c.retryAt, c.collected = written, live, time.Now(), time.Time{}, 0
	c.retake.Store(false)
	c.meters.snapshots.Add(1)
	return nil
}

// free drops the log and the blobs that the snapshot has made needless, and tries again later for any that are held.
func (c *compactor) free(ctx context.Context) error {
	index := c.dir.Snapshots.Current().Index
	first, _ := c.log.FirstIndex()
	damaged := c.dropUpTo.Load()
	if mustDrop := first != 0 && first <= damaged && damaged <= index; !mustDrop && (index == c.collected || time.Now().Before(c.retryAt)) {
		return nil
	}
	c.retryAt = time.Now().Add(urgentTidy)
	held, err := c.trim(index)
	if err != nil {
		return err
	}
	start := time.Now()
	err = c.log.Collect(ctx, index, c.dir.Snapshots.BlobsAt(index))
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
func (c *compactor) trim(snapshot uint64) (held bool, err error) {
	c.exclusive.Lock()
	defer c.exclusive.Unlock()
	first, _ := c.log.FirstIndex()
	last, _ := c.log.LastIndex()
	before := func(bytes int64) uint64 { return last - min(last, c.log.Trail(bytes)) }
	trail, maxHeld := c.config.world.trail, int64(maxHeldLog)
	if c.watchdog.isFull() {
		trail, maxHeld = 0, trail
	}
	cut := min(snapshot, before(trail))
	if needed := c.oldestNeeded(max(first, before(maxHeld))); needed != 0 && needed <= cut {
		cut, held = needed-1, true
	}
	if cut = max(cut, min(c.dropUpTo.Load(), snapshot)); first == 0 || cut < first {
		return held, nil
	}
	if cut >= last {
		c.noteApplied()
	}
	return held, c.log.DeleteRange(first, cut)
}

// oldestNeeded returns the oldest entry that a follower which is up still needs, leaving out those too far behind.
func (c *compactor) oldestNeeded(limit uint64) (oldest uint64) {
	if !c.leading() {
		return 0
	}
	view := c.roster.View()
	for _, peer := range c.others(false) {
		needs := c.transport.Needs(peer.ID)
		if view.Of(peer.ID).Reachable && needs+1 >= limit && needs != 0 && (oldest == 0 || needs < oldest) {
			oldest = needs
		}
	}
	return oldest
}
