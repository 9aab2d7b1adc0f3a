package catalog

import (
	"slices"

	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
)

// claimed is the Name in the declaration of a consumer queue that a consumer, or the config, has named exactly.
// Such a queue gets its own copies. Any other is shared with the wildcard consumer that covers it, as all were in format 1.
const claimed = "claimed"

// consumerQueues finds the queues that virtual topics feed.
type consumerQueues struct {
	byTopic routing.Index[*consumerQueue]
	byQueue map[*dispatch.Queue][]*consumerQueue
	matches []*consumerQueue // scratch
}

// consumerQueue is one queue's binding to a virtual topic.
type consumerQueue struct {
	routing.Binding
	queue      *dispatch.Queue
	isPattern  bool
	subscriber routing.Subscriber[*consumerQueue]
	remembered []*selector.Selector
}

func (c *Catalog) addVirtual(q *dispatch.Queue) {
	for _, binding := range c.settings.Routing().Bindings(q.Destination) {
		v := &consumerQueue{Binding: binding, queue: q, isPattern: binding.Topic.IsPattern(), remembered: c.rememberedSelectors(q)}
		v.subscriber.Target = v
		c.virtual.byTopic.Add(&v.subscriber, binding.Topic, false)
		c.virtual.byQueue[q] = append(c.virtual.byQueue[q], v)
	}
}

func (c *Catalog) removeVirtual(q *dispatch.Queue) {
	for _, v := range c.virtual.byQueue[q] {
		c.virtual.byTopic.Remove(&v.subscriber)
	}
	delete(c.virtual.byQueue, q)
}

// AppendConsumerQueues appends the queues that get a message because its topic is virtual.
func (c *Catalog) AppendConsumerQueues(queues []*dispatch.Queue, topic message.Destination, m *message.Message, bridged bool) []*dispatch.Queue {
	if len(c.virtual.byQueue) == 0 || !c.settings.Routing().IsVirtual(topic) {
		return queues
	}
	matches, shared := c.virtual.matches[:0], []*consumerQueue(nil)
	c.virtual.byTopic.Match(topic, m, nil, func(v *consumerQueue) { matches = append(matches, v) })
	if slices.ContainsFunc(matches, func(v *consumerQueue) bool { return v.isPattern }) {
		for _, v := range matches {
			if !v.isPattern && v.queue.Name != claimed {
				shared = append(shared, v)
			}
		}
	}
	for _, v := range matches {
		sameConsumer := func(other *consumerQueue) bool { return other.Before == v.Before && other.After == v.After }
		switch rule := v.Rule; {
		case v.isPattern && slices.ContainsFunc(shared, sameConsumer):
		case rule.Local && bridged:
		case rule.SelectorAware && !v.wants(m):
		case rule.SkipFullQueues && v.queue.ObstacleTo(int64(len(m.Body))) != nil:
			v.queue.Counters.Discarded++
			c.dispatcher.Counters.Discarded++
		default:
			queues = append(queues, v.queue)
		}
	}
	clear(matches)
	c.virtual.matches = matches
	return queues
}

func (v *consumerQueue) wants(m *message.Message) bool {
	return slices.ContainsFunc(v.queue.Attachments(), func(a *dispatch.Attachment) bool { return a.Demand.Selector.Matches(m, 0) }) ||
		v.Rule.RememberSelectors && slices.ContainsFunc(v.remembered, func(s *selector.Selector) bool { return s.Matches(m, 0) })
}

// consumerQueuesOf returns the queues that a topic feeds, whatever they want.
func (c *Catalog) consumerQueuesOf(topic message.Destination) (queues []*dispatch.Queue) {
	for _, v := range c.virtual.byTopic.Subscribers(topic) {
		queues = append(queues, v.queue)
	}
	return queues
}

// Claim notes that a consumer with that selector, or none, has named a queue.
func (c *Catalog) Claim(by *caller.Caller, q *dispatch.Queue, wants *selector.Selector) {
	if len(c.virtual.byQueue[q]) > 0 {
		c.remember(q, wants)
		c.claim(q)
		by.CoverAll()
	}
}

func (c *Catalog) claim(q *dispatch.Queue) {
	if q.Name == claimed || len(c.virtual.byQueue[q]) == 0 || q.Destination.IsPattern() {
		return
	}
	d := q.Declaration
	d.Name = claimed
	c.Redeclare(q, d)
	for w := range c.wildcards {
		if !c.wants(w, q) {
			w.Demand.Leave(q)
		}
	}
}

// declareConfigured creates the queues that the config lists.
func (c *Catalog) declareConfigured() {
	for _, d := range c.settings.Routing().Settings().Declared {
		if d.Kind == message.Queue {
			c.claim(c.Ensure(d))
		}
	}
}

// rebindVirtual follows a change of the routing.
func (c *Catalog) rebindVirtual() {
	old := c.virtual.byQueue
	c.virtual = consumerQueues{byQueue: map[*dispatch.Queue][]*consumerQueue{}}
	for _, q := range c.named {
		c.addVirtual(q)
		for _, v := range c.virtual.byQueue[q] {
			if len(old[q]) > 0 {
				v.remembered = slices.Clone(old[q][0].remembered) // which may be ahead of the note
			}
		}
	}
}

// CheckName accepts the name of one destination, which has a wildcard only if it is a consumer queue that exists.
func (c *Catalog) CheckName(d message.Destination) error {
	if c.named[d] != nil {
		return nil
	}
	return routing.CheckName(d)
}
