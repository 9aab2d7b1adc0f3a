package cluster

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/roster"
)

const watchInterval = 250 * time.Millisecond

// watchdog watches the disk. Raft would keep a leader whose disk hangs, as heartbeats need none.
type watchdog struct {
	*replica
	free       atomic.Int64
	full       atomic.Pointer[error]
	othersFull atomic.Pointer[error]
}

func (w *watchdog) run(ctx context.Context) {
	w.jobs.Go(func() { // On its own, because asking a hung volume may hang too.
		for sleep(ctx, watchInterval) {
			w.measureSpace()
		}
	})
	ticks := time.NewTicker(watchInterval)
	defer ticks.Stop()
	for {
		select {
		case <-ticks.C:
			w.checkProgress()
		case <-w.log.Failed():
			w.stop(diskFailure(w.log.Err()))
			return
		case <-ctx.Done():
			return
		}
	}
}

func (w *watchdog) checkProgress() {
	stuck := w.log.Stuck()
	hung := stuck >= w.config.world.diskPatience && len(w.others(true)) > 0
	if hung == w.transport.Muted() {
		return
	}
	if w.transport.Mute(hung); hung {
		w.lead.endTerm("its disk does not answer")
		w.logger.Error("the disk does not answer, so this node stands aside", "for", stuck.Round(time.Millisecond))
	} else {
		w.lead.changed.raise()
		w.logger.Info("the disk answers again")
	}
}

func (w *watchdog) measureSpace() {
	space, err := w.dir.FS.Space(w.dir.Path)
	if err != nil {
		return
	}
	w.free.Store(space.Free)
	reserve := w.config.FreeSpaceReserve
	switch full, wasFull := space.Free < reserve, w.isFull(); {
	case full && !wasFull:
		w.full.Store(new(fmt.Errorf("the disk of node %s is within its free-space reserve of %d MiB", w.config.Name, reserve>>20)))
		w.logger.Warn("the disk is within its free-space reserve", "free", space.Free, "reserve", reserve)
	case !full && wasFull:
		w.full.Store(nil)
		w.logger.Info("the disk has room again")
	}
}

func (w *watchdog) isFull() bool { return w.full.Load() != nil }

// reviewSpace refuses sends while the voters that are up and have room are no majority, if a full disk is why.
func (w *watchdog) reviewSpace(members roster.Members, view roster.View) {
	var full []string
	voters, roomy := members.Voters(), 0
	for _, voter := range voters {
		if profile, reachable := w.profileOf(voter.ID, view); reachable && profile.Full {
			full = append(full, roster.NameOf(voter.ID))
		} else if reachable {
			roomy++
		}
	}
	if len(full) == 0 || roomy >= roster.Majority(len(voters)) {
		w.othersFull.Store(nil)
		return
	}
	w.othersFull.Store(new(fmt.Errorf("no majority has room: the disk is within its free-space reserve on %s", strings.Join(full, " and "))))
}

func (w *watchdog) fullError() error {
	for _, err := range [...]*error{w.full.Load(), w.othersFull.Load()} {
		if err != nil {
			return *err
		}
	}
	return nil
}
