// Package wake lets a background job sleep until it has work, or until its node stops.
package wake

import (
	"context"
	"time"
)

// Signal wakes one goroutine. Raising it again before that has woken has no effect.
type Signal chan struct{}

// New returns a signal that is not raised.
func New() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Await waits for the signal, or for the limit if there is one. It returns false once ctx has ended.
func (s Signal) Await(ctx context.Context, limit time.Duration) bool {
	var timeout <-chan time.Time
	if limit > 0 {
		timeout = time.After(limit)
	}
	select {
	case <-s:
	case <-timeout:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Sleep waits for d. It returns false once ctx has ended.
func Sleep(ctx context.Context, d time.Duration) bool { return Signal(nil).Await(ctx, d) }

// Until polls a condition that nothing signals, and reports whether it came to hold within the limit.
func Until(ctx context.Context, limit, interval time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(limit); !holds(); {
		if time.Now().After(deadline) || !Sleep(ctx, interval) {
			return false
		}
	}
	return true
}
