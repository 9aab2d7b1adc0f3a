package broker

import "github.com/ferrymq/ferry/fsm"

// DeliverRetained gives the consumer the retained messages of the topics that a pattern matches.
// It waits for changes to them that are under way.
func (c *Consumer) DeliverRetained(pattern string) error {
	b, filter := c.broker(), Filter{Pattern: pattern}
	defer b.unlock()
	if err := c.enter(); err != nil {
		return err
	}
	if err := c.session.requireFilters([]Filter{filter}); err != nil {
		return err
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
