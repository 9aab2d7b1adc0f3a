package dispatch

import (
	"math/bits"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/deque"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
)

const (
	priorities = message.MaxPriority + 1
	allLanes   = 1<<priorities - 1

	// A selector's feed outlives its consumers for a while, because some clients open one for each message.
	idleFeedLife = time.Minute
	maxIdleFeeds = 16
	// maxListed bounds a lane's lists, and with that the cost of putting a returned message in its place.
	maxListed = 2 * maxMatchesAhead
)

// idList is a set of ids in ascending order.
type idList struct{ deque.Deque[fsm.MessageID] }

func (l *idList) add(id fsm.MessageID) (added bool) {
	if l.Len() == 0 || *l.Back() < id {
		l.Push(id)
		return true
	}
	i, found := slices.BinarySearch(l.Items(), id)
	if !found {
		l.Insert(i, id)
	}
	return !found
}

// feed finds the messages of a queue for all its consumers that have one selector, or none.
// It looks at each message once, so a delivery costs the same at any depth.
type feed struct {
	queue    *Queue
	selector *selector.Selector
	lanes    [priorities]*feedLane // nil until it is needed, since most consumers meet one priority
	// foundEmpty has a bit for each lane that had no message, and so starts at its end.
	foundEmpty uint16
	// hopeful has a bit for each lane that may hold a message for this feed.
	hopeful uint16

	attachments int
	line        deque.Deque[*Attachment] // that may have room, in the order of their turns
	rank        rank                     // and place, among the active feeds
	place       int
	active      bool
	scanning    bool
	hasParked   bool // one of its consumers has had messages parked
	waiting     bool // is in index.waiting
	idleSince   time.Time

	// With an index it looks only at the messages that have one of the keys.
	index *index
	keys  []selector.Key
}

type feedLane struct {
	// cursor is the last message looked at. Of those up to it, only the listed ones are still of interest.
	cursor    fsm.MessageID
	bookmark  fsm.Bookmark
	ready     idList
	unchecked idList // came back, and the selector has to be asked again
	scanning  bool   // a rewind clears it, which voids the result
	// atEnd means that the cursor is at the lane's end, so new messages can be checked as they arrive.
	atEnd bool
	marks lookAhead
}

func (q *Queue) feedFor(s *selector.Selector) *feed {
	for _, f := range q.feeds {
		if (f.selector == nil) == (s == nil) && (s == nil || f.selector.String() == s.String()) {
			return f
		}
	}
	if fields, keys := s.Equality(); len(keys) > 0 {
		if x := q.indexFor(fields); x != nil {
			return x.feedFor(s, keys)
		}
	}
	f := &feed{queue: q, selector: s, hopeful: allLanes}
	q.feeds = append(q.feeds, f)
	return f
}

// reapFeeds forgets the feeds and indexes that nobody has used for a while.
func (q *Queue) reapFeeds() {
	idle := 0
	for _, f := range slices.Backward(q.feeds) {
		if f.attachments == 0 {
			// A feed without a selector is cheap to make again, unless it would have many delayed messages to skip.
			if idle++; idle > maxIdleFeeds || f.selector == nil && q.delayed.Len() == 0 {
				f.idleSince = time.Time{}
			}
		}
	}
	q.feeds = slices.DeleteFunc(q.feeds, func(f *feed) bool { return f.attachments == 0 && time.Since(f.idleSince) >= idleFeedLife })
	q.indexes = slices.DeleteFunc(q.indexes, func(x *index) bool { return x.unused() && time.Since(x.idleSince) >= idleFeedLife })
	if slices.ContainsFunc(q.feeds, func(f *feed) bool { return f.attachments == 0 }) || slices.ContainsFunc(q.indexes, (*index).unused) {
		q.term.Schedule(&q.reaper, idleFeedLife, q.reapFeeds)
	}
}

