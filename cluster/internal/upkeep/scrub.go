package upkeep

import (
	"context"
	"errors"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/wake"
)

const (
	scrubRate       = 32 << 20 // bytes a second
	scrubDuty       = 20       // it rests this many times as long as a pass takes at that rate
	maxScrubRest    = 6 * time.Hour
	restAfterDamage = 2 * time.Second
)

// Scrub reads everything again and again, to find damage before a reader or a second fault does.
func (h *Healer) Scrub(ctx context.Context) {
	for rest := time.Duration(1); wake.Sleep(ctx, rest); {
		found, err := h.findMissing()
		read, scrubErr := h.group.Dir.Journal.Scrub(ctx, h.group.Dir.Snapshots.Blobs, scrubRate, func(damage *journal.Damage) {
			found = true
			h.Report(damage)
		})
		if err = errors.Join(err, scrubErr); err != nil && ctx.Err() == nil && !h.recognise(err) {
			h.group.Logger.Warn("the scrub could not finish", "error", err)
		}
		// By the clock, a disk that has hung would be left unchecked for longest.
		rest = max(h.scrubRest, min(time.Duration(scrubDuty*read/scrubRate)*time.Second, maxScrubRest))
		if found {
			// Blobs in a damaged entry are looked at only once a snapshot names them.
			rest = min(rest, restAfterDamage)
		}
	}
}
