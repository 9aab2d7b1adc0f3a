package dispatch

import (
	"slices"

	"github.com/ferrymq/ferry/broker/internal/deque"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/selector"
)

// Consumer is who gets the messages.
type Consumer interface {
	HasRoom() bool
	// Admits reports whether it takes a message with suspicions now. If not, it has no room until it may.
	Admits(q *Queue, suspect fsm.Ref) bool
	// Assign gives it a message, which may leave once the gate's batch is committed. The queue holds the message meanwhile.
	Assign(q *Queue, ref fsm.Ref, gate uint64, firstOfGroup bool)
}

// Demand is one consumer's wish for messages, at all the queues that it is attached to.
type Demand struct {
	Consumer  Consumer
	Selector  *selector.Selector
	Priority  int
	Exclusive bool

	reach       int // how many messages it can take at once
	attachments []*Attachment
	// sidelined has the attachments that had to pass. The others are still in line, so idle queues cost a wake nothing.
	sidelined deque.Deque[*Attachment]
	waking    bool // is in Dispatcher.waking
}

// Attach puts the consumer in line at a queue, which it named or which one of its patterns covers.
func (d *Demand) Attach(q *Queue, byPattern bool) {
	q.dispatcher.turns++
	a := &Attachment{
		Demand: d, ByPattern: byPattern, feed: q.feedFor(d.Selector),
		joined: q.dispatcher.turns, atQueue: len(q.attachments), atDemand: len(d.attachments),
	}
	a.feed.attachments++
	q.attachments, d.attachments = append(q.attachments, a), append(d.attachments, a)
	q.noteChange()
	a.updateReach()
	q.Counters.Attached++
	q.awaitConsumers()
	if a.isExclusive() {
		q.chooseExclusive()
	}
	a.wake()
}

// DetachAll takes the consumer off all its queues.
func (d *Demand) DetachAll() {
	for len(d.attachments) > 0 {
		d.detach(d.attachments[len(d.attachments)-1])
	}
}

func (d *Demand) detach(a *Attachment) {
	moved, rest := removeAt(d.attachments, a.atDemand)
	moved.atDemand, d.attachments = a.atDemand, rest
	a.feed.queue.detach(a)
}

// Attachments returns the consumer's places at queues. The slice is good until the next change.
func (d *Demand) Attachments() []*Attachment { return d.attachments }

// SetReach says how many messages the consumer can take at once, and so how far ahead marks run.
// Where it has many queues, each learns that when the consumer next joins its line.
func (d *Demand) SetReach(reach int) {
	const many = 64
	if d.reach = reach; len(d.attachments) < many {
		for _, a := range d.attachments {
			a.updateReach()
		}
	}
}

// Wake puts the consumer back in line where it had to pass, now that it has room. It goes to one queue at a time, for
// as long as the room lasts. So the cost does not depend on their number, and a busy one does not get all of the room.
func (d *Demand) Wake() {
	if d.waking || d.sidelined.Len() == 0 {
		return
	}
	a := d.sidelined.Pop()
	if a.sidelined = false; d.sidelined.Len() > 0 {
		d.waking = true
		a.feed.queue.dispatcher.waking.Push(d)
	}
	a.wake()
}

// MayGetMore reports whether one of the consumer's queues is still looking for messages.
func (d *Demand) MayGetMore() bool {
	return d.waking || slices.ContainsFunc(d.attachments, func(a *Attachment) bool {
		f, q := a.feed, a.feed.queue
		return f.scanning || f.index.unsure() != 0 || q.woken || q.gate != 0 || q.suspensions > 0
	})
}

// Trim gives up the room that a burst left in the consumer's queues.
func (d *Demand) Trim() {
	for _, a := range d.attachments {
		a.feed.queue.held.trim()
	}
}
