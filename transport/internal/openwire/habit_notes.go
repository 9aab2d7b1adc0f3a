package openwire

import (
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker"
)

const (
	// habitSpace has a note for each session of a failover connection that has shown a habit.
	habitSpace = "openwire/habits"
	// absenceTime is how long at least such a note waits for its client to come back.
	absenceTime = 15 * time.Minute
)

// habitNotes keeps habits known across sockets and leaders, since right after a failover
// a client has acknowledged nothing yet. There is one for each term.
type habitNotes struct {
	own *broker.Session

	lock    sync.Mutex
	clients map[string]*notedClient // by connection id
	sweptAt time.Time
}

type notedClient struct {
	sessions map[int64]habit
	sockets  int       // that are open
	left     time.Time // when the last one closed
}

func habitKey(connection string, session int64) string {
	return fmt.Sprintf("%d %s", session, connection)
}

func loadHabitNotes(b *broker.Broker) *habitNotes {
	all := &habitNotes{own: b.Internal(""), clients: map[string]*notedClient{}, sweptAt: time.Now()}
	for key, value := range all.own.Notes(habitSpace) {
		number, connection, _ := strings.Cut(key, " ")
		if session, err := strconv.ParseInt(number, 10, 64); err == nil { // without its note, a session gets its repeats
			all.client(connection).sessions[session] = habit(value[0])
		}
	}
	return all
}

func (all *habitNotes) client(connection string) *notedClient {
	if all.clients[connection] == nil {
		all.clients[connection] = &notedClient{sessions: map[int64]habit{}, left: time.Now()}
	}
	return all.clients[connection]
}

// enter returns what is known of a connection that has logged in.
func (all *habitNotes) enter(connection string) map[int64]habit {
	all.lock.Lock()
	defer all.lock.Unlock()
	client := all.client(connection)
	client.sockets++
	return maps.Clone(client.sessions)
}

func (all *habitNotes) set(through *broker.Session, connection string, session int64, shown habit) {
	all.lock.Lock()
	all.clients[connection].sessions[session] = shown
	all.lock.Unlock()
	through.SetNote(habitSpace, habitKey(connection, session), string(rune(shown)))
}

func (all *habitNotes) forget(through *broker.Session, connection string, session int64) {
	all.lock.Lock()
	delete(all.clients[connection].sessions, session)
	all.lock.Unlock()
	through.SetNote(habitSpace, habitKey(connection, session), "")
}

// leave undoes enter. A client that did not log out may come back.
func (all *habitNotes) leave(through *broker.Session, connection string, forGood bool) {
	all.lock.Lock()
	defer all.lock.Unlock()
	client := all.clients[connection]
	client.sockets--
	client.left = time.Now()
	if client.sockets == 0 && (forGood || len(client.sessions) == 0) {
		all.drop(through, connection)
	}
	if time.Since(all.sweptAt) < absenceTime {
		return
	}
	all.sweptAt = time.Now()
	for connection, client := range all.clients {
		if client.sockets == 0 && time.Since(client.left) >= absenceTime {
			all.drop(all.own, connection)
		}
	}
}

func (all *habitNotes) drop(through *broker.Session, connection string) {
	for session := range all.clients[connection].sessions {
		through.SetNote(habitSpace, habitKey(connection, session), "")
	}
	delete(all.clients, connection)
}
