package mqtt

import (
	"encoding/json"
	"math"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	// sessionsSpace holds a record for each client id that has anything to outlast a leader.
	sessionsSpace = "mqtt-sessions"
	// never is the expiry interval of a session that lasts until a clean start.
	never = math.MaxUint32
)

// record is the stored part of a session, beside its subscription and packet ids. Spans are in seconds.
type record struct {
	User string `json:"user,omitempty"`
	// Stored says that the session has a durable subscription and notes.
	Stored    bool   `json:"stored,omitempty"`
	Expiry    uint32 `json:"expiry,omitempty"`
	KeepAlive uint16 `json:"keep_alive,omitempty"`
	// Left is when the last connection ended, in Unix milliseconds, or zero while there is one.
	// It lies in the future while a client of the last leader still has time to come back.
	Left   int64            `json:"left,omitempty"`
	Will   *will            `json:"will,omitempty"`
	Shares map[string]grant `json:"shares,omitempty"`
}

type will struct {
	// Message is encoded, with its lifetime in the place of its expiration.
	Message []byte `json:"message"`
	Delay   uint32 `json:"delay,omitempty"`
}

// session is what the server knows of one client id. It belongs to its holder's reader, and while
// it has no holder to the registry's lock.
type session struct {
	id    string
	space string // of the notes that hold its packet ids
	record
	saved bool

	// These are guarded by the registry's lock.
	holder *connection
	timer  *time.Timer
	// grace is how long a client of the last leader has to come back, and patientUntil the latest that Left may be put off to.
	grace        time.Duration
	patientUntil int64
	// testator has the rights with which the will is sent. It is nil on a later leader, which
	// relies on the check that CONNECT passed.
	testator *broker.Session
}

func newSession(id string) *session { return &session{id: id, space: "mqtt-session:" + id} }

// save writes the record, or deletes it if a new leader would have no use for it.
func (s *session) save(link *broker.Session) {
	var encoded []byte
	if s.Stored || s.Will != nil {
		encoded, _ = json.Marshal(s.record) // Nothing in a record can fail to encode.
	} else if !s.saved {
		return
	}
	link.SetNote(sessionsSpace, s.id, string(encoded))
	s.saved = encoded != nil
}

func (s *session) after(seconds uint32) int64 {
	if seconds == never {
		return math.MaxInt64
	}
	return s.Left + 1000*int64(seconds)
}

func (s *session) endsAt() int64 { return s.after(s.Expiry) }

func (s *session) willIsDueAt() int64 {
	if s.Will == nil {
		return math.MaxInt64
	}
	return s.after(min(s.Will.Delay, s.Expiry))
}

func (s *session) stopTimer() {
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
}

func (w *will) send(link *broker.Session) error {
	var m message.Message
	if err := m.Decode(w.Message); err != nil {
		return err
	}
	if m.Expiration != 0 {
		m.Expiration += nowMillis()
	}
	return link.SendWill(&m, broker.SendOptions{Retain: retains(&m)})
}
