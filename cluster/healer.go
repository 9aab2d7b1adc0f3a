package cluster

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
	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/transfer"
	"github.com/ferrymq/ferry/fsm"
)

const (
	repairRetry = 250 * time.Millisecond
	gatherDelay = 20 * time.Millisecond // lets neighbouring damage share one fetch
	maxWanted   = 1 << 18               // the next scrub finds the rest

	scrubRate    = 32 << 20 // bytes a second
	scrubDuty    = 20       // it rests this many times as long as it worked
	maxScrubRest = 6 * time.Hour
)

// healer mends what rots while the node runs: a blob from another node, and the snapshot or an old entry from the state.
type healer struct {
	*replica
	// lacking is set while a live blob is damaged and cannot be fetched. The node then neither votes nor leads.
	lacking atomic.Bool
	work    signal

	mu       sync.Mutex
	wanted   map[fsm.Blob]struct{}
	loggedAt time.Time
}

func newHealer(r *replica) *healer {
	return &healer{replica: r, work: newSignal(), wanted: map[fsm.Blob]struct{}{}}
}

// recognise starts to heal the damage that err is about, and reports whether it is about any.
func (h *healer) recognise(err error) bool {
	if damage, ok := errors.AsType[*journal.Damage](err); ok {
		h.report(damage)
		return true
	}
	if !errors.Is(err, chunks.ErrDamaged) {
		return false
	}
	if !h.compactor.retake.Swap(true) {
		h.meters.repairs.Add(1)
		h.logger.Error("the snapshot is damaged, and will be written again", "damage", err)
	}
	return true
}

func (h *healer) report(damage *journal.Damage) {
	h.announce(damage)
	h.mu.Lock()
	defer h.mu.Unlock()
	if damage.Blob.Size > 0 && len(h.wanted) < maxWanted {
		h.wanted[damage.Blob] = struct{}{}
		h.work.raise()
	}
	if damage.Blob.Size == 0 && damage.Index > h.compactor.dropUpTo.Load() {
		h.compactor.dropUpTo.Store(damage.Index)
		h.meters.repairs.Add(1)
	}
}

// announce logs at most once a second, as one lost file damages thousands of blobs.
func (h *healer) announce(damage error) {
	h.mu.Lock()
	due := time.Since(h.loggedAt) >= time.Second
	if due {
		h.loggedAt = time.Now()
	}
	h.mu.Unlock()
	if due {
		h.logger.Error("the journal is damaged, and will be healed if a sound copy exists", "damage", damage)
	}
}

// read is the journal's ReadPage, but fetches damaged blobs. One that is damaged and dead counts as gone.
func (h *healer) read(ctx context.Context, blobs []fsm.Blob, stored [][]byte) error {
	err := h.log.ReadPage(blobs, stored)
	damage, damaged := errors.AsType[*journal.Damage](err)
	if !damaged {
		return err
	}
	h.announce(damage)
	if err := h.repair(ctx, unread(blobs, stored)); err != nil {
		h.report(damage)
		return errors.Join(damage, err)
	}
	err = h.log.ReadPage(blobs, stored)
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
func (h *healer) repair(ctx context.Context, blobs []fsm.Blob) error {
	err := transfer.Fetcher{Endpoint: h.endpoint, Journal: h.log.Journal}.Fetch(ctx, h.others(false), blobs)
	healed := len(blobs)
	if lack, ok := errors.AsType[*transfer.Lack](err); ok {
		healed -= len(lack.Blobs)
		if lack.Blobs = h.live(lack.Blobs); len(lack.Blobs) == 0 {
			h.compactor.retake.Store(true) // The last snapshot may still name them.
			err = nil
		}
	} else if err != nil {
		return err
	}
	if healed > 0 {
		h.meters.repairs.Add(1)
		h.logger.Info("stored messages were healed from another node", "count", healed)
	}
	return err
}

// live returns those of the blobs that the state refers to. It visits every message, and so is for damage only.
func (h *healer) live(blobs []fsm.Blob) (live []fsm.Blob) {
	suspects := make(map[fsm.Blob]bool, len(blobs))
	for _, blob := range blobs {
		suspects[blob] = true
	}
	view := h.machine.view()
	defer view.Release()
	for blob := range view.Blobs {
		if suspects[blob] {
			live = append(live, blob)
			delete(suspects, blob)
		}
	}
	return live
}

// run repairs the blobs that were reported.
func (h *healer) run(ctx context.Context) {
	for h.work.await(ctx, 0) && sleep(ctx, gatherDelay) {
		h.mu.Lock()
		blobs := slices.Collect(maps.Keys(h.wanted))
		clear(h.wanted)
		h.mu.Unlock()
		err := h.repair(ctx, blobs)
		if lack, ok := errors.AsType[*transfer.Lack](err); ok {
			blobs = lack.Blobs
			h.goWithout(ctx, lack)
		}
		if err == nil {
			if h.lacking.Swap(false) {
				h.lead.changed.raise()
			}
			continue
		}
		h.mu.Lock()
		for _, blob := range blobs {
			h.wanted[blob] = struct{}{}
		}
		h.mu.Unlock()
		h.work.raise()
		sleep(ctx, repairRetry)
	}
}

func (h *healer) goWithout(ctx context.Context, lack *transfer.Lack) {
	alone := len(h.others(false)) == 0
	switch {
	case alone && h.lead.led.Load() == 0:
		// The rest of the log may yet remove those messages.
	case lack.Final && !lack.Collected:
		h.stop(fmt.Errorf("the journal in %s is damaged, and %w; %s", h.dir.Path, lack, lastResort))
	case !lack.Collected || h.lead.serving() != nil:
		// Had another node collected them, this one would merely be behind.
		h.lacking.Store(true)
		h.lead.endTerm("it lacks stored messages")
		_ = h.Handover(ctx, "") // If it leads, and if anyone else can.
	}
}

// scrub reads everything again and again, to find damage before a reader or a second fault does.
func (h *healer) scrub(ctx context.Context) {
	for rest := time.Duration(1); sleep(ctx, rest); {
		start, found := time.Now(), false
		err := h.log.Scrub(ctx, h.dir.Snapshots.Blobs, scrubRate, func(damage *journal.Damage) {
			found = true
			h.report(damage)
		})
		if err != nil && ctx.Err() == nil && !h.recognise(err) {
			h.logger.Warn("the scrub could not finish", "error", err)
		}
		rest = max(h.config.world.scrubRest, min(scrubDuty*time.Since(start), maxScrubRest))
		if found {
			// Blobs in a damaged entry are looked at only once a snapshot names them.
			rest = min(rest, complainAfter)
		}
	}
}
