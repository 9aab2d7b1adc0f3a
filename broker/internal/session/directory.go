// Package session lets clients in, keeps their ids unique, and releases all that one holds when it leaves.
package session

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/catalog"
	"github.com/ferrymq/ferry/broker/internal/changed"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
)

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
	// Streams says that the session's Sink takes a large body as Delivery.Large. Any other gets it whole.
	Streams bool
	// Interrupt is called when the broker closes the session, perhaps under its lock.
	// It must not block, and should make the connection's blocked reads and writes fail soon.
	Interrupt func()
}

const maxClaimedUser = 256

// Directory knows the open sessions.
type Directory struct {
	// Changed has the sessions that have opened or closed.
	Changed changed.List[*Session]

	term    *commit.Term
	access  *access.Control
	catalog *catalog.Catalog
	hub     *consume.Hub

	sessions      map[*caller.Caller]*Session
	byClientID    map[string]*Session
	byConnection  map[string]*Session
	producers     map[message.Destination]int
	last          uint64
	accessVersion uint64
}

// NewDirectory returns a term's Directory.
func NewDirectory(term *commit.Term, control *access.Control, queues *catalog.Catalog, hub *consume.Hub) *Directory {
	return &Directory{
		term: term, access: control, catalog: queues, hub: hub, accessVersion: control.Generation(),
		sessions: map[*caller.Caller]*Session{}, byClientID: map[string]*Session{}, byConnection: map[string]*Session{},
		producers: map[message.Destination]int{},
	}
}

// Login checks credentials. That takes long, so it takes the lock itself, and only to record a failure.
func (d *Directory) Login(ctx context.Context, credentials access.Credentials) (*access.User, error) {
	user, err := d.access.Login(ctx, credentials)
	switch {
	case err == nil:
		return user, nil
	case errors.Is(err, access.ErrDenied):
		by := caller.Sign(report.Client{Address: credentials.RemoteAddress, User: credentials.User})
		d.term.Do(func() { d.term.Audit(commit.Act{By: by, Action: "log in", Refused: true, Detail: err.Error()}) })
		return nil, refusal.Unauthenticated.Errorf("%v", err)
	default:
		return nil, refusal.LimitReached.Errorf("%v", err)
	}
}

// Connect logs a client in and opens its session. It takes the lock itself.
func (d *Directory) Connect(ctx context.Context, client Client) (s *Session, err error) {
	if size := max(len(client.ClientID), len(client.ConnectionID)); size > commit.MaxIdentifier {
		return nil, refusal.Invalid.Errorf("a client id of %d bytes is over the limit of %d", size, commit.MaxIdentifier)
	}
	user, err := d.Login(ctx, client.Credentials)
	if err != nil {
		return nil, err
	}
	d.term.Do(func() { s, err = d.admit(&client, user) })
	return s, err
}

func (d *Directory) admit(client *Client, user *access.User) (*Session, error) {
	if d.term.Ended() {
		return nil, refusal.ErrNotLeader
	}
	if err := d.catalog.CheckClientID(client.ClientID, user); err != nil {
		return nil, err
	}
	if err := d.makeWayFor(client, user); err != nil {
		return nil, err
	}
	s := d.Unlisted(client, user)
	d.sessions[s.Caller], s.listed = s, true
	s.announce()
	d.Changed.Note(s)
	if s.ClientID != "" {
		d.byClientID[s.ClientID] = s
		s.CoverAll() // so that it sees all that the id's last holder did
	}
	if s.ConnectionID != "" {
		d.byConnection[s.ConnectionID] = s
		d.catalog.ReclaimTemporaries(s.Caller)
	}
	return s, nil
}

func (d *Directory) makeWayFor(client *Client, user *access.User) error {
	stale, holder := d.byConnection[client.ConnectionID], d.byClientID[client.ClientID]
	if stale != nil && stale.UserName() != user.Name() {
		return refusal.ClientIDInUse.Errorf("connection id %.100q belongs to another user", client.ConnectionID)
	}
	if holder != nil && holder != stale && (!client.Evict || holder.UserName() != user.Name() || holder.Protocol != client.Protocol) {
		return refusal.ClientIDInUse.Errorf("client id %.100q is already connected from %s", client.ClientID, holder.RemoteAddress)
	}
	if stale != nil {
		d.catalog.OrphanTemporaries(stale.Caller)
	}
	for _, old := range []*Session{stale, holder} {
		if old != nil {
			old.abort(refusal.Evicted.Errorf("the same client connected again from %s", client.RemoteAddress))
		}
	}
	return nil
}

// Unlisted returns a session for an operator or for the node's own work. It acts under a client id without claiming it.
func (d *Directory) Unlisted(client *Client, user *access.User) *Session {
	d.last++
	s := &Session{directory: d, interrupt: client.Interrupt}
	s.Caller = caller.New(d.term, d.last, caller.Info{
		Protocol: client.Protocol, RemoteAddress: strings.Clone(client.RemoteAddress),
		ClientID: strings.Clone(client.ClientID), ConnectionID: strings.Clone(client.ConnectionID),
		ClaimedUser: strings.Clone(client.Credentials.User[:min(len(client.Credentials.User), maxClaimedUser)]),
	}, user, s.abort)
	s.Settings = d.hub.Settings
	s.Receiver, s.Transactions.Caller = d.hub.NewReceiver(s.Caller, client.MaxUnsettled), s.Caller
	s.Receiver.Streams = client.Streams
	return s
}

func (d *Directory) forget(s *Session) {
	delete(d.sessions, s.Caller)
	d.Changed.Note(s)
	if d.byClientID[s.ClientID] == s {
		delete(d.byClientID, s.ClientID)
	}
	if d.byConnection[s.ConnectionID] == s {
		delete(d.byConnection, s.ConnectionID)
	}
}

// All returns the open sessions, in no order.
func (d *Directory) All() []*Session { return slices.Collect(maps.Values(d.sessions)) }

// Of returns a caller's open session, or nil.
func (d *Directory) Of(c *caller.Caller) *Session { return d.sessions[c] }

// Access returns the users that the directory admits.
func (d *Directory) Access() *access.Control { return d.access }

// CheckAccess closes, after the users were reloaded, the sessions that use a right they no longer have.
func (d *Directory) CheckAccess() {
	version := d.access.Generation()
	if version == d.accessVersion || d.term.Ended() {
		return
	}
	d.accessVersion = version
	for _, s := range d.sessions {
		if !s.User.Valid() {
			s.abort(refusal.Unauthenticated.Errorf("user %.100q no longer exists", s.UserName()))
		} else if err := s.Receiver.RecheckRights(); err != nil {
			s.abort(err)
		}
	}
}

// End drops all clients, because this node no longer leads.
func (d *Directory) End() {
	for _, s := range d.sessions {
		s.abort(refusal.ErrNotLeader)
	}
}
