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
	if deadline == 0 || w.next != 0 && w.next <= deadline || q.dropped || q.Role == fsm.Recent {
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
	q.deadlines.next, q.deadlines.swept = 0, time.Now()
	if q.Role == fsm.Schedule {
		q.fireDue()
	} else {
		q.expireDue()
	}
}

// heldSkipper leaves the messages that somebody holds to a later sweep.
type heldSkipper struct {
	queue   *Queue
	skipped bool
}

func (s *heldSkipper) skip(id fsm.MessageID) bool {
	held := s.queue.held.has(id)
	s.skipped = s.skipped || held
	return held
}

// next returns when to sweep again, given the next deadline or zero.
func (s *heldSkipper) next(later int64) int64 {
	if recheck := s.queue.term.Now() + heldExpiryRecheck.Milliseconds(); s.skipped && (later == 0 || later > recheck) {
		return recheck
	}
	return later
}

// fireDue fires a page of a schedule, in the order in which its messages are due.
func (q *Queue) fireDue() {
	now, held := q.term.Now(), heldSkipper{queue: q}
	due, later := q.Messages().Due(now, duePage, held.skip)
	if later = held.next(later); len(due) == 0 {
		q.WatchDeadline(later)
		return
	}
	if len(due) == duePage {
		later, q.deadlines.swept = now, time.Time{}
	}
	q.finishSweep(func(w commit.Waiter) (int64, error) {
		w.Unlocked(func() { q.dispatcher.Fire(q, due) })
		return later, w.AwaitAll(context.Background())
	})
}

// expireDue goes once through the queue, and waits for a commit after each page.
func (q *Queue) expireDue() {
	var sweep fsm.ExpirySweep
	held := heldSkipper{queue: q}
	page := func() (some bool) {
		expired := sweep.Next(q.Messages(), q.term.Now(), duePage, held.skip)
		for i := range expired {
			q.Expire(&expired[i], 0)
		}
		return len(expired) > 0
	}
	if !page() && sweep.Done() {
		q.WatchDeadline(held.next(sweep.Later))
		return
	}
	q.finishSweep(func(w commit.Waiter) (int64, error) {
		for {
			w.Yield()
			if err := w.AwaitAll(context.Background()); err != nil || sweep.Done() {
				return held.next(sweep.Later), err
			}
			page()
		}
	})
}

// finishSweep runs the rest of a sweep in the background. That says when to sweep next, and fails only when the term ends.
func (q *Queue) finishSweep(rest func(commit.Waiter) (later int64, err error)) {
	watch := &q.deadlines
	watch.sweeping = true
	q.term.Spawn(func() {
		_ = q.term.DoAndWait(func(w commit.Waiter) error {
			later, err := rest(w)
			arrived := watch.next
			watch.sweeping, watch.next = false, 0
			q.WatchDeadline(later)
			q.WatchDeadline(arrived)
			return err
		})
	})
}
