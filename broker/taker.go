package broker

import (
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// taker is a consumer's place at one queue.
type taker struct {
	consumer  *Consumer
	feed      *feed
	byPattern bool
	gone      bool
	hungry    bool   // is in feed.hungry
	owed      bool   // is in queue.owed
	sidelined bool   // is in Consumer.sidelined
	turn      uint64 // when it joined the hungry

	// parked has the messages of its groups that came up while it had no room.
	parked      *[priorities]idList
	parkedLanes uint16
}

// before orders takers by consumer priority, and then in rotation.
func (t *taker) before(other *taker) bool {
	if a, b := t.consumer.options.Priority, other.consumer.options.Priority; a != b {
		return a > b
	}
	return t.turn < other.turn
}

// canTake reports whether the taker may have a message now. One that lacks room is woken when its consumer has some.
func (t *taker) canTake() bool {
	if exclusive := t.feed.queue.exclusive; t.gone || exclusive != nil && exclusive != t {
		return false
	}
	if t.consumer.hasRoom() {
		return true
	}
	if !t.sidelined {
		t.sidelined = true
		t.consumer.sidelined.Push(t)
	}
	return false
}

// wake puts the taker in line, if it can take a message.
func (t *taker) wake() {
	if !t.canTake() {
		return
	}
	f, q := t.feed, t.feed.queue
	if t.parkedLanes != 0 && !t.owed {
		t.owed = true
		q.owed.Push(t)
		q.wake()
	}
	if !t.hungry {
		q.broker.turns++
		t.hungry, t.turn = true, q.broker.turns
		place := f.hungry.Len()
		for place > 0 && t.before(f.hungry.Items()[place-1]) {
			place--
		}
		f.hungry.Insert(place, t)
	}
	if f.hopeful != 0 {
		f.activate()
	}
}

// join adds a consumer to the queue.
func (q *queue) join(c *Consumer, byPattern bool) {
	t := &taker{consumer: c, feed: q.feedFor(c.feedSelector()), byPattern: byPattern}
	t.feed.takers++
	q.takers, c.takers = append(q.takers, t), append(c.takers, t)
	if t.feed.selector == nil {
		q.reach += c.reach
	}
	if c.options.Exclusive {
		q.chooseExclusive()
	}
	t.wake()
}

func (q *queue) leave(t *taker) {
	f := t.feed
	t.gone = true
	q.takers = slices.DeleteFunc(q.takers, func(other *taker) bool { return other == t })
	if t.hungry {
		f.hungry.DeleteFunc(func(other *taker) bool { return other == t })
	}
	if f.selector == nil {
		q.reach -= t.consumer.reach
	}
	q.releaseGroups(t)
	if q.exclusive == t {
		q.exclusive = nil
		q.chooseExclusive()
	}
	if f.takers--; f.takers == 0 {
		f.idle()
	}
}

// chooseExclusive gives the queue to its best exclusive consumer, unless one has it.
func (q *queue) chooseExclusive() {
	if q.exclusive != nil {
		return
	}
	for _, t := range q.takers {
		if o := &t.consumer.options; o.Exclusive && (q.exclusive == nil || o.Priority > q.exclusive.consumer.options.Priority) {
			q.exclusive = t
		}
	}
	for _, t := range q.takers {
		if q.exclusive != nil {
			q.releaseGroups(t)
		}
		t.wake()
	}
}

func (c *Consumer) leave(t *taker) {
	if last := len(c.takers) - 1; c.takers[last] == t {
		c.takers = c.takers[:last]
	} else {
		c.takers = slices.DeleteFunc(c.takers, func(other *taker) bool { return other == t })
	}
	t.feed.queue.leave(t)
}

// followQueue joins a queue if one of the consumer's patterns covers it and its user may read it.
func (c *Consumer) followQueue(q *queue) {
	covered := slices.ContainsFunc(c.patterns, func(p message.Destination) bool { return p.Covers(q.Destination) })
	if covered && q.Role == fsm.Plain && c.session.requireRead(q.Destination) == nil {
		q.join(c, true)
	}
}
