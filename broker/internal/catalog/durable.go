package catalog

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
)

// DurableKey names a durable subscription. A shared one has no client id.
type DurableKey struct{ ClientID, Name string }

// KeyFor returns the key of the subscription that a caller names.
func KeyFor(by *caller.Caller, name string, shared bool) (DurableKey, error) {
	switch {
	case len(name) > commit.MaxIdentifier:
		return DurableKey{}, refusal.Invalid.Errorf("a subscription name of %d bytes is over the limit of %d", len(name), commit.MaxIdentifier)
	case shared:
		return DurableKey{Name: name}, nil
	case by.ClientID == "":
		return DurableKey{}, refusal.IllegalState.Errorf("a durable subscription needs a client id")
	default:
		return DurableKey{by.ClientID, name}, nil
	}
}

type durable = routing.Subscriber[*dispatch.Queue]

// durables finds durable subscriptions by name, and by topic.
type durables struct {
	byKey    map[DurableKey]*durable
	byTopic  routing.Index[*dispatch.Queue]
	outboxes map[*dispatch.Queue]struct{}
	changed  func(q *dispatch.Queue, created bool)
	// subscribedBy has the last connection of each subscription that leaves out its own messages.
	subscribedBy map[*dispatch.Queue]string
}

// indexDurable lets publishers find a subscription as it is now declared.
func (c *Catalog) indexDurable(q *dispatch.Queue) {
	key := DurableKey{q.Owner, q.Name}
	defer c.noteDurable(q, c.durables.byKey[key] == nil)
	if c.durables.byKey[key] == nil {
		parsed, err := selector.Parse(q.Selector)
		if err != nil {
			// It parsed when it was stored. Keeping too much is better than losing messages.
			c.term.Logger.Error("ignoring the selector of a durable subscription", "subscription", q.Name, "error", err)
		}
		c.durables.byKey[key] = &durable{Target: q, Selector: parsed}
		c.addOwned(q)
	}
	c.durables.byTopic.Replace(c.durables.byKey[key], q.Filters)
}

// ChangeFilters ends a subscription to the patterns in drop, and then makes or alters those in put, whose memory it keeps.
func (c *Catalog) ChangeFilters(q *dispatch.Queue, put []fsm.Filter, drop []string) error {
	change, err := c.durables.byTopic.Change(c.durables.byKey[DurableKey{q.Owner, q.Name}], put, drop)
	if len(change.Add)+len(change.Replace)+len(change.Drop) == 0 {
		return err
	}
	d := q.Declaration
	if q.DeclaredAt == 0 {
		d.Filters = slices.Clip(d.Filters) // The replicated state has the same list, and appends to it too.
	}
	d.Filters = change.Applied(d.Filters)
	size := commit.DeclarationSize(&fsm.Declaration{Filters: slices.Concat(change.Add, change.Replace)})
	for _, pattern := range change.Drop {
		size += len(pattern) + 4
	}
	if c.term.Rules() >= 2 && size <= commit.MaxDeclarationSize {
		c.term.Record(size).ChangeFilters(q.ID, &change)
	} else {
		c.term.Record(commit.DeclarationSize(&d)).Declare(d)
	}
	q.Declare(d, c.term.Last())
	return nil
}

func (c *Catalog) removeDurable(q *dispatch.Queue) {
	key := DurableKey{q.Owner, q.Name}
	c.durables.byTopic.Remove(c.durables.byKey[key])
	delete(c.durables.byKey, key)
	c.removeOwned(q)
	c.noteDurable(q, false)
	delete(c.durables.subscribedBy, q)
}

// Durable returns a durable subscription, or nil.
func (c *Catalog) Durable(key DurableKey) *dispatch.Queue {
	if d := c.durables.byKey[key]; d != nil {
		return d.Target
	}
	return nil
}

