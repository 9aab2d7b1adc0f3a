package consume

import (
	"context"

	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// browser walks through queues in the order of delivery. The pump applies its selector, as it reads each message anyway.
type browser struct {
	consumer *Consumer
	queues   []*dispatch.Queue
	after    fsm.MessageID
	// last is the newest message when browsing began, so that it ends however fast producers are.
	last    fsm.MessageID
	started bool
	done    bool
}

func (c *Consumer) browse(queues []*dispatch.Queue) {
	if c.wildcard != nil {
		queues = append(queues, c.hub.Catalog.Covered(c.wildcard)...)
	}
	c.browser = &browser{consumer: c, queues: queues}

	// It is to see all that was sent or settled before, even if that was not confirmed.
	term := c.hub.Term
	batch := term.Last()
	term.Spawn(func() {
		// The wait fails only when the term, and so the connection, ends.
		_ = term.DoAndWait(func(w commit.Waiter) error {
			if err := w.AwaitCommit(context.Background(), batch); err != nil {
				return err
			}
			c.browser.last, c.browser.started = term.LastStored(), true
			c.wake()
			return nil
		})
	})
}

func (b *browser) flow() {
	c := b.consumer
	for b.started && !b.done {
		ref, ok := b.next()
		switch {
		case !ok:
			b.done = true
			c.Receiver.Output.AddDelivery(assignment{consumer: c}, 0)
		case !c.HasRoom():
			return
		default:
			b.after = ref.ID
			c.Assign(b.queues[0], ref, 0, false)
		}
	}
}

func (b *browser) next() (fsm.Ref, bool) {
	for ; len(b.queues) > 0; b.queues, b.after = b.queues[1:], 0 {
		priority, after := message.MaxPriority, b.after
		if after != 0 {
			priority = after.Priority()
		}
		for ; priority >= 0; priority, after = priority-1, 0 {
			if ref, ok := b.queues[0].Messages().Next(priority, after); ok && ref.ID <= b.last {
				return ref, true
			}
		}
	}
	return fsm.Ref{}, false
}

func (b *browser) close() { b.queues, b.done = nil, true }
