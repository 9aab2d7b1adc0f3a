package catalog

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/fsm/message"
)

// Wildcard is a consumer of all the queues that its patterns cover and its user may read.
type Wildcard struct {
	Patterns []message.Destination
	Caller   *caller.Caller
	Demand   *dispatch.Demand
}

// wants leaves a wildcard's own queue to it, and keeps the consumer that has one from the queues that others have claimed.
func (c *Catalog) wants(w *Wildcard, q *dispatch.Queue) bool {
	covers := func(pattern message.Destination) bool {
		if q.Destination.IsPattern() {
			return pattern == q.Destination
		}
		return pattern.Covers(q.Destination) && (q.Name != claimed || !c.settings.Routing().IsQueue(pattern))
	}
	return slices.ContainsFunc(w.Patterns, covers) && w.Caller.Require(access.Read, q.Destination) == nil
}

func (c *Catalog) follow(w *Wildcard, q *dispatch.Queue) {
	if c.wants(w, q) {
		c.remember(q, w.Demand.Selector)
		w.Demand.Attach(q, !q.Destination.IsPattern())
	}
}

// OpenOwnQueues creates the queues of those patterns that are a virtual topic's consumer queue.
func (c *Catalog) OpenOwnQueues(w *Wildcard) error {
	for _, pattern := range w.Patterns {
		if c.settings.Routing().IsQueue(pattern) {
			q, err := c.Open(pattern)
			if err != nil {
				return err
			}
			w.Caller.Cover(q.DeclaredAt)
		}
	}
	return nil
}

// Follow attaches the consumer to its queues, present and future, until Unfollow.
func (c *Catalog) Follow(w *Wildcard) {
	c.wildcards[w] = struct{}{}
	for _, q := range c.named {
		c.follow(w, q)
	}
}

// Unfollow attaches the consumer to no further queue.
func (c *Catalog) Unfollow(w *Wildcard) { delete(c.wildcards, w) }

// Covered returns the queues that the consumer would follow now, oldest first.
func (c *Catalog) Covered(w *Wildcard) (queues []*dispatch.Queue) {
	for _, q := range c.named {
		if c.wants(w, q) {
			queues = append(queues, q)
		}
	}
	slices.SortFunc(queues, func(x, y *dispatch.Queue) int { return cmp.Compare(x.ID, y.ID) })
	return queues
}
