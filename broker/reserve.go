package broker

import (
	"slices"

	"github.com/ferrymq/ferry/fsm"
)

// reservation keeps a message of a shared subscription for one client id, whether that is connected or not.
// It lasts until the message is settled or the term ends, so the protocol has to store what it reserves.
type reservation struct {
	clientID string
	idle     bool // no consumer has the message
}

// Reserve keeps a delivery for this session's client id, should the consumer close without settling it.
func (c *Consumer) Reserve(tag Tag) {
	defer c.broker().unlock()
	if c.enter() != nil {
		return
	}
	for _, u := range c.unsettled.within(One(tag)) {
		if !u.settled && u.queue != nil {
			u.queue.reserve(u.id, reservation{clientID: c.session.client.ClientID})
		}
	}
}

// ReserveAgain restores a reservation of an earlier term, before the shared subscription has consumers.
func (s *Session) ReserveAgain(shared string, storedID uint64) {
	defer s.broker.unlock()
	if s.enter() != nil {
		return
	}
	if q, id := s.broker.durables[durableKey{name: shared}], fsm.MessageID(storedID); q != nil && !q.held.has(id) {
		if _, stored := q.messages().Find(id); stored {
			q.held.add(id)
			q.reserve(id, reservation{clientID: s.client.ClientID, idle: true})
		}
	}
}

func (q *queue) reserve(id fsm.MessageID, r reservation) {
	if q.reserved == nil {
		q.reserved = map[fsm.MessageID]reservation{}
	}
	q.reserved[id] = r
}

// keepReserved takes a message back from a closed consumer without offering it, if it is reserved.
func (q *queue) keepReserved(id fsm.MessageID) (kept bool) {
	r, kept := q.reserved[id]
	if kept && !q.dropped {
		r.idle = true
		q.reserved[id] = r
		q.broker.record(0).Fail(q.ID, id, 0)
	}
	return kept
}

func (q *queue) reservedFor(clientID string) (ids []fsm.MessageID) {
	for id, r := range q.reserved {
		if r.idle && r.clientID == clientID {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}

// Reclaim delivers what is reserved for this session's client id, whatever the prefetch.
func (c *Consumer) Reclaim() {
	defer c.broker().unlock()
	if c.enter() != nil || c.durable == nil {
		return
	}
	q, clientID := c.durable, c.session.client.ClientID
	for _, id := range q.reservedFor(clientID) {
		if ref, ok := q.messages().Find(id); ok {
			ref.Group = 0 // Its group may have a new owner by now.
			q.reserve(id, reservation{clientID: clientID})
			c.assign(parcel{queue: q, ref: ref, parts: q.broker.state.Parts(&ref)}, q.markAlone(&ref))
		}
	}
}

// Unreserve lets others have what a shared subscription keeps for this session's client id. The session may be closed.
func (s *Session) Unreserve(shared string) {
	s.broker.lock()
	defer s.broker.unlock()
	if q := s.broker.durables[durableKey{name: shared}]; q != nil && !s.broker.ended {
		for _, id := range q.reservedFor(s.client.ClientID) {
			q.offer(id)
		}
	}
}
