package fsm

import "slices"

// ExpirySweep goes once through a queue for the messages whose deadline has passed, a page at a time. It takes them as
// they are stored, which costs the same for each however their deadlines are mixed. The zero value is at the start.
type ExpirySweep struct {
	// Later is the earliest deadline that the sweep has left behind because it had not passed, or zero.
	Later int64

	priority int
	after    MessageID
}

// sweptPerPage bounds the messages that are looked at for each that a page may hold.
const sweptPerPage = 256

// Done reports whether the sweep has reached the end of the queue.
func (s *ExpirySweep) Done() bool { return s.priority == priorities }

// Next returns up to limit more messages, leaving out those that skip names. It may return fewer, or none, before the end.
// It is not for the queues of a View.
func (s *ExpirySweep) Next(q *Queue, now int64, limit int, skip func(MessageID) bool) (expired []Ref) {
	for budget := limit * sweptPerPage; !s.Done(); s.priority, s.after = s.priority+1, 0 {
		l := q.lane(s.priority)
		for p := l.seek(s.after + 1); p.chunk < len(l.chunks); p = (position{chunk: p.chunk + 1}) {
			c := l.chunks[p.chunk]
			if c.earliest > now {
				s.leave(c.earliest)
			} else {
				c.earliest, budget = never, budget-len(c.deadlines())
				expired = s.search(c, p.slot, now, limit, skip, expired)
			}
			if len(expired) == limit {
				s.after = expired[limit-1].ID
				return expired
			}
			if s.after = c.lastID(); budget <= 0 {
				return expired
			}
		}
	}
	return expired
}

// search appends the expired messages from a slot on, and renews the chunk's earliest deadline.
func (s *ExpirySweep) search(c *chunk, from int, now int64, limit int, skip func(MessageID) bool, expired []Ref) []Ref {
	for i, deadline := range c.deadlines() {
		if deadline == 0 || c.slots[i].flags&removed != 0 {
			continue
		}
		switch c.earliest = min(c.earliest, deadline); {
		case deadline > now:
			s.leave(deadline)
		case i >= from && len(expired) < limit && !skip(c.slots[i].id):
			expired = append(expired, c.get(i))
		}
	}
	return expired
}

func (s *ExpirySweep) leave(deadline int64) {
	if deadline != never && (s.Later == 0 || deadline < s.Later) {
		s.Later = deadline
	}
}

// HasDeadlines reports whether any of the messages may have a deadline. It is not for the queues of a View.
func (q *Queue) HasDeadlines() bool {
	for priority := range priorities {
		if slices.ContainsFunc(q.lane(priority).chunks, func(c *chunk) bool { return c.earliest != never }) {
			return true
		}
	}
	return false
}
