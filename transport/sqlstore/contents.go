package sqlstore

import (
	"slices"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

// contents is what the tables can carry of one checkpoint.
type contents struct {
	*broker.Checkpoint
	queues []*fsm.Queue
	// byTopic has the subscriptions under each topic or pattern that they name, as a container.
	byTopic  map[string][]*fsm.Queue
	patterns []string
	rules    keyRules
	omitted  report.Omitted
}

func contentsOf(checkpoint *broker.Checkpoint) *contents {
	c := &contents{Checkpoint: checkpoint, byTopic: map[string][]*fsm.Queue{}, omitted: report.Omitted{Retained: checkpoint.Retained}}
	for _, q := range checkpoint.Queues() {
		switch carried := carries(q); {
		case carried && q.Role == fsm.Plain:
			c.queues = append(c.queues, q)
		case carried:
			c.addSubscription(q)
		case q.Role == fsm.Schedule:
			c.omitted.Scheduled += q.Len()
		case !endsWithItsClient(q) && q.Role != fsm.Recent:
			c.omitted.Messages += q.Len()
			if q.Role == fsm.Subscription {
				c.omitted.Subscriptions++
			}
		}
	}
	return c
}

func (c *contents) addSubscription(q *fsm.Queue) {
	for _, f := range q.Filters {
		container := topicPrefix + f.Pattern
		if c.byTopic[container] == nil && topicNamed(container).IsPattern() {
			c.patterns = append(c.patterns, container)
		}
		c.byTopic[container] = append(c.byTopic[container], q)
	}
}

// subscribers returns the subscriptions that a container's rows are for, some perhaps twice.
func (c *contents) subscribers(container string) []*fsm.Queue {
	found, topic := slices.Clip(c.byTopic[container]), topicNamed(container)
	if topic.IsPattern() {
		return found
	}
	for _, pattern := range c.patterns {
		if topicNamed(pattern).Covers(topic) {
			found = append(found, c.byTopic[pattern]...)
		}
	}
	return found
}

func endsWithItsClient(q *fsm.Queue) bool { return q.Transient || q.Destination.Kind.IsTemporary() }

// carries reports whether the tables can describe a queue or subscription.
func carries(q *fsm.Queue) bool {
	switch {
	case endsWithItsClient(q) || q.Role == fsm.Schedule:
		return false
	case q.Role == fsm.Plain:
		return carriesName(q.Destination)
	}
	for _, f := range q.Filters {
		if f.Extra != "" || f.NoLocal != q.Filters[0].NoLocal || !carriesName(message.Destination{Kind: message.Topic, Name: f.Pattern}) {
			return false
		}
	}
	return len(q.Filters) > 0 && fits(subscribedTo(q.Filters)) && fits(q.Owner) && fits(q.Name) && fits(q.Selector)
}

func carriesName(d message.Destination) bool { return fits(d.String()) && codec.CheckName(d) == nil }
