package operate

import (
	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/fsm"
)

// What the rooms above this one need to act for an operator. Unlike the rest of the package, it expects the lock.

// Session returns the session through which the operator acts.
func (o *Operator) Session() *session.Session { return o.session }

// FindQueue returns the queue or durable subscription of that name or, if asked, its schedule, for a user with the rights.
func (o *Operator) FindQueue(name string, scheduled bool, rights ...access.Right) (*dispatch.Queue, error) {
	return o.findQueue(name, scheduled, rights...)
}

// RequireQueue refuses a user who lacks a right to a queue, or to one of a subscription's topics.
func (o *Operator) RequireQueue(right access.Right, q *dispatch.Queue) error {
	return o.requireQueue(right, q)
}

// Page returns up to limit messages behind after, in the order of delivery, leaving out those newer than last.
func Page(q *dispatch.Queue, after, last fsm.MessageID, limit int) []fsm.Ref {
	return page(q, after, last, limit)
}
