// Package resume keeps sessions that outlast their connections: it hands each back to its client,
// sends the will of a client that is lost, and ends a session whose time is up.
package resume

import (
	"context"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/catalog"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/publish"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/fsm/message"
)

// loadTurn is how many sessions are taken over between two releases of the lock.
const loadTurn = 256

// Rules is what the Store has to ask of the protocol whose sessions it keeps. Its functions are called with the lock.
type Rules struct {
	// Grace is the least time that a client of the last leader has to reach this one, before it counts as lost.
	Grace time.Duration
	// LastCrowded says, in Unix milliseconds, when a client last logged in that the node had kept waiting.
	LastCrowded func() int64
	// Retains says whether a will is to be retained.
	Retains func(will *message.Message) bool
	// Reserved finds in a session's notes the messages of a shared subscription that no other member may have.
	Reserved func(notes map[string]string, share string) (storedIDs []uint64)
}

// Store holds the sessions of one term, connected or not.
type Store struct {
	Term      *commit.Term
	Access    *access.Control
	Catalog   *catalog.Catalog
	Publisher *publish.Publisher
	Directory *session.Directory
	Rules     Rules

	sessions map[string]*Session
	shares   shares
}

// Session is what the broker knows of one client id.
type Session struct {
	store *Store
	id    string
	record
	written string // the record as it is in the log
	// damage is why the record cannot be read. Such a session is left as it is until a clean start.
	damage error

	// busy says that a connection has the session, or that its will is being sent.
	busy    bool
	vacated commit.Signal
	alarm   commit.Alarm
	// patientUntil is the latest that a client of the last leader is waited for.
	patientUntil int64
}

// Load takes over the sessions of earlier terms.
func (st *Store) Load(w commit.Waiter) error {
	st.sessions, st.shares.holders = map[string]*Session{}, map[string]int{}
	st.Catalog.Private = func(key catalog.DurableKey) bool { return key.Name == Subscription && st.sessions[key.ClientID] != nil }
	var all []*Session
	records := st.Term.State.Notes(recordsSpace)
	w.Unlocked(func() {
		for id, encoded := range records {
			s := &Session{store: st, id: id, written: encoded}
			if s.record, s.damage = decode(encoded); s.damage != nil {
				s.record = record{User: s.User, Stored: true, Expiry: Never}
			}
			all = append(all, s)
		}
	})
	for _, s := range all {
		st.sessions[s.id] = s
		for name := range s.Shares {
			st.shares.holders[name]++
		}
	}
	st.awaitDeserters()
	for i, s := range all {
		if i%loadTurn == 0 {
			w.Yield()
		}
		if err := w.AwaitLog(context.Background(), commit.MaxUnconfirmed); err != nil {
			return err
		}
		s.takeOver(w)
	}
	return nil
}

func (s *Session) takeOver(w commit.Waiter) {
	st := s.store
	if s.damage != nil {
		st.Term.Logger.Error("a stored session cannot be read, so its client is refused until it asks for a clean start", "client_id", s.id, "error", s.damage)
		return
	}
	if s.Left == 0 && (s.Expiry != Never || s.Will != nil) {
		s.Left = st.Term.Now() + max(st.Rules.Grace.Milliseconds(), 1500*int64(s.KeepAlive))
		s.patientUntil = s.Left + maxCrowdedGrace.Milliseconds()
		s.save()
	}
	s.reserveAgain()
	s.lapse(w)
}

// Terms is what a connecting client asks of its session. Spans are in seconds.
type Terms struct {
	CleanStart bool
	Expiry     uint32
	KeepAlive  uint16
	Will       *Will
}

// Claim gives a connection the session of its client id, and says whether that is one that existed.
// The last holder has been evicted, and only has to finish.
func (st *Store) Claim(w commit.Waiter, by *caller.Caller, terms Terms) (s *Session, present bool, err error) {
	old := st.sessions[by.ClientID]
	for ; old != nil && old.busy; old = st.sessions[by.ClientID] {
		if err := w.Await(by.Context(), &old.vacated, nil); err != nil {
			return nil, false, err
		}
	}
	if err := by.Err(); err != nil {
		return nil, false, err
	}
	s = &Session{store: st, id: by.ClientID, busy: true, record: record{
		User: by.UserName(), Expiry: terms.Expiry, KeepAlive: terms.KeepAlive, Will: terms.Will,
	}}
	if old != nil {
		if present, err = old.yieldTo(w, by, terms.CleanStart); err != nil {
			return nil, false, err
		}
		if s.written = old.written; present {
			s.Shares = old.Shares
		}
	}
	s.Stored, st.sessions[s.id] = present || terms.Expiry > 0, s
	s.save()
	by.CoverAll()
	return s, present, nil
}

// yieldTo reports whether the session goes on for a new connection, and otherwise ends it.
func (s *Session) yieldTo(w commit.Waiter, by *caller.Caller, cleanStart bool) (present bool, err error) {
	st, owner := s.store, s.User
	subscription := st.Catalog.Durable(catalog.DurableKey{ClientID: s.id, Name: Subscription})
	if subscription != nil && s.Stored && subscription.User != "" {
		owner = subscription.User // An operator may have assigned it to another.
	}
	switch {
	case owner != by.UserName() && owner != "" && by.UserName() != "": // Without accounts there are no names, and a session is anybody's.
		return false, refusal.Forbidden.Errorf("the session of client id %.100q belongs to another user", s.id)
	case s.damage != nil && !cleanStart:
		return false, refusal.IllegalState.Errorf("the stored session of client id %.100q cannot be read (%v): connect with a clean start", s.id, s.damage)
	}
	if s.allowForCrowd(); st.Term.Now() < s.Left {
		s.Will = nil // It was the leader that failed, not the client.
	}
	st.Term.Cancel(&s.alarm)
	if present = !cleanStart && subscription != nil && s.Expiry > 0 && st.Term.Now() < s.endsAt(); !present {
		s.end(w, by)
	}
	return present, nil
}

// Format returns the version in which a session's state is to be written now.
func (st *Store) Format() int { return int(min(st.Term.Rules(), newestFormat)) }

// NotesSpace returns where the protocol keeps its own state of the session. That goes when the session does.
func (s *Session) NotesSpace() string { return notesPrefix + s.id }

// save writes the record, or deletes it, unless the log already has it so.
func (s *Session) save() {
	if encoded := s.encode(s.store.Format()); encoded != s.written {
		s.written = encoded
		s.store.Term.Record(len(recordsSpace)+len(s.id)+len(encoded)).SetNote(recordsSpace, s.id, encoded)
	}
}

// callerFor returns a caller under a client id, with a user's rights or with all.
func (st *Store) callerFor(clientID string, user *access.User) *caller.Caller {
	return st.Directory.Unlisted(&session.Client{Protocol: message.MQTT, ClientID: clientID}, user).Caller
}
