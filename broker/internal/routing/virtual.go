package routing

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/fsm/message"
)

// Binding ties a consumer queue to the virtual topics that feed it.
type Binding struct {
	Rule  *settings.VirtualTopic
	Topic message.Destination // a name or pattern
	// Before and After are the rest of the queue's name, which say whose it is.
	Before, After string
}

// Bindings returns what feeds a queue, or the queues of a pattern. A nil Table feeds none.
func (t *Table) Bindings(queue message.Destination) (bindings []Binding) {
	if t == nil {
		return nil
	}
	for i := range t.virtual {
		before, topic, after, ok := t.virtual[i].Source(queue)
		if ok && !slices.ContainsFunc(bindings, func(b Binding) bool { return b.Before == before && b.After == after }) {
			bindings = append(bindings, Binding{&t.virtual[i], Topic(topic), before, after})
		}
	}
	return bindings
}

// IsVirtual reports whether a topic also feeds consumer queues.
func (t *Table) IsVirtual(topic message.Destination) bool {
	for i := range t.virtual {
		if Topic(t.virtual[i].Topics).Covers(topic) {
			return !strings.HasPrefix(topic.Name, advisory.Prefix)
		}
	}
	return false
}

// IsQueue reports whether a pattern is itself a queue, that of one consumer for several virtual topics.
func (t *Table) IsQueue(pattern message.Destination) bool { return t.settings.FeedsPattern(pattern) }

// AppendFeeders adds the virtual topics, and the destinations with a forward, whose messages reach a name or pattern.
func (t *Table) AppendFeeders(feeders []message.Destination, d message.Destination) []message.Destination {
	add := func(feeder message.Destination) {
		if !advisory.IsTopic(feeder) && !slices.Contains(feeders, feeder) {
			feeders = append(feeders, feeder)
		}
	}
	for _, b := range t.Bindings(d) {
		add(b.Topic)
	}
	for _, f := range t.settings.Forwards {
		if slices.ContainsFunc(f.To, func(to settings.Target) bool { return d.Covers(to.Destination) }) {
			add(f.From)
		}
	}
	return feeders
}
