package publish

import (
	"maps"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/changed"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
)

// Clients choose the names of topics, so those that are counted without having a subscriber are bounded.
const (
	maxTallies     = 10_000
	maxTalliedName = 1024
)

// Tally counts the messages of one topic, which has no queue to do that.
type Tally struct {
	Topic message.Destination
	// Copies counts each message once for each subscriber that it went to.
	Published, Copies uint64

	// resettable counts the messages, and their copies for live subscribers. Stored copies are counted by their queues.
	resettable struct{ published, live uint64 }
	mark       changed.Mark
}

// Statistics returns what has happened since the last ResetStatistics. A nil Tally has none.
func (t *Tally) Statistics() report.Statistics {
	if t == nil {
		return report.Statistics{}
	}
	return report.Statistics{Enqueued: t.resettable.published, Dequeued: t.resettable.live, Dispatched: t.resettable.live}
}

// ResetStatistics leaves the counts alone, which rates and metrics rely on.
func (t *Tally) ResetStatistics() {
	if t != nil {
		t.resettable.published, t.resettable.live = 0, 0
	}
}

// Tallies has the Tally of each topic that is in use.
type Tallies struct {
	Changed changed.List[*Tally]
	// Live counts the copies that went to live subscribers, of all topics.
	Live uint64

	byTopic map[message.Destination]*Tally
}

// Of returns a topic's Tally, or nil.
func (t *Tallies) Of(topic message.Destination) *Tally { return t.byTopic[topic] }

// Keep returns a topic's Tally, and makes one if need be.
func (t *Tallies) Keep(topic message.Destination) *Tally {
	tally := t.byTopic[topic]
	if tally == nil {
		if t.byTopic == nil {
			t.byTopic = map[message.Destination]*Tally{}
		}
		tally = &Tally{Topic: topic.Clone()}
		t.byTopic[tally.Topic] = tally
	}
	return tally
}

// Forget makes room for another topic's Tally.
func (t *Tallies) Forget(topic message.Destination) { delete(t.byTopic, topic) }

// All returns every Tally, in no order.
func (t *Tallies) All() []*Tally { return slices.Collect(maps.Values(t.byTopic)) }

// Count counts a message that went to so many queues and live subscribers.
func (t *Tallies) Count(topic message.Destination, stored, live uint64) {
	t.Live += live
	tally := t.byTopic[topic]
	if tally == nil {
		if len(t.byTopic) >= maxTallies || len(topic.Name) > maxTalliedName {
			return
		}
		tally = t.Keep(topic)
	}
	tally.Published, tally.Copies = tally.Published+1, tally.Copies+stored+live
	tally.resettable.published, tally.resettable.live = tally.resettable.published+1, tally.resettable.live+live
	t.Changed.Add(tally, &tally.mark)
}

// countTopics counts a routed message for each topic that it was sent to.
func (r *route) countTopics() {
	t, before := &r.publisher.Tallies, leg{}
	for _, l := range r.legs {
		if l.destination.Kind.IsTopic() {
			t.Count(l.destination, uint64(l.queues-before.queues), uint64(l.live-before.live))
		}
		before = l
	}
}
