package consume

import (
	"strings"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/deque"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/retained"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/fsm"
)

// retainedTurn is how many topics are looked at before other clients get the lock.
const retainedTurn = 2048

// retainedFlow brings a consumer the retained messages that it has asked for, no faster than its subscription takes them.
// So however many there are, they need no room but that of the consumer's prefetch or its durable subscription.
type retainedFlow struct {
	consumer *Consumer
	lookups  deque.Deque[*retained.Lookup]
	bytes    int          // that they take
	resume   commit.Alarm // the next turn for a live subscription

	// A durable subscription gets a turn after each commit.
	gated   bool
	batch   uint64 // of the last turn
	atLimit bool
}

func sizeOf(l *retained.Lookup) int { return 128 + len(l.Pattern()) }

// DeliverRetained gives the consumer the retained messages of the topics that a pattern matches.
func (c *Consumer) DeliverRetained(w commit.Waiter, pattern string) error {
	by := c.Receiver.Caller
	if err := by.Require(access.Read, routing.Topic(pattern)); err != nil {
		return err
	}
	if limit := c.hub.Settings.Limits().MaxSubscriberBuffer; c.retained != nil && c.retained.bytes >= limit {
		return refusal.LimitReached.Errorf("a subscriber has reached its buffer limit of %d bytes with requests for retained messages", limit)
	}
	lookup, err := c.hub.Retained.Look(by.Context(), w, strings.Clone(pattern))
	if err != nil || c.durable == nil && c.live == nil {
		return err
	}
	if c.retained == nil {
		c.retained = &retainedFlow{consumer: c}
	}
	f := c.retained
	f.bytes += sizeOf(lookup)
	if f.lookups.Push(lookup); c.live != nil {
		c.TakeLive()
	} else if !f.gated && f.Recheck() {
		f.gated = true
		c.hub.Term.AddGate(f)
	}
	by.Cover(f.batch)
	return nil
}

// turn reports whether it ended because take did not take a message.
func (f *retainedFlow) turn(take func(topic string, ref fsm.Ref) bool) (stopped bool) {
	for budget := retainedTurn; budget > 0 && f.lookups.Len() > 0 && !stopped; budget-- {
		lookup := *f.lookups.Front()
		budget -= lookup.Continue(budget, func(topic string, ref fsm.Ref) bool {
			stopped = !take(topic, ref)
			return !stopped
		})
		if lookup.Done() {
			f.bytes -= sizeOf(f.lookups.Pop())
		}
	}
	return stopped
}

// deliver serves a live subscription, and reports whether it has had all. Until then
// newer messages wait, so that a topic's old value never follows its new one.
func (f *retainedFlow) deliver() (done bool) {
	c, term := f.consumer, f.consumer.hub.Term
	if f.lookups.Len() > 0 && !f.resume.IsSet() && c.HasRoom() {
		c.live.Moved()
		full := f.turn(func(_ string, ref fsm.Ref) bool {
			if !c.HasRoom() {
				return false
			}
			ref.Flags |= fsm.Retained
			c.assign(assignment{ref: ref, parts: term.State.Parts(&ref)}, 0)
			return true
		})
		if !full && f.lookups.Len() > 0 {
			term.Schedule(&f.resume, 0, c.TakeLive)
		}
	}
	return f.lookups.Len() == 0
}

// Recheck makes a retainedFlow a commit.Gate, which copies messages into a durable subscription as far as its limits allow.
// It goes on after the consumer has closed, unless it meets a limit.
func (f *retainedFlow) Recheck() (waiting bool) {
	q, term := f.consumer.durable, f.consumer.hub.Term
	if f.batch > term.Committed() && f.gated {
		return true
	}
	f.atLimit = f.turn(func(topic string, ref fsm.Ref) bool {
		size := term.State.Size(&ref)
		if o := q.ObstacleTo(size); o != nil {
			return refusal.CodeOf(o.Err) == refusal.TooLarge // which it would always be
		}
		term.Record(len(topic)).CopyRetained(topic, q.ID)
		q.Expect(size)
		f.batch = term.Last()
		return true
	})
	if q.Dropped() || f.atLimit && f.consumer.closed {
		f.lookups, f.bytes = deque.Deque[*retained.Lookup]{}, 0
	}
	if f.lookups.Len() > 0 && !f.atLimit {
		term.Record(0) // There has to be a commit for the next turn to follow.
		f.batch = term.Last()
	}
	term.Pending(f.batch)
	waiting = f.lookups.Len() > 0
	f.gated = f.gated && waiting
	return waiting
}

// mayBringMore reports whether messages are on their way that need nothing of the consumer. A nil flow has none.
func (f *retainedFlow) mayBringMore() bool {
	return f != nil && (f.lookups.Len() > 0 && !f.atLimit || f.batch > f.consumer.hub.Term.Committed())
}

// forgetUnwanted ends the lookups that none of the filters covers any more. A nil flow has none.
func (f *retainedFlow) forgetUnwanted(filters []fsm.Filter) {
	if f == nil || f.lookups.Len() == 0 {
		return
	}
	wanted := make(map[string]bool, len(filters))
	for _, filter := range filters {
		wanted[filter.Pattern] = true
	}
	f.lookups.DeleteFunc(func(l *retained.Lookup) bool {
		if wanted[l.Pattern()] || routing.AnyFilterCovers(filters, routing.Topic(l.Pattern())) {
			return false
		}
		f.bytes -= sizeOf(l)
		return true
	})
	if f.consumer.live != nil {
		f.consumer.TakeLive()
	}
}
