package operate

import (
	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/census"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Unlike the rest of the package, these two expect the lock to be held.

// KnownTopics returns the topics that are declared, retained on, subscribed to by name or have a producer,
// up to the limit on destinations. A topic has no other existence.
func (p *Parts) KnownTopics() map[message.Destination]struct{} {
	topics, limit := map[message.Destination]struct{}{}, p.Settings.Limits().MaxDestinations
	add := func(all ...message.Destination) {
		for _, d := range all {
			if d.Kind == message.Topic && !d.IsPattern() && !advisory.IsTopic(d) && len(topics) < limit {
				topics[d] = struct{}{}
			}
		}
	}
	add(p.Settings.Routing().Settings().Declared...)
	for _, q := range p.Catalog.All() {
		add(census.GuardsOf(q)...)
	}
	for _, s := range p.Sessions.All() {
		for c := range s.Receiver.Consumers() {
			add(c.LiveTopics()...)
		}
		for _, producer := range s.Producers() {
			add(producer.Destination.Parts()...)
		}
	}
	for name := range p.Term.State.Retained() {
		if add(routing.Topic(name)); len(topics) >= limit {
			break
		}
	}
	return topics
}

// ConsumerCount returns how many consumers the destinations of a name, pattern or composite have.
func (p *Parts) ConsumerCount(of message.Destination) (count int) {
	for _, d := range of.Parts() {
		switch {
		case d.Kind.IsTopic():
			count += len(p.Topics.Subscribers(d))
			for _, q := range p.Catalog.FedBy(d) {
				if q.Role == fsm.Subscription {
					count += len(q.Attachments())
				}
			}
		case d.IsPattern():
			for _, q := range p.Catalog.All() {
				if q.Role == fsm.Plain && d.Covers(q.Destination) {
					count += len(q.Attachments())
				}
			}
		case p.Catalog.Named(d) != nil:
			count += len(p.Catalog.Named(d).Attachments())
		}
	}
	return count
}
