package intake

import (
	"context"
	"fmt"
	"time"
)

const (
	// flushTime is less than a migration waits for any answer.
	flushTime = 20 * time.Second
	flushPoll = 5 * time.Millisecond
)

func (c *connection) flush(ctx context.Context) error {
	if err := c.session.SyncAll(ctx); err != nil {
		return err
	}
	for began := time.Now(); ; time.Sleep(flushPoll) {
		link, waiting := c.behind(time.Since(began))
		switch {
		case waiting == 0:
			return nil
		case time.Since(began) > flushTime || ctx.Err() != nil:
			return fmt.Errorf("%d messages of topics still wait for the bridge %q", waiting, link)
		}
	}
}

// behind returns a link for which a topic's message has waited that long, if there is one.
func (c *connection) behind(age time.Duration) (link string, waiting int64) {
	for _, link := range c.bridges.Outward {
		if o := c.session.TopicsOutbox(link); o.Messages > 0 && o.OldestAge >= (age-time.Millisecond).Seconds() { // Ages are whole milliseconds.
			return link, o.Messages
		}
	}
	return "", 0
}
