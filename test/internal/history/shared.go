package history

import "slices"

// sharedQueue is a queue with several consumers at once. What one of them has read may be recorded long after
// another has seen more, so its rules use only what holds in any order of the connections' events.
type sharedQueue struct {
	had       map[holding]bool
	unflagged map[ID]bool
	// open has each group's messages that nobody has tried to acknowledge, in the order sent.
	open map[string][]ID
}

type holding struct {
	connection string
	message    ID
}

func newSharedQueue() sharedQueue {
	return sharedQueue{had: map[holding]bool{}, unflagged: map[ID]bool{}, open: map[string][]ID{}}
}

func (q *sharedQueue) expect(sent Event) {
	if sent.Group != "" {
		q.open[sent.Group] = append(q.open[sent.Group], sent.Message)
	}
}

// passes reports whether a connection lacks an earlier message of the group that is still to be acknowledged.
func (q *sharedQueue) passes(connection string, sent Event) bool {
	return slices.ContainsFunc(q.open[sent.Group], func(id ID) bool {
		return id.Number < sent.Message.Number && !q.had[holding{connection, id}]
	})
}

func (c *checker) deliverShared(e Event, q *queue, m *copyOf) {
	switch s := &q.shared; {
	case m.sent.Sum != e.Sum:
		c.report(Altered)
	case s.had[holding{e.Connection, e.Message}]:
		c.report(StoredTwice)
	case s.unflagged[e.Message] && !e.Redelivered:
		c.report(Unflagged)
	case s.passes(e.Connection, m.sent):
		c.report(GroupSplit)
	}
	if q.shared.had[holding{e.Connection, e.Message}] = true; !e.Redelivered {
		q.shared.unflagged[e.Message] = true
	}
	m.stored, m.connection = true, q.connection
}

func (c *checker) acknowledgeShared(e Event, q *queue, m *copyOf) {
	if e.Kind == Acked && m.settled {
		c.report(AckUndone)
	}
	m.settling, m.settled = true, m.settled || e.Kind == Acked
	q.shared.open[m.sent.Group] = slices.DeleteFunc(q.shared.open[m.sent.Group], func(id ID) bool { return id == e.Message })
}
