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
}

// Attach puts the consumer in line at a queue, which it named or which one of its patterns covers.
func (d *Demand) Attach(q *Queue, byPattern bool) {
	a := &Attachment{Demand: d, ByPattern: byPattern, feed: q.feedFor(d.Selector)}
	a.feed.attachments++
	q.attachments, d.attachments = append(q.attachments, a), append(d.attachments, a)
	if a.feed.selector == nil {
		q.reach += d.reach
	}
	if d.Exclusive {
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
	if last := len(d.attachments) - 1; d.attachments[last] == a {
		d.attachments = d.attachments[:last]
	} else {
		d.attachments = slices.DeleteFunc(d.attachments, func(other *Attachment) bool { return other == a })
	}
	a.feed.queue.detach(a)
}

// Attachments returns the consumer's places at queues. The slice is good until the next change.
func (d *Demand) Attachments() []*Attachment { return d.attachments }

// SetReach says how many messages the consumer can take at once, and so how far ahead marks run.
func (d *Demand) SetReach(reach int) {
	for _, a := range d.attachments {
		if a.feed.selector == nil {
			a.feed.queue.reach += reach - d.reach
		}
	}
	d.reach = reach
}

// Wake puts the consumer back in line wherever it had to pass, now that it has room.
func (d *Demand) Wake() {
	if d.sidelined.Len() > 1 {
		// A busy queue must not get all of a wildcard consumer's room.
		d.sidelined.Push(d.sidelined.Pop())
	}
	for range d.sidelined.Len() {
		a := d.sidelined.Pop()
		a.sidelined = false
		a.wake()
	}
}

// MayGetMore reports whether one of the consumer's queues is still looking for messages.
func (d *Demand) MayGetMore() bool {
	return slices.ContainsFunc(d.attachments, func(a *Attachment) bool {
		return a.feed.scanning || a.feed.queue.woken || a.feed.queue.gate != 0
	})
}

// Trim gives up the room that a burst left in the consumer's queues.
func (d *Demand) Trim() {
	for _, a := range d.attachments {
		a.feed.queue.held.trim()
	}
}
