package openwire

import (
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

const (
	// individualSpace has a note for each failover connection that acknowledges messages one by one.
	individualSpace = "openwire/individual"
	// absenceTime is how long at least such a note waits for its client to come back.
	absenceTime = 15 * time.Minute
)

// habits is what a failover client's acknowledgements have shown about its sessions. OpenWire never says
// how a session acknowledges, and that decides whether a suppressed repeat has been processed.
type habits struct {
	failover bool
	// individual says that the application acknowledges each message when it chooses, now or before a failover.
	individual bool
	transacted map[int64]bool // by session
}

// learnFrom is for an acknowledgement of one of the connection's consumers.
func (c *connection) learnFrom(ack *codec.MessageAck) {
	switch h := &c.habits; {
	case !h.failover:
	case ack.Transaction.Kind != 0:
		h.transacted[ack.Consumer.Session] = true
	case ack.Kind == codec.IndividualAck && !h.individual:
		h.individual = true
		c.individuals.add(c.session, c.id)
	}
}

// acksByItself reports whether a message that the session's application has had can lack only a lost acknowledgement.
func (l *login) acksByItself(session int64) bool {
	return l.replay.reconnected() && !l.replay.hasBranches && !l.habits.individual && !l.habits.transacted[session]
}

// individuals keeps the connections that acknowledge individually known across leaders, since right after
// a failover they have acknowledged nothing yet. There is one for each term.
type individuals struct {
	notes *broker.Session

	lock    sync.Mutex
	sockets map[string]int       // that are open, by connection id
	left    map[string]time.Time // when the last one closed
	sweptAt time.Time
}

func loadIndividuals(b *broker.Broker) *individuals {
	all := &individuals{notes: b.Internal(""), sockets: map[string]int{}, left: map[string]time.Time{}, sweptAt: time.Now()}
	for id := range all.notes.Notes(individualSpace) {
		all.left[id] = all.sweptAt
	}
	return all
}

func (all *individuals) add(session *broker.Session, id string) {
	all.lock.Lock()
	defer all.lock.Unlock()
	all.sockets[id]++
	session.SetNote(individualSpace, id, "yes")
}

// resume reports whether a connection that has logged in is one of them.
func (all *individuals) resume(id string) bool {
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
func (all *individuals) leave(session *broker.Session, id string, forGood bool) {
	all.lock.Lock()
	defer all.lock.Unlock()
	if all.sockets[id]--; all.sockets[id] == 0 {
		if delete(all.sockets, id); forGood {
			session.SetNote(individualSpace, id, "")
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
			all.notes.SetNote(individualSpace, id, "")
		}
	}
}
