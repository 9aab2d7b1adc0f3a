package broker

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/deque"
	"github.com/ferrymq/ferry/fsm"
)

// Range is the deliveries from First to Last. A zero First means from the oldest.
type Range struct{ First, Last Tag }

// One returns the range of a single delivery.
func One(tag Tag) Range { return Range{tag, tag} }

// UpTo returns the range of a delivery and all before it.
func UpTo(tag Tag) Range { return Range{Last: tag} }

// Outcome says why a consumer gives a message back.
type Outcome uint8

// The ways to give a message back.
const (
	accepted Outcome = iota
	// Refused dead-letters the message, unless its policy has MaxDeliveries: then it is Failed.
	Refused
	// Rejected dead-letters it.
	Rejected
	// Failed has it delivered again, and counts the attempt.
	Failed
	// Released has it delivered again as if this time had not happened.
	Released
	// Expired dead-letters it because its time ran out in the client's buffer.
	Expired
)

// unsettled is a delivery that the client has not answered. It has no queue if nothing is to be removed.
type unsettled struct {
	tag      Tag
	queue    *queue
	kept     *keptMessage
	id       fsm.MessageID
	group    uint32
	occupies bool
	settled  bool // a hole in the list
}

// unsettledList is in order of tags.
type unsettledList struct {
	list deque.Deque[unsettled]
	live int
}

func (l *unsettledList) add(u unsettled) {
	l.list.Push(u)
	l.live++
}

// within returns the deliveries in a range, and perhaps holes.
func (l *unsettledList) within(r Range) []unsettled {
	if r.First > r.Last {
		return nil
	}
	items := l.list.Items()
	items = items[searchTag(items, r.First):]
	end := searchTag(items, r.Last)
	if end < len(items) && items[end].tag == r.Last {
		end++
	}
	return items[:end]
}

func searchTag(items []unsettled, tag Tag) int {
	if len(items) == 0 || tag <= items[0].tag {
		return 0
	}
	i, _ := slices.BinarySearchFunc(items, tag, func(u unsettled, tag Tag) int { return cmp.Compare(u.tag, tag) })
	return i
}

func (l *unsettledList) dropHoles() {
	for l.list.Len() > 0 && l.list.Front().settled {
		l.list.Drop(1)
	}
	if l.list.Len() > 2*l.live+32 {
		l.list.DeleteFunc(func(u unsettled) bool { return u.settled })
	}
}

// restore puts back deliveries whose settlement was rolled back.
func (l *unsettledList) restore(deliveries []unsettled) {
	l.list.DeleteFunc(func(u unsettled) bool { return u.settled })
	l.list.Push(deliveries...)
	l.live += len(deliveries)
	slices.SortFunc(l.list.Items(), func(a, b unsettled) int { return cmp.Compare(a.tag, b.tag) })
}

// settleEach takes the deliveries in a range off the consumer, and returns how many there were.
// settle must not give the consumer new deliveries.
func (c *Consumer) settleEach(r Range, settle func(*unsettled)) (count int) {
	deliveries := c.unsettled.within(r)
	for i := range deliveries {
		u := &deliveries[i]
		if u.settled {
			continue
		}
		c.vacate(u)
		if u.group != 0 {
			u.queue.groups.settled(u.group, c)
		}
		settle(u)
		u.settled = true
		count++
	}
	c.unsettled.live -= count
	c.unsettled.dropHoles()
	return count
}

func (c *Consumer) vacate(u *unsettled) {
	if u.occupies {
		u.occupies = false
		c.occupy(-1)
	}
}

// Ack settles deliveries for good, at once or with a transaction. A rollback leaves them
// unsettled with this consumer. A browser's Ack only makes room.
func (c *Consumer) Ack(r Range, tx *Tx) error { return c.Return(r, accepted, "", tx) }

// Return gives deliveries back, at once or with a transaction. A dead letter carries the reason.
func (c *Consumer) Return(r Range, outcome Outcome, reason string, tx *Tx) error {
	defer c.broker().unlock()
	if err := c.enter(); err != nil {
		return err
	}
	r.Last = min(r.Last, c.sentTag)
	var count int
	if tx == nil {
		count = c.settleEach(r, func(u *unsettled) { c.session.settle(u, outcome, reason) })
	} else {
		if err := tx.step(len(c.unsettled.within(r))); err != nil {
			return err
		}
		count = c.settleEach(r, func(u *unsettled) { tx.settle(c, u, outcome, reason) })
	}
	if count == 0 {
		return refuse(NotFound, "the message is not waiting for an acknowledgement from this consumer")
	}
	c.wakeAfterSettling()
	return nil
}

// Widen stops deliveries from counting against the prefetch, though they stay unsettled.
func (c *Consumer) Widen(r Range) {
	defer c.broker().unlock()
	if c.enter() != nil {
		return
	}
	deliveries := c.unsettled.within(Range{r.First, min(r.Last, c.sentTag)})
	for i := range deliveries {
		c.vacate(&deliveries[i])
	}
	c.wakeAfterSettling()
}

func (s *Session) settle(u *unsettled, outcome Outcome, reason string) {
	if u.settle(s.broker, outcome, reason, 0); u.queue != nil {
		s.catchUp()
	}
}

// settle records the outcome of a delivery, in a stage or at once.
// Offering a staged message again is up to the caller.
func (u *unsettled) settle(b *Broker, outcome Outcome, reason string, stage fsm.StageID) {
	q := u.queue
	if q == nil {
		u.kept.settle(outcome)
		u.kept = nil
		return
	}
	if outcome == accepted {
		b.record(0).In(stage).Remove(q.ID, u.id) // it stays held until that is applied
		return
	}
	ref, ok := q.messages().Find(u.id)
	switch {
	case !ok:
		return
	case outcome == Released:
	case outcome == Expired:
		q.expire(&ref, stage)
		return
	case !q.fail(&ref, outcome, reason, stage):
		return
	case stage == 0:
		q.pauseUntil(b.lastBatch)
	}
	if stage == 0 {
		q.offer(u.id)
	}
}
