package dispatch

import (
	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// How a feed with a selector learns which messages match.

// maxMatchesAhead bounds a lane's list of matches. Beyond it, arrivals wait for a later scan.
const maxMatchesAhead = 4096

// arrival is a message that has just been stored.
type arrival struct {
	*fsm.Effect
	queue   *Queue
	decoded *message.Message // once for all selectors
}

// decode reports whether the message is at hand.
func (a *arrival) decode() bool {
	if m := &a.queue.dispatcher.decoded; a.decoded == nil && a.Head != nil &&
		stored.Present(m, a.Head, &fsm.Ref{ID: a.ID, Deadline: a.Deadline}, a.queue.Source()) == nil {
		a.decoded = m
	}
	return a.decoded != nil
}

// checkArrival asks the selector about a message while its entry is at hand,
// and reports whether the lane is worth a look.
func (f *feed) checkArrival(a *arrival) bool {
	l := f.lane(a.ID.Priority())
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
	q, d := f.queue, f.queue.dispatcher
	f.scanning, f.lane(priority).scanning = true, true
	refs := f.unscanned(priority, d.settings.Limits().PageSize)
	q.term.Spawn(func() {
		var matches []fsm.MessageID
		err := d.reader.Each(q.Source(), refs, func(ref *fsm.Ref, m *message.Message) {
			if f.selector.Matches(m, stored.Deliveries(ref)) {
				matches = append(matches, ref.ID)
			}
		})
		if err == nil {
			refs = nil
		} else {
			q.term.Sleep(stored.RetryDelay)
		}
		q.term.Do(func() { f.scanned(priority, matches, refs) })
	})
}

// scanned takes the result of a scan: what matches, and what could not be read.
func (f *feed) scanned(priority int, matches []fsm.MessageID, unread []fsm.Ref) {
	l := f.lane(priority)
	for i := 0; l.scanning && i < len(matches); i++ {
		l.ready.add(matches[i])
	}
	f.scanning, l.scanning = false, false
	for i := range unread {
		f.offer(unread[i].ID)
	}
	f.hopeful |= 1 << priority
	f.resume()
}

// resume goes on with the consumers that could not tell their next message.
func (f *feed) resume() {
	if f.activate(); !f.hasParked {
		return
	}
	for _, a := range f.queue.attachments {
		if a.feed == f && a.parkedLanes != 0 {
			a.wake()
		}
	}
}

// unscanned takes up to limit messages off the lane's list of those to check.
func (f *feed) unscanned(priority, limit int) (refs []fsm.Ref) {
	q, l := f.queue, f.lane(priority)
	for l.unchecked.Len() > 0 && len(refs) < limit {
		if ref, ok := q.Messages().Find(l.unchecked.Pop()); ok {
			refs = append(refs, ref)
		}
	}
	if l.ready.Len() > 0 {
		return refs
	}
	if f.index != nil {
		return f.appendKeyed(refs, priority, limit)
	}
	for ref := range q.Messages().After(priority, l.cursor) {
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

// appendKeyed appends the next messages of a lane that have one of the feed's keys.
func (f *feed) appendKeyed(refs []fsm.Ref, priority, limit int) []fsm.Ref {
	q, l, messages := f.queue, f.lane(priority), &f.index.messages
	candidates := messages.after(f.keys, priority, l.cursor, limit)
	for _, k := range candidates {
		l.cursor = k.id
		if ref, ok := q.Messages().Find(k.id); !ok {
			messages.tree.Delete(k)
		} else if !q.held.has(k.id) {
			refs = append(refs, ref)
		}
	}
	l.atEnd = len(candidates) < limit
	return refs
}
