package dispatch

import (
	"context"
	"time"

	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/fsm"
)

const (
	// duePage is how many due messages are dealt with between two commits.
	duePage = 2048
	// The shortest pauses between two sweeps of one queue. Dispatch never delivers an expired message anyway.
	expirySpacing   = 100 * time.Millisecond
	scheduleSpacing = 5 * time.Millisecond
	// heldExpiryRecheck is how often to look again at expired messages that consumers hold.
	heldExpiryRecheck = time.Second
)

// deadlineWatch runs a queue's sweeps for expired or due messages. A queue without deadlines has none.
type deadlineWatch struct {
	alarm    commit.Alarm
	next     int64 // the earliest deadline that the alarm or a running sweep has to deal with, or zero
	sweeping bool
	swept    time.Time
}

// NextDeadline returns when the first message expires or is due, or zero.
func (q *Queue) NextDeadline() int64 { return q.deadlines.next }

// IsSweeping reports whether expired or due messages are being dealt with right now.
func (q *Queue) IsSweeping() bool { return q.deadlines.sweeping }

// WatchDeadline has the queue swept no later than about then.
func (q *Queue) WatchDeadline(deadline int64) {
	w := &q.deadlines
	if deadline == 0 || w.next != 0 && w.next <= deadline || q.dropped {
		return
	}
	if w.next = deadline; w.sweeping {
		return
	}
	spacing := expirySpacing
	if q.Role == fsm.Schedule {
		spacing = scheduleSpacing
	}
	q.term.Schedule(&w.alarm, max(q.term.Until(deadline), spacing-time.Since(w.swept)), q.sweep)
}

func (q *Queue) sweep() {
	w := &q.deadlines
	now, skipped := q.term.Now(), false
	due, later := q.Messages().Due(now, duePage, func(id fsm.MessageID) bool {
		held := q.held.has(id)
		skipped = skipped || held
		return held
	})
	if recheck := now + heldExpiryRecheck.Milliseconds(); skipped && (later == 0 || later > recheck) {
		later = recheck
	}
	w.next, w.swept = 0, time.Now()
	if len(due) == 0 {
		q.WatchDeadline(later)
		return
	}
	if len(due) == duePage {
		later, w.swept = now, time.Time{}
	}
	if q.Role != fsm.Schedule {
		for i := range due {
			q.Expire(&due[i], 0)
		}
	}
	w.sweeping = true
	q.term.Spawn(func() {
		if q.Source().Role == fsm.Schedule {
			q.dispatcher.Fire(q, due)
		}
		// The wait fails only when the term, and so all sweeping, ends.
		_ = q.term.DoAndWait(func(waiter commit.Waiter) error {
			err := waiter.AwaitAll(context.Background())
			arrived := w.next
			w.sweeping, w.next = false, 0
			q.WatchDeadline(later)
			q.WatchDeadline(arrived)
			return err
		})
	})
}
