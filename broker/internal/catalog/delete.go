package catalog

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// DeleteDestination deletes a queue that has no consumers, with its messages. A topic holds nothing
// to delete, but one with live or durable subscribers is refused too.
func (c *Catalog) DeleteDestination(by *caller.Caller, d message.Destination, liveSubscribers int) error {
	if err := cmp.Or(c.CheckName(d), by.Require(access.Admin, d)); err != nil {
		return err
	}
	q := c.named[d]
	if liveSubscribers > 0 || len(c.durables.byTopic.Subscribers(d)) > 0 || q != nil && len(q.Attachments()) > 0 {
		return refusal.InUse.Errorf("%.200q still has a consumer", d)
	}
	return c.deleteFor(by, q)
}

// Delete deletes all of the queues that are not nil or, if one is in use, none.
func (c *Catalog) Delete(by *caller.Caller, queues ...*dispatch.Queue) error {
	queues = slices.DeleteFunc(queues, func(q *dispatch.Queue) bool { return q == nil })
	for _, q := range queues {
		if err := c.CheckUnused(q); err != nil {
			return err
		}
	}
	for _, q := range queues {
		c.dropFor(by, q)
	}
	by.CoverAll()
	return nil
}

// CheckUnused says why Delete would refuse a queue, if it would.
// It also keeps a queue that a transaction has sent to, whose commit would be confirmed and store nothing.
// Subscribers and the owners of temporary queues may leave at any time, so theirs are not kept.
func (c *Catalog) CheckUnused(q *dispatch.Queue) error {
	virtual := len(c.virtual.byQueue[q]) > 0
	mayLeave := q.Role == fsm.Subscription || virtual || q.Destination.Kind.IsTemporary()
	switch {
	case slices.ContainsFunc(q.Attachments(), func(a *dispatch.Attachment) bool { return !a.ByPattern }):
		return refusal.InUse.Errorf("%s still has a consumer", q)
	case !mayLeave && q.Inflow.InTransactions() > 0:
		return refusal.InUse.Errorf("%s awaits messages from a transaction that is open or prepared", q)
	default:
		return nil
	}
}

// Drop deletes a queue with its messages, whoever uses it.
func (c *Catalog) Drop(q *dispatch.Queue) { c.dropFor(nil, q) }

// dropFor is Drop for a caller, who is nil if it is the broker itself.
func (c *Catalog) dropFor(by *caller.Caller, q *dispatch.Queue) {
	if by != nil && !q.Destination.Kind.IsTemporary() && !q.Transient {
		by.Audit("delete", q.AdminName(), fmt.Sprintf("messages=%d", q.Messages().Len()))
	}
	q.Explain(0, fsm.QueueRemoved, by, "")
	c.term.Record(0).Drop(q.ID)
	q.Drop()
	c.announce(q)
	c.forgetDisuse(q)
	delete(c.queues, q.ID)
	delete(c.temporaries.orphans, q)
	switch q.Role {
	case fsm.Subscription:
		c.removeDurable(q)
	case fsm.Recent:
		c.removeRecent(q)
	case fsm.Schedule:
		c.removeSchedule(q)
	case fsm.Plain:
		delete(c.named, q.Destination)
		c.forgetSelectors(q)
		c.removeVirtual(q)
		if q.Destination.Kind.IsTemporary() {
			c.temporaries.remove(q)
		}
	}
}