// isLocal reports whether a sender is the subscriber itself. ActiveMQ's protocols mean the connection that
// subscribed last, and MQTT and the node's own sessions any with the client id.
func (c *Catalog) isLocal(q *dispatch.Queue, sender *caller.Caller) bool {
	if sender == nil || q.Owner == "" || q.Owner != sender.ClientID {
		return false
	}
	return sender.Protocol == message.MQTT || sender.Protocol == message.Neutral || c.durables.subscribedBy[q] == connectionOf(sender)
}

func connectionOf(by *caller.Caller) string { return cmp.Or(by.ConnectionID, by.ID) }

// AppendDurables appends the subscriptions that want a topic message. The sender is nil if it is the broker.
func (c *Catalog) AppendDurables(queues []*dispatch.Queue, topic message.Destination, m *message.Message, sender *caller.Caller) []*dispatch.Queue {
	isLocal := func(q *dispatch.Queue) bool { return c.isLocal(q, sender) }
	c.durables.byTopic.Match(topic, m, isLocal, func(q *dispatch.Queue) { queues = append(queues, q) })
	return queues
}

// FedBy returns the queues and subscriptions that a topic feeds, whatever their selectors.
func (c *Catalog) FedBy(topic message.Destination) []*dispatch.Queue {
	return slices.Concat(c.consumerQueuesOf(topic), c.durables.byTopic.Subscribers(topic))
}

// findDurable returns a subscription, or nil, unless it is another user's or holds topics that the caller may not read.
func (c *Catalog) findDurable(by *caller.Caller, name string, shared bool) (DurableKey, *dispatch.Queue, error) {
	key, err := KeyFor(by, name, shared)
	if q := c.Durable(key); err == nil && q != nil {
		return key, q, cmp.Or(c.checkOwner(by, key, q), by.RequireFilters(q.Filters))
	}
	return key, nil, err
}

// OpenDurable returns the subscription for a new consumer. One with other topics or another selector
// is replaced by what is wanted, unless the consumer resumes it as it is.
func (c *Catalog) OpenDurable(by *caller.Caller, wanted fsm.Declaration, resume bool) (*dispatch.Queue, error) {
	key, q, err := c.findDurable(by, wanted.Name, wanted.Shared)
	if err != nil {
		return nil, err
	}
	same := q != nil && (resume || selector.AsWritten(q.Selector) == selector.AsWritten(wanted.Selector) && slices.Equal(q.Filters, wanted.Filters))
	switch {
	case q == nil && resume:
		return nil, refusal.NotFound.Errorf("there is no durable subscription %.100q", wanted.Name)
	case q != nil && len(q.Attachments()) > 0 && (!same || !wanted.Shared):
		return nil, refusal.InUse.Errorf("%s already has a consumer", q)
	case q == nil:
		if err := c.CheckRoom(); err != nil {
			return nil, err
		}
	case !same:
		c.trace("replaced a durable subscription, which was asked for with other topics or another selector", by, q, q.Messages().Len(),
			"selector", selector.AsWritten(q.Selector), "new_selector", selector.AsWritten(wanted.Selector))
		c.dropFor(by, q)
	}
	if !same {
		wanted.Role, wanted.Owner, wanted.User = fsm.Subscription, key.ClientID, by.UserName()
		q = c.declare(wanted)
	}
	delete(c.temporaries.orphans, q)
	c.forgetDisuse(q)
	if len(q.Filters) > 0 && q.Filters[0].NoLocal {
		if c.durables.subscribedBy == nil {
			c.durables.subscribedBy = map[*dispatch.Queue]string{}
		}
		c.durables.subscribedBy[q] = connectionOf(by)
	}
	by.Cover(q.DeclaredAt)
	return q, nil
}

// Unsubscribe removes a durable subscription that has no consumer, with its messages.
func (c *Catalog) Unsubscribe(by *caller.Caller, name string, shared bool) error {
	_, q, err := c.findDurable(by, name, shared)
	switch {
	case err != nil:
		return err
	case q == nil:
		by.CoverAll() // its removal may be under way
		return refusal.NotFound.Errorf("there is no durable subscription %.100q", name)
	default:
		return c.deleteFor(by, q)
	}
}
