package mqtt

import (
	"encoding/json"
	"math"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/mqtt/codec"
)

// failoverGrace is the least time that a client of the last leader has to reach the new one,
// before its connection counts as lost.
const failoverGrace = 10 * time.Second

// registry holds the sessions of one term, connected or not, and ends them when their time comes.
type registry struct {
	broker *broker.Broker
	limits broker.Limits
	// keeper writes for sessions that have no connection.
	keeper *broker.Session

	mu       sync.Mutex
	sessions map[string]*session
	shares   map[string]int // how many hold each shared subscription
}

func newRegistry(b *broker.Broker, grace time.Duration) *registry {
	r := &registry{broker: b, limits: b.Limits(), keeper: b.Internal(""), sessions: map[string]*session{}, shares: map[string]int{}}
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, encoded := range r.keeper.Notes(sessionsSpace) {
		r.load(id, encoded, grace)
	}
	// The members of these had clean sessions. Their messages wait for them to subscribe again.
	var deserted []string
	for filter := range r.keeper.Notes(sharesSpace) {
		if r.shares[filter] == 0 {
			r.shares[filter], deserted = 1, append(deserted, filter)
		}
	}
	for _, s := range r.sessions {
		r.lapse(s)
	}
	go r.watch(deserted, 6*grace)
	return r
}

func (r *registry) load(id, encoded string, grace time.Duration) {
	s := newSession(id)
	if err := json.Unmarshal([]byte(encoded), &s.record); err != nil {
		r.broker.Logger().Warn("an MQTT session's record cannot be read, so the session is kept until a clean start", "client", id, "error", err)
		s.record = record{User: s.User, Stored: true, Expiry: never}
	}
	s.saved = true
	if s.Left == 0 && (s.Expiry != never || s.Will != nil) {
		s.Left = nowMillis() + max(grace, patience(s.KeepAlive)).Milliseconds()
		s.grace, s.patientUntil = grace, s.Left+maxCrowdedGrace.Milliseconds()
		s.save(r.keeper)
	}
	r.sessions[id] = s
	for filter := range s.Shares {
		r.shares[filter]++
	}
	r.reserveAgain(s)
}

// watch releases the deserted shares after a while, and stops all timers at the end of the term.
func (r *registry) watch(deserted []string, wait time.Duration) {
	select {
	case <-time.After(wait):
		for _, filter := range deserted {
			r.releaseShare(filter)
		}
		<-r.broker.Done()
	case <-r.broker.Done():
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.sessions {
		s.stopTimer()
	}
}

func (r *registry) deposed() bool {
	select {
	case <-r.broker.Done():
		return true
	default:
		return false
	}
}

// claim gives c the session of a client id, and says whether it is one that existed. The broker has
// already evicted the last holder, which only has to finish.
func (r *registry) claim(c *connection, id string, wanted record, cleanStart bool) (s *session, present bool, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if s, err = r.awaitVacancy(c, id); err != nil {
		return nil, false, err
	}
	replaces := s != nil && s.saved
	if s != nil {
		// There are no names while there are no accounts, and then a session is anybody's.
		if s.User != wanted.User && s.User != "" && wanted.User != "" {
			return nil, false, codec.Errorf(codec.NotAuthorized, "the session of client id %.100q belongs to another user", id)
		}
		if s.allowForCrowd(); nowMillis() < s.Left {
			s.Will = nil // It was the leader that failed, not the client.
		}
		s.stopTimer()
		_, _, subscribed := c.link.Durable(durableName, false)
		if present = !cleanStart && subscribed && s.Expiry > 0 && nowMillis() < s.endsAt(); present {
			wanted.Shares = s.Shares
		} else {
			r.end(s)
		}
	}
	wanted.Stored = present || wanted.Expiry > 0
	s = newSession(id)
	s.record, s.holder, s.saved = wanted, c, replaces
	s.save(c.link)
	r.sessions[id] = s
	return s, present, nil
}

// awaitVacancy returns the session of a client id, if any, once nobody holds it. It unlocks while it waits.
func (r *registry) awaitVacancy(c *connection, id string) (*session, error) {
	for c.ctx.Err() == nil {
		s := r.sessions[id]
		if s == nil || s.holder == nil {
			return s, nil
		}
		left := s.holder.left
		r.mu.Unlock()
		select {
		case <-left:
		case <-c.ctx.Done():
		}
		r.mu.Lock()
	}
	return nil, c.ctx.Err()
}

// release takes a session back from its holder, whose link is closed.
func (r *registry) release(s *session, link *broker.Session, accepted bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s.holder, s.Left = nil, nowMillis()
	if !accepted {
		s.Will = nil
	}
	if s.Will != nil {
		s.testator = link
	}
	if s.Expiry > 0 {
		s.save(r.keeper)
	}
	r.lapse(s)
}

// lapse does what is due for a session without a holder, and sets a timer for what will be.
func (r *registry) lapse(s *session) {
	if r.deposed() {
		return
	}
	if s.allowForCrowd() {
		s.save(r.keeper)
	}
	now := nowMillis()
	if now >= s.endsAt() {
		r.end(s)
		return
	}
	if now >= s.willIsDueAt() {
		r.sendWill(s)
		s.save(r.keeper)
	}
	if next := min(s.endsAt(), s.willIsDueAt()); next != math.MaxInt64 {
		s.timer = time.AfterFunc(time.Duration(next-now)*time.Millisecond, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			if r.sessions[s.id] == s {
				r.lapse(s)
			}
		})
	}
}

// end removes a session with all that it holds. Its record goes last, so that a leader that fails
// on the way leaves the rest to the next.
func (r *registry) end(s *session) {
	r.sendWill(s)
	if s.Stored {
		owner := r.broker.Internal(s.id)
		for filter := range s.Shares {
			owner.Unreserve(filter)
		}
		_ = owner.Unsubscribe(durableName, false) // An operator may have deleted it already.
		owner.Close(nil)
		r.keeper.DropNotes(s.space)
	}
	for filter := range s.Shares {
		r.releaseShareLocked(filter)
	}
	s.Stored = false
	s.save(r.keeper)
	delete(r.sessions, s.id)
}

func (r *registry) sendWill(s *session) {
	if s.Will == nil {
		return
	}
	link := s.testator
	if link == nil {
		link = r.keeper
	}
	if err := s.Will.send(link); err != nil && broker.CodeOf(err) != broker.Unavailable {
		r.broker.Logger().Warn("an MQTT client's will was not published", "client", s.id, "error", err)
	}
	s.Will, s.testator = nil, nil
}
