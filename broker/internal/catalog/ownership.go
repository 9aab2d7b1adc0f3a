package catalog

import (
	"slices"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/refusal"
)

// Ownership says whose a durable subscription is. By ActiveMQ's rule, which is the default, it is for whoever has its client id.
type Ownership struct {
	// Private, if set, names the subscriptions that are their user's alone.
	Private func(DurableKey) bool

	byClientID map[string][]*dispatch.Queue // nil unless client ids are tied to users
}

// TieClientIDs gives each client id to the user whose durable subscriptions it has. It is called before Load.
func (o *Ownership) TieClientIDs() { o.byClientID = map[string][]*dispatch.Queue{} }

func (o *Ownership) addOwned(q *dispatch.Queue) {
	if o.byClientID != nil && q.Owner != "" {
		o.byClientID[q.Owner] = append(o.byClientID[q.Owner], q)
	}
}

func (o *Ownership) removeOwned(q *dispatch.Queue) {
	if left := slices.DeleteFunc(o.byClientID[q.Owner], func(other *dispatch.Queue) bool { return other == q }); len(left) > 0 {
		o.byClientID[q.Owner] = left
	} else {
		delete(o.byClientID, q.Owner)
	}
}

// CheckClientID refuses a client id that is tied to another user.
func (o *Ownership) CheckClientID(clientID string, user *access.User) error {
	owned := o.byClientID[clientID]
	if len(owned) == 0 || user.MayOperate() || slices.ContainsFunc(owned, func(q *dispatch.Queue) bool { return q.User == "" || q.User == user.Name() }) {
		return nil
	}
	return refusal.ClientIDInUse.Errorf("client id %.100q belongs to another user", clientID)
}

func (o *Ownership) checkOwner(by *caller.Caller, key DurableKey, q *dispatch.Queue) error {
	if q.User == "" || by.ActsFor(q.User) {
		return nil
	}
	if o.byClientID != nil && key.ClientID != "" || o.Private != nil && o.Private(key) {
		return refusal.Forbidden.Errorf("%s belongs to another user", q)
	}
	return nil
}

// EndSession deletes the subscription of a stored session that is over, if an operator has not already.
func (c *Catalog) EndSession(by *caller.Caller, name string) {
	if q := c.Durable(DurableKey{by.ClientID, name}); q != nil && c.CheckUnused(q) == nil {
		c.trace("ended a stored session", by, q, q.Messages().Len())
		c.Drop(q)
	}
}

// trace leaves a line in the log for what a client did to a queue, at the cost of that many messages.
func (c *Catalog) trace(what string, by *caller.Caller, q *dispatch.Queue, messages int, more ...any) {
	log := c.term.Logger.Info
	if messages > 0 {
		log = c.term.Logger.Warn
	}
	log(what, append([]any{
		"destination", q.String(), "messages", messages, "user", by.UserName(),
		"protocol", by.Protocol.String(), "client", by.RemoteAddress, "client_id", by.ClientID,
	}, more...)...)
}

// deleteFor is Delete for a client's request, which no administrator's record shows.
func (c *Catalog) deleteFor(by *caller.Caller, q *dispatch.Queue) error {
	if q == nil {
		return c.Delete(by)
	}
	messages := q.Messages().Len()
	err := c.Delete(by, q)
	if err == nil {
		c.trace("deleted at a client's request", by, q, messages)
	}
	return err
}
