package cluster

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// signal wakes one goroutine. Raising it again before that has woken has no effect.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// await waits for the signal, or for the limit if there is one. It returns false once ctx has ended.
func (s signal) await(ctx context.Context, limit time.Duration) bool {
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

func sleep(ctx context.Context, d time.Duration) bool { return signal(nil).await(ctx, d) }

// complainAfter keeps what soon passes by itself out of the log.
const complainAfter = 2 * time.Second

// complaint is what a node is waiting for. Each is logged once.
type complaint struct {
	mu     sync.Mutex
	text   string
	since  time.Time
	logged bool
}

// set returns for how long the text has been the same.
func (c *complaint) set(text string, logger *slog.Logger, level slog.Level) (age time.Duration) {
	c.mu.Lock()
	if text != c.text {
		c.text, c.since, c.logged = text, time.Now(), false
	} else {
		age = max(time.Since(c.since), 1)
	}
	due := text != "" && !c.logged && age >= complainAfter
	c.logged = c.logged || due
	c.mu.Unlock()
	if due {
		logger.Log(context.Background(), level, "this node is not ready", "reason", text)
	}
	return age
}

func (c *complaint) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.text
}
