package catalog

import (
	"slices"

	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/fsm/message"
)

// ConsumerQueues returns the queues that a virtual topic feeds. It first gives each consumer of
// Consumer.NAME.VirtualTopic.> a queue for the topic, if it has not seen that yet.
func (c *Catalog) ConsumerQueues(topic message.Destination) []*dispatch.Queue {
	if !routing.IsVirtual(topic) {
		return nil
	}
	for w := range c.wildcards {
		for _, pattern := range w.Patterns {
			if d, ok := routing.VirtualQueue(pattern, topic); ok && c.checkRoom() == nil {
				c.Ensure(d)
			}
		}
	}
	return c.virtual[topic]
}

func (c *Catalog) addVirtual(q *dispatch.Queue) {
	if topic, ok := routing.VirtualSource(q.Destination); ok {
		c.virtual[topic] = append(c.virtual[topic], q)
	}
}

func (c *Catalog) removeVirtual(q *dispatch.Queue) {
	if topic, ok := routing.VirtualSource(q.Destination); ok {
		c.virtual[topic] = slices.DeleteFunc(c.virtual[topic], func(other *dispatch.Queue) bool { return other == q })
		if len(c.virtual[topic]) == 0 {
			delete(c.virtual, topic)
		}
	}
}
