package openwire

import (
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

const (
	// deliberateSpace has a note for each failover connection whose application decides what is acknowledged.
	deliberateSpace = "openwire/deliberate"
	// absenceTime is how long at least such a note waits for its client to come back.
	absenceTime = 15 * time.Minute
)

// habits is what a failover client has shown of itself. OpenWire never says how a session acknowledges,
// and that decides whether a repeat which the client suppresses has been processed.
type habits struct {
	failover bool
	// deliberate says that it has acknowledged individually or in a transaction, now or before a failover.
	deliberate bool
	// gaveBack says that a consumer has closed with messages. The client may remember one that its application never got.
	gaveBack bool
}

func (c *connection) learnFrom(ack *codec.MessageAck) {
	if h := &c.habits; h.failover && !h.deliberate && (ack.Kind == codec.IndividualAck || ack.Transaction.Kind != 0) {
		h.deliberate = true
		c.deliberate.add(c.session, c.id)
	}
}

// suppressesOnlyProcessed reports whether nothing but a lost acknowledgement can explain a repeat that the client knows.
func (l *login) suppressesOnlyProcessed() bool {
	return l.replay.reconnected() && !l.replay.hasBranches && !l.habits.deliberate && !l.habits.gaveBack
}

// deliberateClients keeps that habit known across leaders, since right after a failover
// a client has acknowledged nothing yet. There is one for each term.
type deliberateClients struct {
	notes *broker.Session

	lock    sync.Mutex
	sockets map[string]int       // that are open, by connection id
	left    map[string]time.Time // when the last one closed
	sweptAt time.Time
}

func loadDeliberateClients(b *broker.Broker) *deliberateClients {
	all := &deliberateClients{notes: b.Internal(""), sockets: map[string]int{}, left: map[string]time.Time{}, sweptAt: time.Now()}
	for id := range all.notes.Notes(deliberateSpace) {
		all.left[id] = all.sweptAt
	}
	return all
}

func (all *deliberateClients) add(session *broker.Session, id string) {
	all.lock.Lock()
	defer all.lock.Unlock()
	all.sockets[id]++
	session.SetNote(deliberateSpace, id, "yes")
}

// resume reports whether a connection that has logged in is one of them.
func (all *deliberateClients) resume(id string) bool {
	all.lock.Lock()
	defer all.lock.Unlock()
	if _, absent := all.left[id]; !absent && all.sockets[id] == 0 {
		return false
	}
	delete(all.left, id)
	all.sockets[id]++
	return true
}

// leave undoes add or resume. A client that did not log out may come back.
func (all *deliberateClients) leave(session *broker.Session, id string, forGood bool) {
	all.lock.Lock()
	defer all.lock.Unlock()
	if all.sockets[id]--; all.sockets[id] == 0 {
		if delete(all.sockets, id); forGood {
			session.SetNote(deliberateSpace, id, "")
		} else {
			all.left[id] = time.Now()
		}
	}
	if time.Since(all.sweptAt) < absenceTime {
		return
	}
	all.sweptAt = time.Now()
	for id, since := range all.left {
		if time.Since(since) >= absenceTime {
			delete(all.left, id)
			all.notes.SetNote(deliberateSpace, id, "")
		}
	}
}
