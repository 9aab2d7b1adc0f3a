package commit

import (
	"context"
	"time"

	"github.com/ferrymq/ferry/broker/internal/refusal"
)

// MaxUnconfirmed is how many bytes may be on their way into the log before producers wait.
const MaxUnconfirmed = 8 << 20

// Signal wakes all who wait for a change, and costs nothing while nobody does. The zero value is ready.
type Signal struct{ changed chan struct{} }

func (s *Signal) next() <-chan struct{} {
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}

// Broadcast wakes those who wait.
func (s *Signal) Broadcast() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// Waiter is the right to give up the lock for a while. Each of its methods returns with the lock held again,
// but others have had it meanwhile: whatever was looked up before has to be looked up again.
type Waiter struct{ term *Term }

// Unlocked runs work without the lock.
func (w Waiter) Unlocked(work func()) {
	w.term.dispatchAndUnlock()
	defer w.term.log.Lock()
	work()
}

// Yield lets other clients have the lock between two turns of long work.
func (w Waiter) Yield() { w.Unlocked(func() {}) }

// Await waits for the signal or the timeout. It fails at the end of ctx or of the term.
func (w Waiter) Await(ctx context.Context, s *Signal, timeout <-chan time.Time) (err error) {
	changed := s.next()
	w.Unlocked(func() {
		select {
		case <-changed:
		case <-timeout:
		case <-ctx.Done():
			err = context.Cause(ctx)
		case <-w.term.Done():
			err = refusal.ErrNotLeader
		}
	})
	return err
}

// AwaitCommit waits until the batch is committed.
func (w Waiter) AwaitCommit(ctx context.Context, batch uint64) error {
	return w.awaitProgress(ctx, func() bool { return w.term.Pending(batch) })
}

// AwaitAll waits until every record so far is committed.
func (w Waiter) AwaitAll(ctx context.Context) error { return w.AwaitCommit(ctx, w.term.last) }

// AwaitConfirmable waits until a confirmation that depends on the batch may go out.
func (w Waiter) AwaitConfirmable(ctx context.Context, batch uint64) error {
	return w.awaitProgress(ctx, func() bool { return w.term.Pending(batch) || w.term.watermark.holdsBack(batch) })
}

// AwaitLog waits until no more than limit bytes are on their way into the log.
// It slows a writer to the speed of the log, so that memory does not grow instead.
func (w Waiter) AwaitLog(ctx context.Context, limit int) error {
	return w.awaitProgress(ctx, func() bool {
		if w.term.log.Unconfirmed() <= limit {
			return false
		}
		w.term.log.Hurry()
		return true
	})
}

func (w Waiter) awaitProgress(ctx context.Context, waiting func() bool) error {
	for waiting() {
		if err := w.Await(ctx, &w.term.progress, nil); err != nil {
			return err
		}
	}
	return nil
}

// Sleep waits that long, unless the term ends. It is never called with the lock.
func (t *Term) Sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-t.Done():
	}
}
