package dispatch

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

// Reserve keeps a message that a consumer has for that consumer's client id.
func (q *Queue) Reserve(id fsm.MessageID, clientID string) {
	q.reserve(id, reservation{clientID: clientID})
}

// ReserveAgain restores a reservation of an earlier term, unless the message is gone or somebody has it.
func (q *Queue) ReserveAgain(id fsm.MessageID, clientID string) {
	if _, exists := q.Messages().Find(id); exists && !q.held.has(id) {
		q.held.add(id)
		q.reserve(id, reservation{clientID: clientID, idle: true})
	}
}

func (q *Queue) reserve(id fsm.MessageID, r reservation) {
	if q.reserved == nil {
		q.reserved = map[fsm.MessageID]reservation{}
	}
	q.reserved[id] = r
}

// KeepReserved takes a message back from a closed consumer without offering it, if it is reserved.
func (q *Queue) KeepReserved(id fsm.MessageID) (kept bool) {
	r, kept := q.reserved[id]
	if kept && !q.dropped {
		r.idle = true
		q.reserved[id] = r
		q.term.Record(0).Fail(q.ID, id, 0)
	}
	return kept
}

// ReservedFor returns, in order, the messages that wait for a client id to come back.
func (q *Queue) ReservedFor(clientID string) (ids []fsm.MessageID) {
	for id, r := range q.reserved {
		if r.idle && r.clientID == clientID {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids
}
