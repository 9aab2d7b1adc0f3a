package broker

import (
	"context"
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// browser walks through queues in the order of delivery. The pump applies its selector, as it reads each message anyway.
type browser struct {
	consumer *Consumer
	queues   []*queue
	after    fsm.MessageID
	// last is the newest message when browsing began, so that it ends however fast producers are.
	last    fsm.MessageID
	started bool
	done    bool
}

func (c *Consumer) browse(queues []*queue) {
	b := c.broker()
	var matched []*queue
	for d, q := range b.named {
		if len(c.patterns) == 0 {
			break
		}
		if slices.ContainsFunc(c.patterns, func(p message.Destination) bool { return p.Covers(d) }) && c.session.requireRead(d) == nil {
			matched = append(matched, q)
		}
	}
	slices.SortFunc(matched, func(x, y *queue) int { return int(x.ID) - int(y.ID) })
	c.browser = &browser{consumer: c, queues: append(queues, matched...)}

	// It is to see all that was sent or settled before, even if that was not confirmed.
	batch := b.lastBatch
	b.spawn(func() {
		b.lock()
		defer b.unlock()
		if b.awaitCommit(context.Background(), batch) == nil {
			c.browser.last, _, _ = b.state.Last()
			c.browser.started = true
			c.wake()
		}
	})
}

func (w *browser) flow() {
	c := w.consumer
	for w.started && !w.done {
		ref, ok := w.next()
		switch {
		case !ok:
			w.done = true
			c.session.pushParcel(parcel{consumer: c}, 0)
		case !c.hasRoom():
			return
		default:
			w.after = ref.ID
			c.assign(parcel{queue: w.queues[0], ref: ref, parts: c.broker().state.Parts(&ref)}, 0)
		}
	}
}

func (w *browser) next() (fsm.Ref, bool) {
	for ; len(w.queues) > 0; w.queues, w.after = w.queues[1:], 0 {
		priority, after := message.MaxPriority, w.after
		if after != 0 {
			priority = after.Priority()
		}
		for ; priority >= 0; priority, after = priority-1, 0 {
			if ref, ok := w.queues[0].messages().Next(priority, after); ok && ref.ID <= w.last {
				return ref, true
			}
		}
	}
	return fsm.Ref{}, false
}

func (w *browser) close() { w.queues, w.done = nil, true }
