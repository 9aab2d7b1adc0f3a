package resume

import (
	"github.com/ferrymq/ferry/broker/internal/catalog"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/fsm"
)

const (
	// maxShareNames bounds the bytes of the names of a session's shared subscriptions, which its record holds.
	maxShareNames = 32 << 10
	// desertedGraces is how many times the grace a shared subscription waits for members that had clean sessions.
	desertedGraces = 6
)

// shares keeps each shared subscription for as long as any session, connected or not, is in it.
type shares struct {
	holders  map[string]int
	deserted commit.Alarm
}

// awaitDeserters keeps for a while the shared subscriptions that no stored session is in.
func (st *Store) awaitDeserters() {
	var deserted []string
	for name := range st.Term.State.Notes(sharesSpace) {
		if st.shares.holders[name] == 0 {
			st.shares.holders[name], deserted = 1, append(deserted, name)
		}
	}
	if len(deserted) > 0 {
		st.Term.Schedule(&st.shares.deserted, desertedGraces*st.Rules.Grace, func() {
			for _, name := range deserted {
				st.release(name)
			}
		})
	}
}

// Join puts the session in a shared subscription, or changes its options there. It keeps the memory of name.
func (s *Session) Join(name string, options uint64) error {
	st := s.store
	if _, member := s.Shares[name]; !member {
		size := len(name)
		for other := range s.Shares {
			size += len(other)
		}
		if size > maxShareNames {
			return refusal.LimitReached.Errorf("the session's shared topic filters are over the limit of %d bytes", maxShareNames)
		}
		if st.shares.holders[name]++; st.shares.holders[name] == 1 {
			st.Term.Record(len(sharesSpace)+len(name)).SetNote(sharesSpace, name, "1")
		}
	}
	if s.Shares == nil {
		s.Shares = map[string]uint64{}
	}
	s.Shares[name] = options
	return nil
}

// Part takes the session out of a shared subscription, which it holds on to until Release.
func (s *Session) Part(name string) { delete(s.Shares, name) }

// Save stores what Join and Part have changed.
func (s *Session) Save() { s.save() }

// Release lets the other members have what a shared subscription kept for a session that has parted from it.
func (s *Session) Release(name string) {
	if !s.store.Term.Ended() {
		s.unreserve(name)
		s.store.release(name)
	}
}

func (st *Store) release(name string) {
	if st.shares.holders[name]--; st.shares.holders[name] > 0 {
		return
	}
	delete(st.shares.holders, name)
	if err := st.Catalog.Unsubscribe(st.callerFor("", nil), name, true); err == nil || refusal.CodeOf(err) == refusal.NotFound {
		st.Term.Record(len(sharesSpace)+len(name)).SetNote(sharesSpace, name, "")
	}
}

func (st *Store) share(name string) *dispatch.Queue {
	return st.Catalog.Durable(catalog.DurableKey{Name: name})
}

func (s *Session) unreserve(name string) {
	if q := s.store.share(name); q != nil {
		for _, id := range q.ReservedFor(s.id) {
			q.Offer(id)
		}
	}
}

// reserveAgain keeps from the other members what the last leader had promised to this session.
func (s *Session) reserveAgain() {
	if len(s.Shares) == 0 {
		return
	}
	notes := s.store.Term.State.Notes(s.NotesSpace())
	for name := range s.Shares {
		if q := s.store.share(name); q != nil {
			for _, id := range s.store.Rules.Reserved(notes, name) {
				q.ReserveAgain(fsm.MessageID(id), s.id)
			}
		}
	}
}
