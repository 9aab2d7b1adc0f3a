// Package upkeep keeps a member's disk sound and in step with the live data, and tells its fitness when it is not.
package upkeep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/chunks"
	"github.com/ferrymq/ferry/cluster/internal/datadir"
	"github.com/ferrymq/ferry/cluster/internal/fitness"
	"github.com/ferrymq/ferry/cluster/internal/group"
	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/transfer"
	"github.com/ferrymq/ferry/cluster/internal/wake"
	"github.com/ferrymq/ferry/fsm"
)

const (
	repairRetry = 250 * time.Millisecond
	gatherDelay = 20 * time.Millisecond // lets neighbouring damage share one fetch
	maxWanted   = 1 << 18               // the next scrub finds the rest
)

// Service is what the node has served since it started.
type Service interface {
	Serving() bool
	// Led returns the last Raft term that it has served, or 0.
	Led() uint64
}

// Healer mends what rots while the node runs: a blob from another node, and the snapshot or an old entry from the state.
type Healer struct {
	group     *group.Group
	service   Service
	scrubRest time.Duration
	work      wake.Signal

	complete atomic.Bool // every live blob has been found in some file

	// What the compactor is to mend.
	retake   atomic.Bool   // the snapshot's file is damaged
	dropUpTo atomic.Uint64 // an entry that is damaged

	mu         sync.Mutex
	wanted     map[fsm.Blob]struct{}
	loggedAt   time.Time
	nextSearch time.Time
}

// NewHealer returns the healer of a group. Its scrub rests at least that long.
func NewHealer(g *group.Group, service Service, scrubRest time.Duration) *Healer {
	return &Healer{group: g, service: service, scrubRest: scrubRest, work: wake.New(), wanted: map[fsm.Blob]struct{}{}}
}

// RetakeSnapshot has the snapshot written again from the state.
func (h *Healer) RetakeSnapshot() { h.retake.Store(true) }

// recognise starts to heal the damage that err is about, and reports whether it is about any.
func (h *Healer) recognise(err error) bool {
	if damage, ok := errors.AsType[*journal.Damage](err); ok {
		h.Report(damage)
		return true
	}
	if !errors.Is(err, chunks.ErrDamaged) {
		return false
	}
	if !h.retake.Swap(true) {
		h.group.Meters.Repairs.Add(1)
		h.group.Logger.Error("the snapshot is damaged, and will be written again", "damage", err)
	}
	return true
}

// Report starts to heal damage that a read has found.
func (h *Healer) Report(damage *journal.Damage) {
	h.announce(damage)
	h.mu.Lock()
	defer h.mu.Unlock()
	if damage.Blob.Size > 0 && len(h.wanted) < maxWanted {
		h.wanted[damage.Blob] = struct{}{}
		h.work.Raise()
	}
	if damage.Blob.Size == 0 && damage.Index > h.dropUpTo.Load() {
		h.dropUpTo.Store(damage.Index)
		h.group.Meters.Repairs.Add(1)
	}
}

// announce logs at most once a second, as one lost file damages thousands of blobs.
func (h *Healer) announce(damage error) {
	h.mu.Lock()
	due := time.Since(h.loggedAt) >= time.Second
	if due {
		h.loggedAt = time.Now()
	}
	h.mu.Unlock()
	if due {
		h.group.Logger.Error("the journal is damaged, and will be healed if a sound copy exists", "damage", damage)
	}
}

// Read is the journal's ReadPage, but fetches damaged blobs. One that is damaged and dead counts as gone.
func (h *Healer) Read(ctx context.Context, blobs []fsm.Blob, stored [][]byte) error {
	err := h.group.Dir.Journal.ReadPage(blobs, stored)
	damage, damaged := errors.AsType[*journal.Damage](err)
	if err == nil {
		damage = h.liveButGone(unread(blobs, stored))
		damaged = damage != nil
	}
	if !damaged {
		return err
	}
	h.announce(damage)
	if err := h.repair(ctx, unread(blobs, stored)); err != nil {
		h.Report(damage)
		return errors.Join(damage, err)
	}
	err = h.group.Dir.Journal.ReadPage(blobs, stored)
	if _, damaged := errors.AsType[*journal.Damage](err); damaged && len(h.live(unread(blobs, stored))) == 0 {
		return nil
	}
	return err
}

func unread(blobs []fsm.Blob, stored [][]byte) (rest []fsm.Blob) {
	for i, blob := range blobs {
		if stored[i] == nil {
			rest = append(rest, blob)
		}
	}
	return rest
}

// repair returns a *transfer.Lack only for blobs that a message still needs.
func (h *Healer) repair(ctx context.Context, blobs []fsm.Blob) error {
	err := transfer.Fetcher{Endpoint: h.group.Endpoint, Journal: h.group.Dir.Journal}.Fetch(ctx, h.group.Others(), blobs)
	healed := len(blobs)
	if lack, ok := errors.AsType[*transfer.Lack](err); ok {
		healed -= len(lack.Blobs)
		if lack.Blobs = h.live(lack.Blobs); len(lack.Blobs) == 0 {
			h.retake.Store(true) // The last snapshot may still name them.
			err = nil
		}
	} else if err != nil {
		return err
	}
	if healed > 0 {
		h.group.Meters.Repairs.Add(1)
		h.group.Logger.Info("stored messages were healed from another node", "count", healed)
	}
	return err
}

// live returns those of the blobs that the state refers to. It visits every message, and so is for damage only.
func (h *Healer) live(blobs []fsm.Blob) (live []fsm.Blob) {
	suspects := make(map[fsm.Blob]bool, len(blobs))
	for _, blob := range blobs {
		suspects[blob] = true
	}
	view := h.group.Machine.View()
	defer view.Release()
	for blob := range view.Blobs {
		if suspects[blob] {
			live = append(live, blob)
			delete(suspects, blob)
		}
	}
	return live
}

// Run repairs the blobs that were reported.
func (h *Healer) Run(ctx context.Context) {
	for h.work.Await(ctx, 0) && wake.Sleep(ctx, gatherDelay) {
		h.mu.Lock()
		blobs := slices.Collect(maps.Keys(h.wanted))
		clear(h.wanted)
		h.mu.Unlock()
		err := h.repair(ctx, blobs)
		if lack, ok := errors.AsType[*transfer.Lack](err); ok {
			blobs = lack.Blobs
			h.goWithout(lack)
		}
		if err == nil {
			h.group.Fitness.Set(fitness.LacksBodies, false)
			continue
		}
		h.mu.Lock()
		for _, blob := range blobs {
			h.wanted[blob] = struct{}{}
		}
		h.mu.Unlock()
		h.work.Raise()
		wake.Sleep(ctx, repairRetry)
	}
}

func (h *Healer) goWithout(lack *transfer.Lack) {
	alone := len(h.group.Others()) == 0
	switch {
	case alone && h.service.Led() == 0:
		// The rest of the log may yet remove those messages.
	case lack.Final && !lack.Collected:
		h.group.Fail(fmt.Errorf("the journal in %s is damaged, and %w; %s", h.group.Dir.Path, lack, datadir.LastResort))
	case !lack.Collected || h.service.Serving():
		// Had another node collected them, this one would merely be behind.
		h.group.Fitness.Set(fitness.LacksBodies, true)
	}
}
