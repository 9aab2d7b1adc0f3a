package broker

import (
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// How a feed with a selector learns which messages match.

const (
	// maxMatchesAhead bounds a lane's list of matches. Beyond it, arrivals wait for a later scan.
	maxMatchesAhead = 4096
	readRetryDelay  = time.Second
)

// arrival is a message that has just been stored.
type arrival struct {
	*fsm.Effect
	queue   *queue
	decoded *message.Message // once for all selectors
}

// decode reports whether the message is at hand.
func (a *arrival) decode() bool {
	if m := &a.queue.broker.decoded; a.decoded == nil && a.Head != nil &&
		present(m, a.Head, &fsm.Ref{ID: a.ID, Deadline: a.Deadline}, a.queue) == nil {
		a.decoded = m
	}
	return a.decoded != nil
}

// checkArrival asks the selector about a message while its entry is at hand,
// and reports whether the lane is worth a look.
func (f *feed) checkArrival(a *arrival) bool {
	l := &f.lanes[a.ID.Priority()]
	if l.atEnd = l.atEnd && l.ready.Len() < maxMatchesAhead && a.decode(); !l.atEnd {
		return true
	}
	l.cursor = a.ID
	return f.selector.Matches(a.decoded, 0) && l.ready.add(a.ID)
}

// scan checks the next messages of a lane in the background. A feed runs one scan at a time.
func (f *feed) scan(priority int) {
	if f.scanning {
		return
	}
	b, l := f.queue.broker, &f.lanes[priority]
	f.scanning, l.scanning = true, true
	refs := f.unscanned(priority, b.config.Limits.PageSize)
	b.spawn(func() {
		var matches []fsm.MessageID
		err := b.readEach(f.queue, refs, func(ref *fsm.Ref, m *message.Message) {
			if f.selector.Matches(m, deliveriesOf(ref)) {
				matches = append(matches, ref.ID)
			}
		})
		if err != nil {
			b.pause(readRetryDelay)
		}
		b.lock()
		defer b.unlock()
		for i := 0; l.scanning && i < len(matches); i++ {
			l.ready.add(matches[i])
		}
		f.scanning, l.scanning = false, false
		for i := 0; err != nil && i < len(refs); i++ {
			f.offer(refs[i].ID)
		}
		f.hope(priority)
		for _, t := range f.queue.takers {
			if t.feed == f && t.parkedLanes != 0 {
				t.wake()
			}
		}
	})
}

// unscanned takes up to limit messages off the lane's list of those to check.
func (f *feed) unscanned(priority, limit int) (refs []fsm.Ref) {
	q, l := f.queue, &f.lanes[priority]
	for l.unchecked.Len() > 0 && len(refs) < limit {
		if ref, ok := q.messages().Find(l.unchecked.Pop()); ok {
			refs = append(refs, ref)
		}
	}
	if l.ready.Len() > 0 {
		return refs
	}
	for ref := range q.messages().After(priority, l.cursor) {
		if len(refs) >= limit {
			return refs
		}
		// A held message is offered to the feed if it comes back.
		if l.cursor = ref.ID; !q.held.has(ref.ID) {
			refs = append(refs, ref)
		}
	}
	l.atEnd = true
	return refs
}

// pause sleeps, without the lock, unless the term ends.
func (b *Broker) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-b.Done():
	}
}
