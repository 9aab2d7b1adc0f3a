package stored

import (
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// How a message came to where it is read is not stored. It follows from where it was sent, and from the routing.

// ArriveAt presents a message as the destination that it was routed to has it.
func ArriveAt(m *message.Message, d message.Destination, table *routing.Table) {
	if table.Copies() && m.Destination != d {
		if _, from, _ := table.Trace(m.Destination, func(at message.Destination) bool { return at == d }); !from.IsZero() {
			m.OriginalDestination = from
		}
	}
	m.Destination = d
}

func (s *Source) arriveAtQueue(m *message.Message) {
	sent := m.Destination
	if sent == s.Destination {
		return
	}
	for i := range s.bindings {
		b := &s.bindings[i]
		topic, _, ok := s.Routing.Trace(sent, b.Topic.Covers)
		switch {
		case !ok:
			continue
		case b.Rule.KeepDestination:
			m.Destination = topic
			return
		case m.OriginalDestination.IsZero() || topic != sent:
			m.OriginalDestination = topic
		}
		if m.Destination = s.Destination; topic != b.Topic {
			m.Destination.Name = b.Before + topic.Name + b.After // in place of the queue's wildcard
		}
		return
	}
	if sent.Kind == message.Topic && m.OriginalDestination.IsZero() && !sent.IsComposite() {
		m.OriginalDestination = sent
	}
	ArriveAt(m, s.Destination, s.Routing)
}

// arriveAtSubscription picks the topic through which a message reached a subscription.
func (s *Source) arriveAtSubscription(m *message.Message) {
	original := m.OriginalDestination
	if !s.Routing.Copies() && !m.Destination.IsComposite() && original.IsZero() {
		return
	}
	covers := func(d message.Destination) bool { return !d.IsComposite() && routing.AnyFilterCovers(s.Filters, d) }
	topic, from, ok := s.Routing.Trace(m.Destination, covers)
	switch {
	case ok:
	case original.Kind == message.Topic && covers(original): // Another broker's dead letter has been replayed.
		topic = original
	default:
		topic = s.anyTopic(m.Destination)
	}
	if m.Destination = topic; !from.IsZero() {
		m.OriginalDestination = from
	}
}

// anyTopic is for a message whose way is not known, because the routing or the subscription has changed since.
func (s *Source) anyTopic(sent message.Destination) message.Destination {
	if topic := firstTopic(sent); topic.Kind.IsTopic() || s.Role != fsm.Subscription || len(s.Filters) == 0 {
		return topic
	}
	return routing.Topic(s.Filters[0].Pattern)
}

// firstTopic returns the first topic that a composite lists, or what was sent.
func firstTopic(sent message.Destination) message.Destination {
	if sent.IsComposite() {
		for _, d := range sent.Parts() {
			if d.Kind == message.Topic {
				return d
			}
		}
	}
	return sent
}
