package broker

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// maxIdentifier bounds client ids, subscription names and the like. MQTT allows 64 KiB.
const maxIdentifier = 66 << 10

// Client describes a new connection.
type Client struct {
	Protocol      message.Protocol
	RemoteAddress string
	Credentials   access.Credentials
	// ClientID is unique among connections. It may be empty.
	ClientID string
	// Evict takes the client id from a connection of the same user and protocol, instead of being refused.
	Evict bool
	// ConnectionID, if the client has one, lets it evict its own stale connection
	// and reclaim its temporary destinations.
	ConnectionID string
	// MaxUnsettled, if positive, is a window over all the session's consumers.
	MaxUnsettled int
	// Interrupt is called when the broker closes the session, perhaps under its lock.
	// It must not block, and should make the connection's blocked reads and writes fail soon.
	Interrupt func()
}

// Session is one client connection. Its methods are safe for concurrent use, also from a Sink, and keep
// none of the memory they are given. Those that change replicated state return once their record is in
// the open batch; Confirm, Then and Sync wait for the commit.
type Session struct {
	broker *Broker
	client Client
	user   *access.User
	id     string
	since  time.Time
	// ctx ends, with the reason, when the session closes.
	ctx    context.Context
	cancel context.CancelCauseFunc
	closed bool

	lastBatch    uint64 // the newest that holds a record of this session
	out          outbox
	grown        bool // the session is in Broker.grown
	consumers    map[*Consumer]struct{}
	lastConsumer uint64
	occupied     int  // unsettled deliveries, against MaxUnsettled
	reopened     bool // that window has opened, and the consumers are yet to be woken
	drains       int  // that its consumers wait for
	transactions map[*transaction]struct{}
	temporaries  map[*queue]struct{}
	watcher      func(message.Destination, bool) error
	held         error // the limit that its send waits at
}

// Authenticate checks credentials, for protocols that must answer before they can Connect.
func (b *Broker) Authenticate(ctx context.Context, credentials access.Credentials) error {
	_, err := b.login(ctx, credentials)
	return err
}

// login runs without the lock.
func (b *Broker) login(ctx context.Context, credentials access.Credentials) (*access.User, error) {
	user, err := b.config.Access.Login(ctx, credentials)
	switch {
	case err == nil:
		return user, nil
	case errors.Is(err, access.ErrDenied):
		return nil, refuse(Unauthenticated, "%v", err)
	default:
		return nil, refuse(LimitReached, "%v", err)
	}
}

// Connect opens a session.
func (b *Broker) Connect(ctx context.Context, client Client) (*Session, error) {
	if size := max(len(client.ClientID), len(client.ConnectionID)); size > maxIdentifier {
		return nil, refuse(Invalid, "a client id of %d bytes is over the limit of %d", size, maxIdentifier)
	}
	user, err := b.login(ctx, client.Credentials)
	if err != nil {
		return nil, err
	}
	client.Credentials = access.Credentials{}
	client.ClientID, client.ConnectionID = strings.Clone(client.ClientID), strings.Clone(client.ConnectionID)
	client.RemoteAddress = strings.Clone(client.RemoteAddress)

	b.lock()
	defer b.unlock()
	if b.ended {
		return nil, errNotLeader
	}
	if err := b.makeWayFor(&client, user); err != nil {
		return nil, err
	}
	s := b.newSession(client, user)
	b.sessions[s] = struct{}{}
	if client.ClientID != "" {
		b.byClientID[client.ClientID] = s
		s.lastBatch = b.lastBatch // so that it sees all that the id's last holder did
	}
	if client.ConnectionID != "" {
		b.byConnection[client.ConnectionID] = s
		s.reclaimTemporaries()
	}
	return s, nil
}

func (b *Broker) makeWayFor(client *Client, user *access.User) error {
	stale, holder := b.byConnection[client.ConnectionID], b.byClientID[client.ClientID]
	if stale != nil && stale.User() != user.Name() {
		return refuse(ClientIDInUse, "connection id %.100q belongs to another user", client.ConnectionID)
	}
	if holder != nil && holder != stale && (!client.Evict || holder.User() != user.Name() || holder.client.Protocol != client.Protocol) {
		return refuse(ClientIDInUse, "client id %.100q is already connected from %s", client.ClientID, holder.client.RemoteAddress)
	}
	if stale != nil {
		stale.orphanTemporaries()
	}
	for _, old := range []*Session{stale, holder} {
		if old != nil {
			old.abort(refuse(Evicted, "the same client connected again from %s", client.RemoteAddress))
		}
	}
	return nil
}

