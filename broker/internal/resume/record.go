package resume

import (
	"encoding/json"
	"fmt"
	"math"
)

// The names under which sessions are stored. They say MQTT, which was the first protocol to need them.
const (
	// Subscription names a session's durable subscription, under its client id.
	Subscription = "mqtt"
	// recordsSpace holds a record for each client id that has anything to outlast a leader.
	recordsSpace = "mqtt-sessions"
	// sharesSpace lists the shared subscriptions, so that a new leader finds those that it has no session for.
	sharesSpace = "mqtt-shares"
	notesPrefix = "mqtt-session:"
)

// Never is the expiry interval of a session that lasts until a clean start.
const Never = math.MaxUint32

// newestFormat is written once rules 2 are in force. Format 1 has the same fields, and does not name itself.
const newestFormat = 2

// record is the stored part of a session, beside its subscription and its protocol's notes. Spans are in seconds.
type record struct {
	Format int    `json:"format,omitempty"`
	User   string `json:"user,omitempty"`
	// Stored says that the session has a durable subscription and notes.
	Stored    bool   `json:"stored,omitempty"`
	Expiry    uint32 `json:"expiry,omitempty"`
	KeepAlive uint16 `json:"keep_alive,omitempty"`
	// Left is when the last connection ended, in Unix milliseconds, or zero while there is one.
	// It lies in the future while a client of the last leader still has time to come back.
	Left int64 `json:"left,omitempty"`
	Will *Will `json:"will,omitempty"`
	// Shares has the protocol's options for each shared subscription that the session is in.
	Shares map[string]uint64 `json:"shares,omitempty"`
}

// Will is a message to send for a client that is lost.
type Will struct {
	// Message is encoded, with its lifetime in the place of its expiration.
	Message []byte `json:"message"`
	Delay   uint32 `json:"delay,omitempty"` // seconds
}

func decode(encoded string) (r record, err error) {
	err = json.Unmarshal([]byte(encoded), &r)
	if r.Format > newestFormat {
		err = fmt.Errorf("it has format %d, which a newer ferry wrote; this one reads up to %d", r.Format, newestFormat)
	}
	return r, err
}

// encode returns nothing if a new leader would have no use for the record.
func (r record) encode(format int) string {
	if !r.Stored && r.Will == nil {
		return ""
	}
	if r.Format = format; format == 1 {
		r.Format = 0
	}
	encoded, _ := json.Marshal(r) // Nothing in a record can fail to encode.
	return string(encoded)
}

func (r *record) after(seconds uint32) int64 {
	if seconds == Never {
		return math.MaxInt64
	}
	return r.Left + 1000*int64(seconds)
}

func (r *record) endsAt() int64 { return r.after(r.Expiry) }

func (r *record) willIsDueAt() int64 {
	if r.Will == nil {
		return math.MaxInt64
	}
	return r.after(min(r.Will.Delay, r.Expiry))
}
