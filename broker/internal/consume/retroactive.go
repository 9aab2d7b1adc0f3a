package consume

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/live"
	"github.com/ferrymq/ferry/fsm"
)

// retainedProperty tells a JMS consumer what MQTT's retain flag does.
const retainedProperty = "ActiveMQ.Retained"

// Recover gives a new retroactive consumer its topics' retained and recent messages, ahead of those published from now on.
// A durable subscription gets them when it is made.
func (c *Consumer) Recover(w commit.Waiter, request *Request) error {
	isNew := c.durable == nil || c.durable.DeclaredAt != 0 && c.durable.Counters.Attached == 1
	if len(request.filters) == 0 || c.Options.Destination.IsZero() || !isNew ||
		!c.Options.Retroactive && (c.durable != nil || !c.policy().Retroactive.Value) {
		return nil
	}
	queues := c.hub.Catalog.Recents(request.filters)
	// What was published before now is recovered, even if it is not committed yet. The rest reaches the consumer as it is published.
	earlier := make([]uint64, len(queues))
	for i, q := range queues {
		earlier[i] = q.Counters.Stored + uint64(q.Inflow.Total(c.hub.Term.Committed()).Messages-q.Inflow.InTransactions())
	}
	c.recovering = true
	defer func() {
		c.recovering = false
		c.wake()
	}()
	for _, f := range request.filters {
		// A copy in a durable subscription could not be held against its selector.
		if !c.closed && (c.durable == nil || c.selector == nil) {
			if err := c.DeliverRetained(w, f.Pattern); err != nil {
				return err
			}
		}
	}
	if len(queues) == 0 {
		return nil
	}
	err := w.AwaitAll(c.Receiver.Caller.Context())
	if err == nil && !c.closed {
		c.Buffer().PushFirst(c.recent(queues, earlier))
	}
	return err
}

// recent returns, oldest first, what is left of the first so many messages that each queue has been given in this term.
func (c *Consumer) recent(queues []*dispatch.Queue, earlier []uint64) []*live.Message {
	term := c.hub.Term
	var recovered []*live.Message
	for i, q := range queues {
		refs := slices.SortedFunc(q.Messages().From(0), func(x, y fsm.Ref) int { return cmp.Compare(x.ID, y.ID) })
		later := q.Counters.Stored - min(earlier[i], q.Counters.Stored)
		for _, ref := range refs[:max(len(refs)-int(later), 0)] {
			if !q.IsHeld(ref.ID) {
				recovered = append(recovered, &live.Message{Retained: &live.Retained{Ref: ref, Parts: term.State.Parts(&ref), From: q.Source()}})
			}
		}
	}
	slices.SortFunc(recovered, func(x, y *live.Message) int { return cmp.Compare(x.Retained.Ref.ID, y.Retained.Ref.ID) })
	return recovered
}

// Buffer returns where messages that are not in a queue wait for the consumer. A durable one has none until it needs one.
func (c *Consumer) Buffer() *live.Buffer {
	if c.live == nil {
		c.live = c.hub.Topics.Open(c.Receiver.Caller, c, c.selector)
	}
	return c.live
}
