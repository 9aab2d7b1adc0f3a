package broker

import (
	"context"
	"sync"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/operate"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/request"
	"github.com/ferrymq/ferry/broker/internal/session"
)

// Client describes a new connection.
type Client session.Client

// Session is one client connection. Its methods are safe for concurrent use, also from a Sink, and keep
// none of the memory they are given. Those that change replicated state return once their record is in
// the open batch; Confirm, Then and Sync wait for the commit.
type Session struct {
	parts *operate.Parts
	inner *session.Session

	broker *Broker
	asking sync.Mutex
	desk   *request.Desk // nil until its first request
}

// Authenticate checks credentials, for protocols that must answer before they can Connect.
func (b *Broker) Authenticate(ctx context.Context, credentials access.Credentials) error {
	_, err := b.parts.Sessions.Login(ctx, credentials)
	return public(err)
}

// Connect opens a session.
func (b *Broker) Connect(ctx context.Context, client Client) (*Session, error) {
	if err := checkNotBridge(&client); err != nil {
		return nil, err
	}
	if b.Held() {
		return nil, public(refusal.LimitReached.Errorf("the cluster was restored held, and takes no clients until an operator releases it"))
	}
	inner, err := b.parts.Sessions.Connect(ctx, session.Client(client))
	if err != nil {
		return nil, public(err)
	}
	return &Session{parts: &b.parts, inner: inner, broker: b}, nil
}

// Internal returns a session with all rights for the node's own work. It acts under a client id without
// claiming it, is not listed, and needs a pump only if it is given output.
func (b *Broker) Internal(clientID string) *Session { return b.unlisted(clientID, nil) }

func (b *Broker) unlisted(clientID string, user *access.User) *Session {
	s := &Session{parts: &b.parts, broker: b}
	b.parts.Term.Do(func() { s.inner = b.parts.Sessions.Unlisted(&session.Client{ClientID: clientID}, user) })
	return s
}

// ID returns a name for the session that no other has had.
func (s *Session) ID() string { return s.inner.ID }

// User returns the name of the user, which is empty where there are none.
func (s *Session) User() string { return s.inner.UserName() }

// Sync waits until the session's earlier records are committed.
func (s *Session) Sync(ctx context.Context) error { return public(s.inner.Sync(ctx)) }

// Close ends the session: its consumers close, its open transactions roll back and its temporary
// destinations go. Pump still writes the earlier replies and then last, if any, once all that is committed.
func (s *Session) Close(last []byte) { s.parts.Term.Do(func() { s.inner.Leave(last) }) }

// do runs work under the lock, unless the session can do no more.
func (s *Session) do(work func() error) error { return s.refused(s.inner.Do(work)) }

// paced is do for work that may wait, or outrun the log. See session.Session.DoPaced.
func (s *Session) paced(work func(commit.Waiter) error) error {
	return s.refused(s.inner.DoPaced(work))
}

// ifOpen is do for a method with no result: its caller learns from Pump that the session is over.
func (s *Session) ifOpen(work func()) {
	_ = s.inner.Do(func() error { work(); return nil })
}

// pacedIfOpen is paced in the same way.
func (s *Session) pacedIfOpen(work func()) {
	_ = s.inner.DoPaced(func(commit.Waiter) error { work(); return nil })
}
