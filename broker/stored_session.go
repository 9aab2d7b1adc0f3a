package broker

import (
	"maps"

	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/resume"
	"github.com/ferrymq/ferry/broker/internal/routing"
)

// SessionRules is what StoredSessions has to ask of the protocol whose sessions it keeps.
type SessionRules resume.Rules

// SessionTerms is what a connecting client asks of its session. Spans are in seconds.
type SessionTerms struct {
	CleanStart bool
	// Expiry is how long the session outlasts its connection. The largest value is for ever.
	Expiry    uint32
	KeepAlive uint16
	// Will, if set, is an encoded message to send for a client that is lost, with its lifetime in the place of its expiration.
	Will      []byte
	WillDelay uint32
}

// StoredSessions keeps sessions that outlast their connections, with their wills and shared subscriptions.
type StoredSessions struct{ inner *resume.Store }

// StoredSessions takes over the sessions of earlier terms. One protocol calls it, once, before it serves clients.
func (b *Broker) StoredSessions(rules SessionRules) *StoredSessions {
	p := &b.parts
	store := &resume.Store{
		Term: p.Term, Access: p.Sessions.Access(), Catalog: p.Catalog, Publisher: p.Publisher, Directory: p.Sessions, Rules: resume.Rules(rules),
	}
	_ = p.Term.DoAndWait(store.Load) // It fails only with the term, and then so does every Claim.
	return &StoredSessions{store}
}

// StoredSession is a client id's session, while a connection has it.
type StoredSession struct {
	// Present says that it existed, and Stored that it has a durable subscription and notes.
	Present, Stored bool
	// Subscription is the name of that subscription, and Notes the space of those notes. Both go when the session does.
	Subscription, Notes string
	// Format is the newest version of stored state that every member can read.
	Format int
	// Shares has the options with which it was in each shared subscription, when it was claimed.
	Shares map[string]uint64

	holder *Session
	inner  *resume.Session
}

// Claim gives a connection the session of its client id, once the last holder has left it. The caller must Leave it.
func (all *StoredSessions) Claim(by *Session, terms SessionTerms) (*StoredSession, error) {
	asked := resume.Terms{CleanStart: terms.CleanStart, Expiry: terms.Expiry, KeepAlive: terms.KeepAlive}
	if terms.Will != nil {
		asked.Will = &resume.Will{Message: terms.Will, Delay: terms.WillDelay}
	}
	s := &StoredSession{Subscription: resume.Subscription, holder: by}
	err := by.paced(func(w commit.Waiter) (err error) {
		if s.inner, s.Present, err = all.inner.Claim(w, by.inner.Caller, asked); err == nil {
			s.Stored, s.Notes, s.Format, s.Shares = s.inner.Stored, s.inner.NotesSpace(), all.inner.Format(), maps.Clone(s.inner.Shares)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Join puts the session in a shared subscription, which lasts while any session is in it. It keeps the memory of name.
func (s *StoredSession) Join(name string, options uint64) error {
	return s.holder.paced(func(commit.Waiter) error { return s.inner.Join(name, options) })
}

// Part takes the session out of a shared subscription. Release must follow, once its consumer there is closed.
func (s *StoredSession) Part(name string) { s.holder.parts.Term.Do(func() { s.inner.Part(name) }) }

// Release ends what Part began.
func (s *StoredSession) Release(name string) {
	s.holder.parts.Term.Do(func() { s.inner.Release(name) })
}

// Save stores what Join and Part have changed. The connection's next confirmation covers that.
func (s *StoredSession) Save() {
	s.holder.pacedIfOpen(func() {
		s.inner.Save()
		s.holder.inner.CoverAll()
	})
}

// Leave gives the session back after its connection is closed. It then lasts for expiry seconds.
func (s *StoredSession) Leave(expiry uint32, sendWill bool) {
	_ = s.holder.parts.Term.DoAndWait(func(w commit.Waiter) error {
		s.inner.Leave(w, expiry, sendWill)
		return nil
	})
}

// FilterMatches reports whether a subscription with that Filter's pattern gets the messages of a topic.
func FilterMatches(pattern, topic string) bool {
	return routing.Matches(routing.Topic(pattern), routing.Topic(topic))
}
