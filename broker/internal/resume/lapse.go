package resume

import (
	"math"
	"time"

	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/publish"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/fsm/message"
)

// maxCrowdedGrace bounds how long a crowd of logins can hold back the will of a client that is really gone.
const maxCrowdedGrace = 5 * time.Minute

// Leave takes the session back from its connection, which is closed. It lasts for expiry seconds from now.
func (s *Session) Leave(w commit.Waiter, expiry uint32, sendWill bool) {
	s.vacate()
	if s.store.Term.Ended() {
		return
	}
	if s.Left, s.Expiry = s.store.Term.Now(), expiry; !sendWill {
		s.Will = nil
	}
	if s.Expiry > 0 {
		s.save()
	}
	s.lapse(w)
}

func (s *Session) vacate() {
	s.busy = false
	s.vacated.Broadcast()
}

// allowForCrowd gives a client of the last leader more time while others are kept waiting to log in, since it may be waiting too.
func (s *Session) allowForCrowd() {
	rules := &s.store.Rules
	s.Left = max(s.Left, min(rules.LastCrowded()+rules.Grace.Milliseconds(), s.patientUntil))
}

// lapse does what is due for a session without a connection, and sets an alarm for what will be.
func (s *Session) lapse(w commit.Waiter) {
	term := s.store.Term
	if term.Ended() || s.busy || s.store.sessions[s.id] != s {
		return
	}
	if s.allowForCrowd(); term.Now() >= s.endsAt() {
		s.end(w, nil)
		return
	}
	if term.Now() >= s.willIsDueAt() {
		s.sendWill(w)
	}
	s.save()
	s.setAlarm()
}

func (s *Session) setAlarm() {
	term, due := s.store.Term, min(s.endsAt(), s.willIsDueAt())
	if due == math.MaxInt64 {
		return
	}
	term.Schedule(&s.alarm, term.Until(due), func() {
		if term.Now() < due {
			s.setAlarm()
			return
		}
		term.Spawn(func() {
			_ = term.DoAndWait(func(w commit.Waiter) error { s.lapse(w); return nil })
		})
	})
}

// end removes a session with all that it holds, for a client that starts clean or, if by is nil, because its time is up.
// Its record goes last, so that a leader that fails on the way leaves the rest to the next.
func (s *Session) end(w commit.Waiter, by *caller.Caller) {
	st := s.store
	s.sendWill(w)
	for name := range s.Shares {
		s.unreserve(name)
		st.release(name)
	}
	if s.Stored {
		if by == nil {
			by = st.callerFor(s.id, nil)
		}
		st.Catalog.EndSession(by, Subscription)
		st.Term.Record(len(s.NotesSpace())).DropNotes(s.NotesSpace())
	}
	s.Stored = false
	s.save()
	delete(st.sessions, s.id)
}

func (s *Session) sendWill(w commit.Waiter) {
	will := s.Will
	if will == nil {
		return
	}
	s.busy = true // Publishing may give up the lock.
	err := s.publish(w, will)
	s.Will = nil
	s.vacate()
	if err != nil && refusal.CodeOf(err) != refusal.Unavailable {
		s.store.Term.Logger.Warn("a client's will was not published", "client_id", s.id, "user", s.User, "error", err)
	}
}

// publish sends a will with the rights that its user has now.
func (s *Session) publish(w commit.Waiter, will *Will) error {
	st := s.store
	user, gone := st.Access.Find(s.User)
	if gone {
		return refusal.Unauthenticated.Errorf("its user no longer exists")
	}
	var m message.Message
	if err := m.Decode(will.Message); err != nil {
		return err
	}
	if m.Expiration != 0 {
		m.Expiration += st.Term.Now()
	}
	send := publish.Send{By: st.callerFor(s.id, user), Message: &m, Retain: st.Rules.Retains(&m), Urgent: true}
	st.Publisher.Prepare(&send)
	return st.Publisher.Publish(w, &send)
}
