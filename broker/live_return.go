package broker

import (
	"cmp"
	"slices"
)

// keptMessage is a live topic message that was delivered, and stays in memory in case it is given back.
type keptMessage struct {
	liveMessage
	feed *liveFeed
}

// keep holds on to a message that is leaving, while memory is plentiful. That way a consumer
// which is slow to settle never holds a publisher back; it only cannot give the message back.
func (f *liveFeed) keep(m *liveMessage, tag Tag) {
	c := f.consumer
	b, limits := c.broker(), &c.broker().config.Limits
	if f.kept+m.size() > limits.MaxSubscriberBuffer || b.topicMemory+int64(m.size()) > limits.MaxTopicMemory/2 {
		return
	}
	if u := c.unsettled.within(One(tag)); len(u) == 1 && !u[0].settled {
		k := &keptMessage{*m, f}
		k.holders, k.firstTag = 0, cmp.Or(m.firstTag, tag)
		u[0].kept = k
		f.kept += k.size()
		b.topicMemory += int64(k.size())
	}
}

// settle frees the message, or puts it ahead of those that were never delivered. A nil one does nothing.
func (k *keptMessage) settle(outcome Outcome) {
	if k == nil {
		return
	}
	f := k.feed
	f.kept -= k.size()
	f.consumer.broker().topicMemory -= int64(k.size())
	if f.consumer.closed || outcome != Released && outcome != Failed {
		return
	}
	if outcome == Failed {
		k.deliveries++
	}
	f.hold(&k.liveMessage)
	place, _ := slices.BinarySearchFunc(f.returned, k.firstTag, func(m *liveMessage, tag Tag) int { return cmp.Compare(m.firstTag, tag) })
	f.returned = slices.Insert(f.returned, place, &k.liveMessage)
}
