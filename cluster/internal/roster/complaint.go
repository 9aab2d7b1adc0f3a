package roster

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// complainAfter keeps what soon passes by itself out of the log.
const complainAfter = 2 * time.Second

// Complaint is what a node is waiting for. Each is logged once.
type Complaint struct {
	mu     sync.Mutex
	text   string
	since  time.Time
	logged bool
}

// Set returns for how long the text has been the same.
func (c *Complaint) Set(text string, logger *slog.Logger, level slog.Level) (age time.Duration) {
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

func (c *Complaint) String() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.text
}
