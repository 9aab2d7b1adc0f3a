package handshake

import (
	"crypto/rand"
	"crypto/tls"
	"slices"
	"sync"
	"time"
)

// As in crypto/tls, a key seals tickets for a day and opens them for a week.
const (
	keyRotation = 24 * time.Hour
	keyLifetime = 7 * 24 * time.Hour
)

// TicketKey seals and opens TLS session tickets.
type TicketKey struct {
	Secret [32]byte  `json:"secret"`
	Made   time.Time `json:"made"`
}

// Tickets holds a node's ticket keys, in memory only. Nodes that share them resume each other's sessions.
type Tickets struct {
	mu     sync.Mutex
	keys   []TicketKey // the newest first; replaced, never changed
	sealer tls.Config
}

// UseIn makes config seal and open tickets with these keys.
func (t *Tickets) UseIn(config *tls.Config) {
	config.WrapSession = func(state tls.ConnectionState, session *tls.SessionState) ([]byte, error) {
		t.Keys()
		return t.sealer.EncryptTicket(state, session)
	}
	config.UnwrapSession = t.sealer.DecryptTicket
}

// Keys returns the keys in use, making a new one if that is due.
func (t *Tickets) Keys() []TicketKey {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.keys) == 0 || time.Since(t.keys[0].Made) > keyRotation {
		key := TicketKey{Made: time.Now()}
		_, _ = rand.Read(key.Secret[:]) // It never fails.
		t.use(append([]TicketKey{key}, slices.DeleteFunc(slices.Clone(t.keys), func(k TicketKey) bool { return time.Since(k.Made) > keyLifetime })...))
	}
	return t.keys
}

// Adopt replaces the keys by another node's.
func (t *Tickets) Adopt(keys []TicketKey) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(keys) > 0 {
		t.use(keys)
	}
}

func (t *Tickets) use(keys []TicketKey) {
	secrets := make([][32]byte, len(keys))
	for i, key := range keys {
		secrets[i] = key.Secret
	}
	t.keys = keys
	t.sealer.SetSessionTicketKeys(secrets)
}