// Internal returns a session with all rights for the node's own work. It acts under a client id without
// claiming it, is not listed, and needs a pump only if it is given output.
func (b *Broker) Internal(clientID string) *Session {
	b.lock()
	defer b.unlock()
	return b.newSession(Client{ClientID: strings.Clone(clientID)}, nil)
}

func (b *Broker) newSession(client Client, user *access.User) *Session {
	b.lastSession++
	s := &Session{broker: b, client: client, user: user, since: time.Now(), out: outbox{wakeUp: make(chan struct{}, 1)}}
	// The time tells apart two spells of leadership within one Raft term.
	s.id = fmt.Sprintf("ferry-%d-%d-%d", b.term.Number(), s.since.UnixMilli(), b.lastSession)
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	return s
}

// ID returns a name for the session that no other has had.
func (s *Session) ID() string { return s.id }

// User returns the name of the user, which is empty where there are none.
func (s *Session) User() string { return s.user.Name() }

// enter takes the lock, and says why the session can do no more if that is so. The caller unlocks either way.
func (s *Session) enter() error {
	s.broker.lock()
	s.broker.checkAccess()
	return s.usable()
}

func (s *Session) usable() error {
	switch {
	case s.closed:
		return context.Cause(s.ctx)
	case s.broker.ended:
		return errNotLeader
	default:
		return nil
	}
}

// record is Broker.record for a record that this session's next confirmation covers.
func (s *Session) record(size int) *fsm.Batch {
	batch := s.broker.record(size)
	s.catchUp()
	return batch
}

// catchUp makes the session's next confirmation cover every record so far.
func (s *Session) catchUp() { s.lastBatch = s.broker.lastBatch }

// Sync waits until the session's earlier records are committed.
func (s *Session) Sync(ctx context.Context) error {
	s.broker.lock()
	defer s.broker.unlock()
	return s.broker.awaitConfirmable(ctx, s.lastBatch)
}

// Close ends the session: its consumers close, its open transactions roll back and its temporary
// destinations go. Pump still writes the earlier replies and then last, if any, once all that is committed.
func (s *Session) Close(last []byte) {
	s.broker.lock()
	defer s.broker.unlock()
	if s.closed {
		return
	}
	s.release(errSessionClosed)
	if last != nil {
		s.pushFrame(last, s.lastBatch)
	}
	s.out.wake()
}

// abort closes the session from the broker's side.
func (s *Session) abort(cause error) {
	if s.out.failure != nil {
		return
	}
	s.out.failure = cause
	if !s.closed {
		s.release(cause)
	}
	delete(s.broker.sessions, s)
	s.out.wake()
	if s.client.Interrupt != nil {
		s.client.Interrupt()
	}
}

func (s *Session) release(cause error) {
	b := s.broker
	s.closed = true
	s.cancel(cause)
	// Once the term is over no record would be stored, and writing one for each unsettled
	// message would only keep this node from applying the new leader's entries.
	if !errors.Is(cause, errNotLeader) {
		s.letGo()
	}
	delete(b.sessions, s)
	delete(b.watchers, s)
	if b.byClientID[s.client.ClientID] == s {
		delete(b.byClientID, s.client.ClientID)
	}
	if b.byConnection[s.client.ConnectionID] == s {
		delete(b.byConnection, s.client.ConnectionID)
	}
}

// letGo ends the session's transactions, consumers and temporary destinations.
func (s *Session) letGo() {
	tidies := len(s.transactions)+len(s.consumers)+len(s.temporaries) > 0
	for t := range s.transactions {
		t.rollback(s)
	}
	for c := range s.consumers {
		c.close(AllSeen)
	}
	for q := range s.temporaries {
		s.broker.drop(q)
	}
	if tidies {
		s.catchUp()
	}
}

func addTo[K comparable](set *map[K]struct{}, key K) {
	if *set == nil {
		*set = map[K]struct{}{}
	}
	(*set)[key] = struct{}{}
}
