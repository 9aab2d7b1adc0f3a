package upkeep

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/datadir"
	"github.com/ferrymq/ferry/cluster/internal/fitness"
	"github.com/ferrymq/ferry/cluster/internal/group"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/roster"
	"github.com/ferrymq/ferry/cluster/internal/wake"
)

const watchInterval = 250 * time.Millisecond

// Watchdog watches the disk for hangs and for lack of space. Raft would keep a leader whose disk hangs, as heartbeats need none.
type Watchdog struct {
	group    *group.Group
	reserve  int64
	patience time.Duration

	free       atomic.Int64
	full       atomic.Pointer[error]
	othersFull atomic.Pointer[error]
}

// NewWatchdog returns the watchdog of a group. The disk is full within the reserve, and hung after a write of that length.
func NewWatchdog(g *group.Group, reserve int64, patience time.Duration) *Watchdog {
	w := &Watchdog{group: g, reserve: reserve, patience: patience}
	w.measureSpace()
	return w
}

// WatchSpace measures the free space until ctx ends. It runs on its own, because asking a hung volume may hang too.
func (w *Watchdog) WatchSpace(ctx context.Context) {
	for wake.Sleep(ctx, watchInterval) {
		w.measureSpace()
	}
}

// WatchWrites looks for writes that fail or hang, until ctx ends.
func (w *Watchdog) WatchWrites(ctx context.Context) {
	ticks := time.NewTicker(watchInterval)
	defer ticks.Stop()
	for {
		select {
		case <-ticks.C:
			w.checkProgress()
		case <-w.group.Dir.Journal.Failed():
			w.group.Fail(datadir.Failure(w.group.Dir.Journal.Err()))
			return
		case err := <-w.group.Dir.Snapshots.Failed():
			w.group.Fail(datadir.Failure(err))
			return
		case <-ctx.Done():
			return
		}
	}
}

func (w *Watchdog) checkProgress() {
	stuck := w.group.Dir.Journal.Stuck()
	hung := stuck >= w.patience && len(w.group.OtherVoters()) > 0
	if !w.group.Fitness.Set(fitness.DiskHung, hung) {
		return
	}
	if hung {
		w.group.Logger.Error("the disk does not answer, so this node stands aside", "for", stuck.Round(time.Millisecond))
	} else {
		w.group.Logger.Info("the disk answers again")
	}
}

func (w *Watchdog) measureSpace() {
	space, err := w.group.Dir.FS.Space(w.group.Dir.Path)
	if err != nil {
		return
	}
	w.free.Store(space.Free)
	reserve := w.reserve
	switch full, wasFull := space.Free < reserve, w.IsFull(); {
	case full && !wasFull:
		w.full.Store(new(fmt.Errorf("the disk of node %s is within its free-space reserve of %d MiB", w.group.Name(), reserve>>20)))
		w.group.Logger.Warn("the disk is within its free-space reserve", "free", space.Free, "reserve", reserve)
	case !full && wasFull:
		w.full.Store(nil)
		w.group.Logger.Info("the disk has room again")
	}
}

// Free returns the bytes that were free at the last look.
func (w *Watchdog) Free() int64 { return w.free.Load() }

// IsFull reports whether this node's disk is within its reserve.
func (w *Watchdog) IsFull() bool { return w.full.Load() != nil }

// ReviewSpace refuses sends while the voters that are up and have room are no majority, if a full disk is why.
func (w *Watchdog) ReviewSpace(members membership.Members, view roster.View) {
	var full []string
	voters, roomy := members.Voters(), 0
	for _, voter := range voters {
		if profile, reachable := w.group.ProfileOf(voter.ID, view); reachable && profile.Full {
			full = append(full, membership.NameOf(voter.ID))
		} else if reachable {
			roomy++
		}
	}
	if len(full) == 0 || roomy >= membership.Majority(len(voters)) {
		w.othersFull.Store(nil)
		return
	}
	w.othersFull.Store(new(fmt.Errorf("no majority has room: the disk is within its free-space reserve on %s", strings.Join(full, " and "))))
}

// Full returns why sends must be refused, or nil.
func (w *Watchdog) Full() error {
	for _, err := range [...]*error{w.full.Load(), w.othersFull.Load()} {
		if err != nil {
			return *err
		}
	}
	return nil
}
