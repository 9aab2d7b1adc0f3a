package broker

import (
	"context"
	"time"
)

// signal wakes all who wait for a change, and costs nothing while nobody does.
type signal struct{ changed chan struct{} }

func (s *signal) next() <-chan struct{} {
	if s.changed == nil {
		s.changed = make(chan struct{})
	}
	return s.changed
}

func (s *signal) broadcast() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// await gives up the lock until the signal, the timeout or the end of ctx or of the term.
func (b *Broker) await(ctx context.Context, s *signal, timeout <-chan time.Time) error {
	changed := s.next()
	b.unlock()
	defer b.lock()
	select {
	case <-changed:
		return nil
	case <-timeout:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-b.Done():
		return errNotLeader
	}
}

// awaitCommit gives up the lock until the batch is committed.
func (b *Broker) awaitCommit(ctx context.Context, batch uint64) error {
	for b.pending(batch) {
		if err := b.await(ctx, &b.progress, nil); err != nil {
			return err
		}
	}
	return nil
}

// longestSleep bounds how late a jump of the clock can make an alarm.
const longestSleep = time.Minute

// alarm runs a function under the lock. It may go off early, so the function checks the time itself.
type alarm struct {
	timer *time.Timer
	at    time.Time
}

// schedule sets an alarm, unless it is already set for an earlier time.
func (b *Broker) schedule(a *alarm, after time.Duration, ring func()) {
	at := time.Now().Add(min(after, longestSleep))
	if b.ended || a.timer != nil && !a.at.After(at) {
		return
	}
	b.cancel(a)
	b.alarms[a] = struct{}{}
	a.at = at
	a.timer = time.AfterFunc(time.Until(at), func() {
		b.lock()
		defer b.unlock()
		if a.timer != nil && a.at.Equal(at) {
			b.cancel(a)
			ring()
		}
	})
}

func (b *Broker) cancel(a *alarm) {
	if a.timer != nil {
		a.timer.Stop()
		a.timer = nil
		delete(b.alarms, a)
	}
}

// until returns the time left to a moment in Unix milliseconds, however far off that is.
func until(moment int64) time.Duration {
	now := nowMillis()
	return time.Duration(min(max(moment, now)-now, longestSleep.Milliseconds())) * time.Millisecond
}
