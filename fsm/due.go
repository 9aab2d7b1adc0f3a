package fsm

import (
	"cmp"
	"slices"
)

// Due returns the earliest messages whose deadline is at or before now, at most limit of them
// and in order, leaving out those that skip names. If it returns fewer than limit, later is the next
// deadline after now, or zero. It is not for the queues of a View.
func (q *Queue) Due(now int64, limit int, skip func(MessageID) bool) (due []Ref, later int64) {
	if q.count > lookAheadShare*limit {
		if due = q.dueFromAhead(now, limit, skip); len(due) == limit {
			return due, 0
		}
	}
	q.dueAhead, due = nil, nil
	s := q.searchDue(now, limit, skip)
	for _, key := range s.found {
		ref, _ := q.Find(key.id)
		due = append(due, ref)
	}
	if len(due) == limit && q.count > lookAheadShare*limit {
		q.dueAhead = new(dueAhead) // There is a backlog.
	}
	if s.later == never {
		return due, 0
	}
	return due, s.later
}

func (q *Queue) searchDue(now int64, limit int, skip func(MessageID) bool) *dueSearch {
	s := &dueSearch{now: now, limit: limit, skip: skip, later: never, cutoff: dueKey{now, ^MessageID(0)}}
	for priority := range priorities {
		for _, c := range q.lane(priority).chunks {
			s.search(c)
		}
	}
	s.trim()
	return s
}

// lookAheadShare bounds how often a backlog in no order is searched from end to end, however deep it is.
const lookAheadShare = 32

// dueAhead has all of a queue's messages up to some deadline, in order, and perhaps some that have left.
type dueAhead struct{ keys []dueKey }

func (q *Queue) dueFromAhead(now int64, limit int, skip func(MessageID) bool) (due []Ref) {
	a := q.dueAhead
	if a == nil {
		return nil
	}
	if len(a.keys) < 2*limit {
		a.keys = q.searchDue(now, q.count/lookAheadShare+2*limit, func(MessageID) bool { return false }).found
	}
	gone := 0
	for i := 0; i < len(a.keys) && len(due) < limit && a.keys[i].deadline <= now; i++ {
		switch ref, ok := q.Find(a.keys[i].id); {
		case !ok || ref.Deadline != a.keys[i].deadline:
			if gone == i {
				gone++
			}
		case !skip(ref.ID):
			due = append(due, ref)
		}
	}
	if a.keys = a.keys[gone:]; len(due) < limit && gone > 0 && len(a.keys) < 2*limit {
		return q.dueFromAhead(now, limit, skip)
	}
	return due
}

// noteDeadline forgets a look ahead that would miss a message with that deadline.
func (q *Queue) noteDeadline(deadline int64) {
	if a := q.dueAhead; a != nil && deadline != 0 && len(a.keys) > 0 && deadline <= a.keys[len(a.keys)-1].deadline {
		a.keys = nil
	}
}

// dueKey orders messages by deadline, and then as they were stored.
type dueKey struct {
	deadline int64
	id       MessageID
}

func (k dueKey) compare(other dueKey) int {
	if k.deadline != other.deadline {
		return cmp.Compare(k.deadline, other.deadline)
	}
	return cmp.Compare(k.id, other.id)
}

type dueSearch struct {
	now, later int64
	limit      int
	skip       func(MessageID) bool
	found      []dueKey
	cutoff     dueKey // nothing behind it can be among the earliest
}

func (s *dueSearch) search(c *chunk) {
	if c.earliest > s.now {
		s.later = min(s.later, c.earliest)
		return
	}
	if s.cutoff.compare(dueKey{c.earliest, c.slots[0].id}) < 0 {
		return
	}
	c.earliest = never
	for i, deadline := range c.deadlines() {
		if deadline == 0 || c.slots[i].flags&removed != 0 {
			continue
		}
		c.earliest = min(c.earliest, deadline)
		if deadline > s.now {
			s.later = min(s.later, deadline)
		} else if key := (dueKey{deadline, c.slots[i].id}); deadline <= s.cutoff.deadline && key.compare(s.cutoff) < 0 && !s.skip(key.id) {
			s.found = append(s.found, key)
		}
	}
	// Waiting for twice the limit makes a few sorts do, where deadlines are in no order.
	if len(s.found) >= 2*s.limit {
		s.trim()
	}
}

func (s *dueSearch) trim() {
	slices.SortFunc(s.found, dueKey.compare)
	if len(s.found) >= s.limit {
		s.found, s.cutoff = s.found[:s.limit], s.found[s.limit-1]
	}
}
