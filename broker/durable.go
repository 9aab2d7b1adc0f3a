package broker

import (
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/selector"
)

// durableKey names a durable subscription. A shared one has no client id.
type durableKey struct{ clientID, name string }

func keyOf(d *fsm.Declaration) durableKey { return durableKey{d.Owner, d.Name} }

func (s *Session) durableKey(name string, shared bool) (durableKey, error) {
	switch {
	case len(name) > maxIdentifier:
		return durableKey{}, refuse(Invalid, "a subscription name of %d bytes is over the limit of %d", len(name), maxIdentifier)
	case shared:
		return durableKey{name: name}, nil
	case s.client.ClientID == "":
		return durableKey{}, refuse(IllegalState, "a durable subscription needs a client id")
	default:
		return durableKey{s.client.ClientID, name}, nil
	}
}

// findDurable returns a subscription, or nil, unless it holds topics that the session may not read.
func (s *Session) findDurable(name string, shared bool) (durableKey, *queue, error) {
	key, err := s.durableKey(name, shared)
	if err != nil {
		return key, nil, err
	}
	q := s.broker.durables[key]
	if q == nil {
		return key, nil, nil
	}
	return key, q, s.requireFilters(q.Filters)
}

// indexDurable lets publishers find a subscription as it is now declared.
func (b *Broker) indexDurable(q *queue) {
	if q.subscriber == nil {
		parsed, err := selector.Parse(q.Selector)
		if err != nil {
			// It parsed when it was stored. Keeping too much is better than losing messages.
			b.log.Error("ignoring the selector of a durable subscription", "subscription", q.Name, "error", err)
		}
		q.subscriber = &subscriber{selector: parsed, durable: q}
	}
	b.topics.replace(q.subscriber, q.Filters)
}

func (c *Consumer) attachDurable(from sources) error {
	b, s, o := c.broker(), c.session, &c.options
	if len(from.named)+len(from.patterns) > 0 || o.Browse {
		return refuse(BadDestination, "only topics can have durable subscriptions, and not temporary ones")
	}
	key, q, err := s.findDurable(o.Durable, o.Shared)
	if err != nil {
		return err
	}
	same := q != nil && (o.Resume || q.Selector == o.Selector && slices.Equal(q.Filters, from.filters))
	switch {
	case q == nil && o.Resume:
		return refuse(NotFound, "there is no durable subscription %.100q", o.Durable)
	case q != nil && len(q.takers) > 0 && (!same || !o.Shared):
		return refuse(InUse, "%s already has a consumer", q)
	case q == nil:
		if err := b.checkRoomForQueue(); err != nil {
			return err
		}
	case !same:
		b.drop(q)
	}
	if !same {
		q = b.declare(fsm.Declaration{
			Role: fsm.Subscription, Owner: key.clientID, Name: key.name, User: s.User(),
			Filters: from.filters, Selector: o.Selector, Shared: o.Shared, Transient: o.Transient,
		})
	}
	delete(b.orphans, q)
	s.lastBatch = max(s.lastBatch, q.declaredAt)
	c.durable = q
	q.join(c, false)
	return nil
}

// Unsubscribe removes a durable subscription that has no consumer, with its messages.
func (s *Session) Unsubscribe(name string, shared bool) error {
	defer s.broker.unlock()
	if err := s.enter(); err != nil {
		return err
	}
	_, q, err := s.findDurable(name, shared)
	switch {
	case err != nil:
		return err
	case q == nil:
		s.catchUp() // its removal may be under way
		return refuse(NotFound, "there is no durable subscription %.100q", name)
	default:
		return s.deleteQueues(q)
	}
}

// Durable describes a durable subscription.
func (s *Session) Durable(name string, shared bool) (filters []Filter, selector string, ok bool) {
	s.broker.lock()
	defer s.broker.unlock()
	key, err := s.durableKey(name, shared)
	if q := s.broker.durables[key]; err == nil && q != nil {
		return slices.Clone(q.Filters), q.Selector, true
	}
	return nil, "", false
}
