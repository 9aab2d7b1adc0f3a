package catalog

import (
	"iter"
	"maps"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/fsm"
)

// IsOutbox reports whether a queue holds messages for a bridge. An outbox is a durable subscription of the bridge's client id.
func IsOutbox(q *dispatch.Queue) bool {
	return q.Role == fsm.Subscription && strings.HasPrefix(q.Owner, caller.BridgePrefix)
}

// Durables returns every durable subscription, in no order.
func (c *Catalog) Durables() (queues []*dispatch.Queue) {
	for _, d := range c.durables.byKey {
		queues = append(queues, d.Target)
	}
	return queues
}

// Outboxes yields the outboxes of all bridges, in no order.
func (c *Catalog) Outboxes() iter.Seq[*dispatch.Queue] { return maps.Keys(c.durables.outboxes) }

// noteDurable follows the creation, change or removal of a durable subscription.
func (c *Catalog) noteDurable(q *dispatch.Queue, created bool) {
	if d := &c.durables; q.Dropped() {
		delete(d.outboxes, q)
	} else if IsOutbox(q) && d.outboxes == nil {
		d.outboxes = map[*dispatch.Queue]struct{}{q: {}}
	} else if IsOutbox(q) {
		d.outboxes[q] = struct{}{}
	}
	if c.durables.changed != nil {
		c.durables.changed(q, created)
	}
}

// WatchDurables has changed called whenever a durable subscription is created, changed or dropped.
func (c *Catalog) WatchDurables(changed func(q *dispatch.Queue, created bool)) {
	c.durables.changed = changed
}

// EnsureDurable returns the durable subscription with the declaration's owner and name, and creates it if there is none.
// No limit stops that. It keeps d's memory.
func (c *Catalog) EnsureDurable(d fsm.Declaration) *dispatch.Queue {
	if q := c.Durable(DurableKey{d.Owner, d.Name}); q != nil {
		return q
	}
	d.Role = fsm.Subscription
	return c.declare(d)
}

// TemporariesOf returns the temporary destinations that a caller owns.
func (c *Catalog) TemporariesOf(owner *caller.Caller) (queues []*dispatch.Queue) {
	for q := range c.temporaries.owned[owner] {
		queues = append(queues, q)
	}
	return queues
}
