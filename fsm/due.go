package fsm

import (
	"cmp"
	"slices"
)

// Due returns the earliest messages whose deadline is at or before now, at most limit of them
// and in order, leaving out those that skip names. If it returns fewer than limit, later is the next
// deadline after now, or zero. It is not for the queues of a View.
func (q *Queue) Due(now int64, limit int, skip func(MessageID) bool) (due []Ref, later int64) {
	s := dueSearch{now: now, limit: limit, skip: skip, later: never, cutoff: dueKey{now, ^MessageID(0)}}
	for priority := range q.lanes {
		for _, c := range q.lanes[priority].chunks {
			s.search(c)
		}
	}
	s.trim()
	for _, key := range s.found {
		ref, _ := q.Find(key.id)
		due = append(due, ref)
	}
	if s.later == never {
		return due, 0
	}
	return due, s.later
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
	for i, deadline := range c.deadlines {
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
