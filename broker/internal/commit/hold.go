package commit

import (
	"context"
	"time"

	"github.com/ferrymq/ferry/fsm"
)

// A restored cluster is held for as long as its state has this note.
const holdSpace, holdKey = "cluster", "held"

// HoldSeed makes the cluster that starts from a state start held.
func HoldSeed(state *fsm.State) { state.SeedNote(holdSpace, holdKey, "true") }

// Held reports whether the cluster waits for an operator. No alarm goes off meanwhile, so nothing expires or falls due.
func (t *Term) Held() bool { return t.State.Note(holdSpace, holdKey) != "" }

// Release writes the record that ends the hold.
func (t *Term) Release() {
	t.Record(len(holdSpace)+len(holdKey)).SetNote(holdSpace, holdKey, "")
}

// AwaitRelease waits until the cluster is not held.
func (w Waiter) AwaitRelease(ctx context.Context) error { return w.awaitProgress(ctx, w.term.Held) }

// heldAlarm is an alarm whose time came during the hold.
type heldAlarm struct {
	term  *Term
	timer *time.Timer
}

func (h heldAlarm) Recheck() (waiting bool) {
	if waiting = h.term.Held(); !waiting {
		h.timer.Reset(0)
	}
	return waiting
}
