package consume

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/deque"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/live"
	"github.com/ferrymq/ferry/fsm"
)

// Range is the deliveries from First to Last. A zero First means from the oldest.
type Range struct{ First, Last Tag }

// Unsettled is a delivery that the client has not answered. It has no Queue if nothing is to be removed.
type Unsettled struct {
	Queue *dispatch.Queue
	ID    fsm.MessageID

	tag      Tag
	kept     *live.Kept
	group    uint32
	occupies bool
	settled  bool // a hole in the list
}

// settle records the outcome of a delivery, in a stage or at once.
func (u *Unsettled) settle(by *caller.Caller, outcome dispatch.Outcome, reason string, stage fsm.StageID) {
	switch kept := u.kept; {
	case u.Queue != nil:
		u.Queue.Settle(u.ID, outcome, reason, stage, by)
	case kept == nil:
	case outcome == dispatch.Released || outcome == dispatch.Failed || outcome == dispatch.Interrupted:
		kept.Return(outcome != dispatch.Released)
	default:
		kept.Free()
	}
	u.kept = nil
}

// unsettledList is in order of tags.
type unsettledList struct {
	list deque.Deque[Unsettled]
	live int
}

func (l *unsettledList) add(u Unsettled) {
	l.list.Push(u)
	l.live++
}

// within returns the deliveries in a range, and perhaps holes.
func (l *unsettledList) within(r Range) []Unsettled {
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

// find returns the delivery with that tag, or nil if it is settled.
func (l *unsettledList) find(tag Tag) *Unsettled {
	if found := l.within(Range{tag, tag}); len(found) == 1 && !found[0].settled {
		return &found[0]
	}
	return nil
}

func searchTag(items []Unsettled, tag Tag) int {
	if len(items) == 0 || tag <= items[0].tag {
		return 0
	}
	i, _ := slices.BinarySearchFunc(items, tag, func(u Unsettled, tag Tag) int { return cmp.Compare(u.tag, tag) })
	return i
}

func (l *unsettledList) dropHoles() {
	for l.list.Len() > 0 && l.list.Front().settled {
		l.list.Drop(1)
	}
	if l.list.Len() > 2*l.live+32 {
		l.list.DeleteFunc(func(u Unsettled) bool { return u.settled })
	}
}

// restore puts back deliveries whose settlement was rolled back.
func (l *unsettledList) restore(deliveries []Unsettled) {
	l.list.DeleteFunc(func(u Unsettled) bool { return u.settled })
	l.list.Push(deliveries...)
	l.live += len(deliveries)
	slices.SortFunc(l.list.Items(), func(a, b Unsettled) int { return cmp.Compare(a.tag, b.tag) })
}
