package dispatch

// Attachment is a consumer's place at one queue.
type Attachment struct {
	Demand    *Demand
	ByPattern bool

	feed      *feed
	gone      bool
	inLine    bool // is in feed.line
	owed      bool // is in Queue.owed
	sidelined bool // is in Demand.sidelined
	hasGroups bool // has owned one
	groups    int  // that it owns now
	rank      rank
	joined    uint64 // the turn at which it was attached
	reach     int    // its part of the queue's
	// These are its places in the lists of its queue and its demand.
	atQueue, atDemand int

	// parked has the messages of its groups that came up while it had no room.
	parked      *[priorities]idList
	parkedLanes uint16
}

// Queue returns the queue that the consumer is attached to.
func (a *Attachment) Queue() *Queue { return a.feed.queue }

// Attachments returns the places of the queue's consumers, in no order. The slice is good until the next change.
func (q *Queue) Attachments() []*Attachment { return q.attachments }

// Exclusive returns the place of the consumer that has the queue to itself, or nil.
func (q *Queue) Exclusive() *Attachment { return q.exclusive }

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
	a.updateReach()
	if a.parkedLanes != 0 && !a.owed {
		a.owed = true
		q.owed.Push(a)
		q.wake()
	}
	if !a.inLine {
		q.dispatcher.turns++
		a.inLine, a.rank = true, a.rankAt(q.dispatcher.turns)
		place := f.line.Len()
		for place > 0 && a.rank.before(f.line.Items()[place-1].rank) {
			place--
		}
		f.line.Insert(place, a)
	}
	if f.worthALook() != 0 {
		f.activate()
	}
}

func (a *Attachment) updateReach() {
	if reach := a.Demand.reach; reach != a.reach && a.feed.selector == nil {
		a.feed.queue.reach += reach - a.reach
		a.reach = reach
	}
}

// removeAt puts the last of a list in the place of another, and returns it with the shorter list.
func removeAt(list []*Attachment, place int) (moved *Attachment, rest []*Attachment) {
	last := len(list) - 1
	moved = list[last]
	list[place], list[last] = moved, nil
	return moved, list[:last]
}

func (q *Queue) detach(a *Attachment) {
	f := a.feed
	a.gone, q.reach = true, q.reach-a.reach
	moved, rest := removeAt(q.attachments, a.atQueue)
	moved.atQueue, q.attachments = a.atQueue, rest
	q.noteChange()
	// Those that are gone leave the line as they come to its front, or once they are half of it.
	if f.attachments--; f.line.Len() > 2*f.attachments {
		f.line.DeleteFunc(func(other *Attachment) bool { return other.gone })
	}
	q.releaseGroups(a)
	if q.exclusive == a {
		q.exclusive = nil
		q.chooseExclusive()
	}
	if f.attachments == 0 {
		f.idle()
	}
}

func (a *Attachment) seniority() rank { return rank{a.Demand.Priority, a.joined} }

// chooseExclusive gives the queue to its best exclusive consumer, unless one has it.
func (q *Queue) chooseExclusive() {
	if q.exclusive != nil {
		return
	}
	for _, a := range q.attachments {
		if a.isExclusive() && (q.exclusive == nil || a.seniority().before(q.exclusive.seniority())) {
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
