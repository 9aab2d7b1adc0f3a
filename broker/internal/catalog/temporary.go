package catalog

import (
	"cmp"
	"time"

	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// orphanGrace is how long a temporary destination or a transient subscription waits for its client after a failover.
const orphanGrace = time.Minute

// temporaries knows whose each temporary destination is, and who wants to hear of them.
type temporaries struct {
	owners   map[*dispatch.Queue]*caller.Caller
	owned    map[*caller.Caller]map[*dispatch.Queue]struct{}
	orphans  map[*dispatch.Queue]int64 // since when, for those whose connection may yet come back
	reaper   commit.Alarm
	watchers map[*caller.Caller]func(d message.Destination, added bool)
}

func newTemporaries() temporaries {
	return temporaries{
		owners:   map[*dispatch.Queue]*caller.Caller{},
		owned:    map[*caller.Caller]map[*dispatch.Queue]struct{}{},
		orphans:  map[*dispatch.Queue]int64{},
		watchers: map[*caller.Caller]func(message.Destination, bool){},
	}
}

func (t *temporaries) give(q *dispatch.Queue, owner *caller.Caller) {
	if t.owned[owner] == nil {
		t.owned[owner] = map[*dispatch.Queue]struct{}{}
	}
	t.owners[q], t.owned[owner][q] = owner, struct{}{}
	delete(t.orphans, q)
}

func (t *temporaries) disown(q *dispatch.Queue) {
	owner := t.owners[q]
	delete(t.owners, q)
	if delete(t.owned[owner], q); len(t.owned[owner]) == 0 {
		delete(t.owned, owner)
	}
}

func (t *temporaries) remove(q *dispatch.Queue) {
	t.disown(q)
	t.announce(q.Destination, false)
}

func (t *temporaries) announce(d message.Destination, added bool) {
	for _, watch := range t.watchers {
		watch(d, added)
	}
}

// CreateTemporary creates a destination that anybody may send to, and only its owner may consume from.
func (c *Catalog) CreateTemporary(owner *caller.Caller, d message.Destination) error {
	if err := routing.CheckName(d); err != nil {
		return err
	}
	if !d.Kind.IsTemporary() {
		return refusal.BadDestination.Errorf("%.200q is not temporary", d)
	}
	if q := c.named[d]; q != nil {
		return c.RequireOwner(owner, q)
	}
	if err := c.checkNew(d); err != nil {
		return err
	}
	q := c.declare(fsm.Declaration{Destination: d.Clone(), Owner: cmp.Or(owner.ConnectionID, owner.ID), User: owner.UserName()})
	owner.CoverAll()
	c.temporaries.give(q, owner)
	c.temporaries.announce(q.Destination, true)
	return nil
}

// RequireOwner refuses anybody but the owner of a temporary destination.
func (c *Catalog) RequireOwner(by *caller.Caller, q *dispatch.Queue) error {
	if c.temporaries.owners[q] != by {
		return refusal.BadDestination.Errorf("%s belongs to another connection", q)
	}
	return nil
}

// DropTemporaries deletes an owner's temporary destinations, and reports whether it had any.
func (c *Catalog) DropTemporaries(owner *caller.Caller) (dropped bool) {
	for q := range c.temporaries.owned[owner] {
		c.Drop(q)
		dropped = true
	}
	return dropped
}

// OrphanTemporaries keeps an owner's temporary destinations for its next connection.
func (c *Catalog) OrphanTemporaries(owner *caller.Caller) {
	for q := range c.temporaries.owned[owner] {
		c.temporaries.disown(q)
		c.temporaries.orphans[q] = c.term.Now()
	}
	c.dropOrphansLater()
}

// ReclaimTemporaries gives a connection the temporary destinations that it had before a failover.
func (c *Catalog) ReclaimTemporaries(owner *caller.Caller) {
	for q := range c.temporaries.orphans {
		if q.Role == fsm.Plain && q.Owner == owner.ConnectionID && q.User == owner.UserName() {
			c.temporaries.give(q, owner)
		}
	}
}

// dropOrphansLater drops the orphans that nobody comes back for.
func (c *Catalog) dropOrphansLater() {
	t := &c.temporaries
	if len(t.orphans) == 0 {
		return
	}
	c.term.Schedule(&t.reaper, orphanGrace/4, func() {
		for q, since := range t.orphans {
			if c.term.Now()-since >= orphanGrace.Milliseconds() {
				c.Drop(q)
			}
		}
		c.dropOrphansLater()
	})
}

// WatchTemporaries calls watch for each temporary destination that exists, and then for each change until Unwatch.
func (c *Catalog) WatchTemporaries(by *caller.Caller, watch func(d message.Destination, added bool)) {
	t := &c.temporaries
	t.watchers[by] = watch
	for q := range t.orphans {
		if q.Role == fsm.Plain {
			watch(q.Destination, true)
		}
	}
	for q := range t.owners {
		watch(q.Destination, true)
	}
}

// Unwatch ends WatchTemporaries.
func (c *Catalog) Unwatch(by *caller.Caller) { delete(c.temporaries.watchers, by) }
