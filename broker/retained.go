package broker

import (
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// DeliverRetained gives the consumer the retained messages of the topics that a pattern matches.
// It waits for changes to them that are under way.
func (c *Consumer) DeliverRetained(pattern string) error {
	b, filter := c.broker(), Filter{Pattern: pattern}
	defer b.unlock()
	if err := c.enterToRecord(); err != nil {
		return err
	}
	if err := c.session.requireFilters([]Filter{filter}); err != nil {
		return err
	}
	if c.live != nil && c.live.isFull() {
		return b.subscriberBufferError()
	}
	if len(b.retaining) > 0 {
		if err := b.awaitCommit(c.session.ctx, b.lastBatch); err != nil {
			return err
		}
	}
	if !topicOf(filter).IsPattern() {
		if ref, ok := b.state.RetainedOn(pattern); ok {
			c.deliverRetained(pattern, ref)
		}
		return nil
	}
	for topic, ref := range b.state.Retained() {
		if filterMatches(topicOf(filter), topicOf(Filter{Pattern: topic})) {
			c.deliverRetained(topic, ref)
		}
	}
	return nil
}

func (c *Consumer) deliverRetained(topic string, ref fsm.Ref) {
	b := c.broker()
	switch {
	case b.retaining[topic] != 0: // it is outdated, and the consumer has got the newer one as it was published
	case ref.Deadline != 0 && ref.Deadline <= nowMillis():
		b.record(len(topic)).ClearRetained(topic)
	case c.durable != nil:
		c.session.record(len(topic)).CopyRetained(topic, c.durable.ID)
		b.term.Hurry()
	case c.live != nil:
		ref.Flags |= fsm.Retained
		c.live.push(&liveMessage{retained: &parcel{ref: ref, parts: b.state.Parts(&ref)}}, ref.ID.Priority())
	}
}

func (b *Broker) forgetRetaining() {
	for topic, batch := range b.retaining {
		if batch <= b.committed {
			delete(b.retaining, topic)
		}
	}
}

// noteRetained keeps DeliverRetained from handing out what a send replaces.
func (x *sending) noteRetained(stage fsm.StageID) {
	b := x.session.broker
	for _, l := range b.router.legs {
		if topic := l.destination.Name; l.destination.Kind == message.Topic {
			if len(x.message.Body) == 0 {
				x.session.record(len(topic)).In(stage).ClearRetained(topic)
			}
			if topic = strings.Clone(topic); x.Tx != nil {
				x.Tx.retained = append(x.Tx.retained, topic)
			} else {
				b.retaining[topic] = b.lastBatch
			}
		}
	}
}
