package dispatch

import "slices"

// Attachment is a consumer's place at one queue.
type Attachment struct {
	Demand    *Demand
	ByPattern bool

	feed      *feed
	gone      bool
	inLine    bool   // is in feed.line
	owed      bool   // is in Queue.owed
	sidelined bool   // is in Demand.sidelined
	turn      uint64 // when it joined the line

	// parked has the messages of its groups that came up while it had no room.
	parked      *[priorities]idList
	parkedLanes uint16
}

// Queue returns the queue that the consumer is attached to.
func (a *Attachment) Queue() *Queue { return a.feed.queue }

// Attachments returns the places of the queue's consumers. The slice is good until the next change.
func (q *Queue) Attachments() []*Attachment { return q.attachments }

// Exclusive returns the place of the consumer that has the queue to itself, or nil.
func (q *Queue) Exclusive() *Attachment { return q.exclusive }

// before orders attachments by consumer priority, and then in rotation.
func (a *Attachment) before(other *Attachment) bool {
	if x, y := a.Demand.Priority, other.Demand.Priority; x != y {
		return x > y
	}
	return a.turn < other.turn
}

// canTake reports whether the consumer may have a message now. One that lacks room is sidelined until it has some.
func (a *Attachment) canTake() bool {
	if exclusive := a.feed.queue.exclusive; a.gone || exclusive != nil && exclusive != a {
		return false
	}
	if a.Demand.Consumer.HasRoom() {
		return true
	}
	if !a.sidelined {
		a.sidelined = true
		a.Demand.sidelined.Push(a)
	}
	return false
}

// wake puts the consumer in line, if it can take a message.
func (a *Attachment) wake() {
	if !a.canTake() {
		return
	}
	f, q := a.feed, a.feed.queue
	if a.parkedLanes != 0 && !a.owed {
		a.owed = true
		q.owed.Push(a)
		q.wake()
	}
	if !a.inLine {
		q.dispatcher.turns++
		a.inLine, a.turn = true, q.dispatcher.turns
		place := f.line.Len()
		for place > 0 && a.before(f.line.Items()[place-1]) {
			place--
		}
		f.line.Insert(place, a)
	}
	if f.hopeful != 0 {
		f.activate()
	}
}

func (q *Queue) detach(a *Attachment) {
	f, isThis := a.feed, func(other *Attachment) bool { return other == a }
	a.gone = true
	q.attachments = slices.DeleteFunc(q.attachments, isThis)
	if a.inLine {
		f.line.DeleteFunc(isThis)
	}
	if f.selector == nil {
		q.reach -= a.Demand.reach
	}
	q.releaseGroups(a)
	if q.exclusive == a {
		q.exclusive = nil
		q.chooseExclusive()
	}
	if f.attachments--; f.attachments == 0 {
		f.idle()
	}
}

// chooseExclusive gives the queue to its best exclusive consumer, unless one has it.
func (q *Queue) chooseExclusive() {
	if q.exclusive != nil {
		return
	}
	for _, a := range q.attachments {
		if a.Demand.Exclusive && (q.exclusive == nil || a.Demand.Priority > q.exclusive.Demand.Priority) {
			q.exclusive = a
		}
	}
	for _, a := range q.attachments {
		if q.exclusive != nil {
			q.releaseGroups(a)
		}
		a.wake()
	}
}