func (f *feed) lane(priority int) *feedLane {
	if f.lanes[priority] == nil {
		f.lanes[priority] = &feedLane{atEnd: f.foundEmpty&(1<<priority) != 0}
	}
	return f.lanes[priority]
}

// worthALook returns the lanes that may hold a message for this feed.
func (f *feed) worthALook() uint16 { return f.hopeful | f.index.unsure() }

func (f *feed) hope(priority int) {
	f.hopeful |= 1 << priority
	f.activate()
}

// rewind makes the feed look at every message again.
func (f *feed) rewind() {
	f.lanes, f.foundEmpty, f.hopeful = [priorities]*feedLane{}, 0, allLanes
	f.activate()
}

func (f *feed) offer(id fsm.MessageID) {
	switch l := f.lane(id.Priority()); {
	case id > l.cursor:
	case l.ready.Len()+l.unchecked.Len() >= maxListed:
		l.backUpTo(id)
	case f.selector == nil:
		l.ready.add(id)
	default:
		l.unchecked.add(id)
	}
	f.hope(id.Priority())
}

// backUpTo empties the lists, and moves the cursor back so that the lane meets their messages and id again.
func (l *feedLane) backUpTo(id fsm.MessageID) {
	for _, list := range []*idList{&l.ready, &l.unchecked} {
		if list.Len() > 0 {
			id = min(id, *list.Front())
		}
	}
	if l.scanning {
		id = 1 // which messages the scan has is not known here
	}
	*l = feedLane{cursor: id - 1}
}

// finding is the result of looking for a message.
type finding uint8

const (
	nothing finding = iota
	found
	// unknown means that a scan has to finish first: delivering anything lower would break priority order.
	unknown
)

// peek finds the first available message of a lane.
func (f *feed) peek(priority int, ref *fsm.Ref) finding {
	q, bit := f.queue, uint16(1)<<priority
	if f.lanes[priority] == nil && q.Messages().LenAt(priority) == 0 && f.index.unsure()&bit == 0 {
		f.foundEmpty, f.hopeful = f.foundEmpty|bit, f.hopeful&^bit
		return nothing
	}
	l := f.lane(priority)
	if l.scanning {
		return unknown
	}
	if f.index != nil && f.index.returning&(1<<priority) != 0 {
		return f.index.await(f)
	}
	if l.unchecked.Len() > 0 {
		f.scan(priority)
		return unknown
	}
	var ok bool
	for ; l.ready.Len() > 0; l.ready.Pop() {
		if *ref, ok = q.Messages().Find(*l.ready.Front()); ok && !q.held.has(ref.ID) {
			return found
		}
	}
	switch x := f.index; {
	case x == nil:
	case q.Messages().LenAt(priority) > 0 && len(x.messages.after(f.keys, priority, l.cursor, 1)) > 0:
		f.scan(priority)
		return unknown
	case x.behind&(1<<priority) != 0:
		return x.await(f)
	}
	for f.index == nil && q.Messages().NextNear(&l.bookmark, priority, l.cursor, ref) {
		if f.selector != nil {
			f.scan(priority)
			return unknown
		}
		if !q.held.has(ref.ID) {
			return found
		}
		l.cursor = ref.ID
	}
	l.atEnd = true
	f.hopeful &^= 1 << priority
	return nothing
}

// pass moves beyond the message that peek found, and reports whether that was new to the feed.
func (f *feed) pass(id fsm.MessageID) (fresh bool) {
	l := f.lane(id.Priority())
	if l.ready.Len() > 0 {
		l.ready.Pop()
		return false
	}
	l.cursor = id
	return true
}

// highestLane returns the highest priority in a set of lanes that is not empty.
func highestLane(lanes uint16) int { return bits.Len16(lanes) - 1 }

func (f *feed) idle() {
	if f.idleSince = time.Now(); f.index != nil {
		f.index.retire(f)
	}
	f.queue.reapFeeds()
}
