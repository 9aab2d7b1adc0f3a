package catalog

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/fsm/message"
)

// Wildcard is a consumer of all the queues that its patterns cover and its user may read.
type Wildcard struct {
	Patterns []message.Destination
	Caller   *caller.Caller
	Demand   *dispatch.Demand
}

func (w *Wildcard) wants(q *dispatch.Queue) bool {
	return routing.AnyCovers(w.Patterns, q.Destination) && w.Caller.Require(access.Read, q.Destination) == nil
}

func (w *Wildcard) follow(q *dispatch.Queue) {
	if w.wants(q) {
		w.Demand.Attach(q, true)
	}
}

// Follow attaches the consumer to its queues, present and future, until Unfollow.
func (c *Catalog) Follow(w *Wildcard) {
	c.wildcards[w] = struct{}{}
	for _, q := range c.named {
		w.follow(q)
	}
}

// Unfollow attaches the consumer to no further queue.
func (c *Catalog) Unfollow(w *Wildcard) { delete(c.wildcards, w) }

// Covered returns the queues that the consumer would follow now, oldest first.
func (c *Catalog) Covered(w *Wildcard) (queues []*dispatch.Queue) {
	for _, q := range c.named {
		if w.wants(q) {
			queues = append(queues, q)
		}
	}
	slices.SortFunc(queues, func(x, y *dispatch.Queue) int { return cmp.Compare(x.ID, y.ID) })
	return queues
}
