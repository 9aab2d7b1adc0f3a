package broker

import (
	"slices"

	"github.com/ferrymq/ferry/broker/internal/catalog"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/fsm/message"
	selectors "github.com/ferrymq/ferry/fsm/selector"
)

// DeleteDestination deletes a queue that has no consumers, with its messages. A topic holds nothing
// to delete, but one with subscribers is refused too.
func (s *Session) DeleteDestination(d message.Destination) error {
	if d.Kind.IsTemporary() {
		return s.DeleteTemporary(d)
	}
	return s.do(func() error {
		return s.parts.Catalog.DeleteDestination(s.inner.Caller, d, len(s.parts.Topics.Subscribers(d)))
	})
}

// CreateTemporary creates a destination that anybody may send to, only this session may consume from,
// and that goes when the session closes.
func (s *Session) CreateTemporary(d message.Destination) error {
	return s.paced(func(commit.Waiter) error { return s.parts.Catalog.CreateTemporary(s.inner.Caller, d) })
}

// DeleteTemporary deletes one of this session's temporary destinations, unless it has a consumer.
func (s *Session) DeleteTemporary(d message.Destination) error {
	return s.do(func() error {
		q := s.parts.Catalog.Named(d)
		if q == nil {
			return nil
		}
		if err := s.parts.Catalog.RequireOwner(s.inner.Caller, q); err != nil {
			return err
		}
		if len(s.parts.Topics.Subscribers(d)) > 0 {
			return refusal.InUse.Errorf("%s still has a consumer", q)
		}
		return s.parts.Catalog.Delete(s.inner.Caller, q)
	})
}

// WatchTemporaries has watch called on the pump for each temporary destination that exists, and then for each
// change. The session hears of a destination before it gets any message that could name it.
func (s *Session) WatchTemporaries(watch func(d message.Destination, added bool) error) {
	s.ifOpen(func() {
		s.parts.Catalog.WatchTemporaries(s.inner.Caller, func(d message.Destination, added bool) {
			if !s.inner.Closed() {
				s.inner.Receiver.Output.AddCall(func() error { return watch(d, added) }, 0)
			}
		})
	})
}

// Unsubscribe removes a durable subscription that has no consumer, with its messages.
func (s *Session) Unsubscribe(name string, shared bool) error {
	return s.do(func() error { return s.parts.Catalog.Unsubscribe(s.inner.Caller, name, shared) })
}

// Durable describes a durable subscription.
func (s *Session) Durable(name string, shared bool) (filters []Filter, selector string, ok bool) {
	s.parts.Term.Do(func() {
		key, err := catalog.KeyFor(s.inner.Caller, name, shared)
		if q := s.parts.Catalog.Durable(key); err == nil && q != nil {
			filters, selector, ok = slices.Clone(q.Filters), selectors.AsWritten(q.Selector), true
		}
	})
	return filters, selector, ok
}
