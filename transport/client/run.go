package client

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/go-stomp/stomp/v3/frame"
)

// maxStrikes is how many connections may end with an ERROR that names no receipt while one
// operation is the oldest. After that it is taken for the cause, so that it is not resent for ever.
const maxStrikes = 3

// run uses one link after another, until ctx ends or no next one is found.
func (c *Client) run(ctx context.Context, l *link) {
	defer close(c.stopped)
	var err error
	for err == nil {
		cause := c.use(ctx, l)
		c.detach()
		if ctx.Err() != nil || c.hasLeft() {
			err = ErrClosed
			break
		}
		c.options.Logger.Warn("lost the connection to the broker", "address", c.failover.addresses[l.index].HostPort, "error", cause)
		if l, err = c.reconnect(ctx, l.index+1); err == nil {
			c.options.Logger.Info("connected again", "address", c.failover.addresses[l.index].HostPort)
			c.attach(l)
		} else if ctx.Err() != nil {
			err = ErrClosed
		}
	}
	c.fail(err)
}

// hasLeft reports whether Close has nothing more to wait for.
func (c *Client) hasLeft() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err != nil && len(c.pending) == 0
}

// use reads and writes on l, and returns why it ended.
func (c *Client) use(ctx context.Context, l *link) error {
	defer context.AfterFunc(ctx, l.close)()
	stop := make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() { c.write(l, stop) })
	defer writer.Wait()
	defer l.close()
	defer close(stop)
	for {
		f, err := l.frames.next()
		if err == nil {
			err = c.take(f)
		}
		if err != nil {
			return err
		}
	}
}

// take never waits for the application, so receipts are not held up behind messages.
func (c *Client) take(f incoming) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if f.command == frame.MESSAGE {
		if s := c.subscriptions[f.headers.get(frame.Subscription)]; s != nil {
			s.add(f)
		}
		return nil
	}
	id, _ := strconv.ParseUint(f.headers.get(frame.ReceiptId), 10, 64) // No operation has the id 0.
	op := c.pending[id]
	switch f.command {
	case frame.RECEIPT:
		if op != nil {
			c.finish(op, nil)
		}
		return nil
	case frame.ERROR:
		err := refusal(f)
		if op != nil {
			c.finish(op, err)
			return nil // Only that operation has failed. A broker that thinks otherwise closes the connection.
		}
		if pending := c.pendingInOrder(); len(pending) > 0 {
			if pending[0].strikes++; pending[0].strikes == maxStrikes {
				c.finish(pending[0], err)
			}
		}
		return err
	default:
		return fmt.Errorf("the broker sent a %s frame", f.command)
	}
}

// detach gives up whatever made sense only on the link that was lost.
func (c *Client) detach() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.link, c.outbox = nil, nil
	for _, op := range c.pending {
		if op.kind == once {
			c.finish(op, ErrConnectionLost)
		}
	}
	for _, s := range c.subscriptions {
		s.dropStale()
	}
}

// attach starts l with the subscriptions, so that they miss no answer to the sends that follow.
func (c *Client) attach(l *link) {
	c.mu.Lock()
	defer c.mu.Unlock()
	unconfirmed := c.pendingInOrder()
	c.link, c.unsureAcks = l, false
	for _, s := range c.subscriptions {
		if c.pending[s.opening.id] == nil {
			s.open()
		}
	}
	for _, op := range unconfirmed {
		c.outbox = append(c.outbox, op.frame)
	}
}

func (c *Client) reconnect(ctx context.Context, first int) (*link, error) {
	ctx, cancel := context.WithCancel(ctx)
	var expiry sync.WaitGroup
	defer expiry.Wait()
	defer cancel()
	if c.failover.timeout > 0 {
		expiry.Go(func() { c.expire(ctx) })
	}
	return c.newSearch(c.failover.attempts, refusalsToReconnect).run(ctx, first)
}

// expire fails each operation that has waited out the timeout for a connection, until ctx ends.
func (c *Client) expire(ctx context.Context) {
	timeout := c.failover.timeout
	err := fmt.Errorf("%w: there was no connection for %s", ErrUnavailable, timeout)
	waitingSince := map[*operation]time.Time{}
	ticker := time.NewTicker(min(max(timeout/10, time.Millisecond), 100*time.Millisecond))
	defer ticker.Stop()
	for {
		c.mu.Lock()
		for _, op := range c.pending {
			if since, ok := waitingSince[op]; !ok {
				waitingSince[op] = time.Now()
			} else if time.Since(since) >= timeout && !op.renewsSubscription() {
				delete(waitingSince, op)
				c.finish(op, err)
			}
		}
		c.mu.Unlock()
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// fail ends the Client, and everything that waits on it.
func (c *Client) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err == nil {
		c.err = err
	}
	for _, op := range c.pending {
		c.finish(op, err)
	}
	for _, s := range c.subscriptions {
		s.end(err)
	}
}
