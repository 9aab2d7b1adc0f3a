// Package link carries all traffic between nodes over one port. Every connection is
// authenticated, and names its purpose, its cluster and the node that it is meant for.
package link

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	handshakeTimeout = 5 * time.Second
	maxHandshakes    = 256 // in progress at once, so that strangers cannot use up the node's files
	acceptRetry      = 50 * time.Millisecond
)

// Kind is the purpose of a connection.
type Kind string

// The kinds of connection.
const (
	Profile      Kind = "profile"
	Join         Kind = "join"
	GossipPacket Kind = "gossip-packet"
	GossipStream Kind = "gossip-stream"
	Raft         Kind = "raft"
	Ballot       Kind = "ballot"
	Snapshot     Kind = "snapshot"
	Blobs        Kind = "blobs"
	Admin        Kind = "admin"
	Petition     Kind = "petition"
	Takeover     Kind = "takeover"
)

// Peer names a node and where to find it. A DNS name is resolved anew for every connection.
type Peer struct {
	ID      string `json:"id"`
	Address string `json:"address"`
}

// String returns ID@ADDRESS.
func (p Peer) String() string { return p.ID + "@" + p.Address }

// ParsePeer undoes Peer.String.
func ParsePeer(text string) Peer {
	id, address, _ := strings.Cut(text, "@")
	return Peer{id, address}
}

// Endpoint is one node's end of the link.
type Endpoint struct {
	listener net.Listener
	network  Network
	tls      *tls.Config // nil without a secret
	keys     atomic.Pointer[keys]
	running  sync.WaitGroup

	mu       sync.Mutex
	self     identity
	witness  Witness
	handlers map[Kind]*handler
	conns    map[*Conn]struct{}
	greeting []*Conn // accepted and still in their handshake, the oldest first
	closed   bool
}

type identity struct {
	ID         string `json:"id"`
	Cluster    string `json:"cluster"`
	Generation int64  `json:"generation,omitempty"`
}

// Listen binds address. Connections wait until Start.
func Listen(address, secret string, network Network) (*Endpoint, error) {
	e := &Endpoint{
		network:  network,
		handlers: map[Kind]*handler{},
		conns:    map[*Conn]struct{}{},
	}
	var err error
	if secret != "" {
		if err = e.secure(secret); err != nil {
			return nil, err
		}
	}
	if e.listener, err = network.Listen(address); err != nil {
		return nil, err
	}
	return e, nil
}

// Addr returns the bound address.
func (e *Endpoint) Addr() net.Addr { return e.listener.Addr() }

// Identify sets what the node says of itself. The cluster is empty until it has one.
func (e *Endpoint) Identify(id, cluster string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.self.ID, e.self.Cluster = id, cluster
}

// Handle serves connections of one kind. Each is closed when its handler returns.
func (e *Endpoint) Handle(kind Kind, serve func(*Conn)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.handlers[kind] = &handler{serve: serve}
}

// Start begins to accept connections.
func (e *Endpoint) Start() { e.running.Go(e.accept) }

func (e *Endpoint) accept() {
	for {
		raw, err := e.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptRetry)
			continue
		}
		conn := e.track(raw, "")
		if oldest := e.enqueue(conn); oldest != nil {
			oldest.Drop()
		}
		e.running.Go(func() { e.serve(conn) })
	}
}

// enqueue returns the handshake that must make way, if any. Refusing the newest
// instead would let silent strangers keep the members out, and hold up an election.
func (e *Endpoint) enqueue(conn *Conn) (oldest *Conn) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.greeting = append(e.greeting, conn); len(e.greeting) > maxHandshakes {
		oldest, e.greeting = e.greeting[0], e.greeting[1:]
	}
	return oldest
}

func (e *Endpoint) serve(conn *Conn) {
	defer conn.Drop()
	handler, err := e.welcome(conn)
	e.mu.Lock()
	e.greeting = slices.DeleteFunc(e.greeting, func(c *Conn) bool { return c == conn })
	e.mu.Unlock()
	if err == nil {
		handler.run(conn)
	}
}

// Dial connects to peer. Only a Profile connection may leave the peer's id empty.
func (e *Endpoint) Dial(ctx context.Context, peer Peer, kind Kind) (*Conn, error) {
	return e.DialWithin(ctx, handshakeTimeout, peer, kind)
}

// DialWithin is Dial with a time limit of the caller's choice.
func (e *Endpoint) DialWithin(ctx context.Context, limit time.Duration, peer Peer, kind Kind) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	raw, err := e.network.Dial(ctx, peer.Address)
	if err != nil {
		return nil, err
	}
	conn := e.track(raw, kind)
	stop := context.AfterFunc(ctx, conn.Drop)
	err = e.greet(conn, peer.ID, kind)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		conn.Drop()
		return nil, fmt.Errorf("%s: %w", peer.Address, err)
	}
	return conn, nil
}

func (e *Endpoint) track(raw net.Conn, kind Kind) *Conn {
	conn := newConn(raw, e)
	conn.kind = kind
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		_ = raw.Close()
	} else {
		e.conns[conn] = struct{}{}
	}
	return conn
}

func (e *Endpoint) forget(conn *Conn) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.conns, conn)
}

// Sever closes the open connections of one kind, both inbound and outbound.
func (e *Endpoint) Sever(kind Kind) {
	e.sever(func(c *Conn) bool { return c.kind == kind })
}

// SeverFrom is Sever for the connections with one node.
func (e *Endpoint) SeverFrom(id string, kind Kind) {
	e.sever(func(c *Conn) bool { return c.kind == kind && c.peer == id })
}

func (e *Endpoint) sever(matches func(*Conn) bool) {
	var doomed []*Conn
	e.mu.Lock()
	for conn := range e.conns {
		if matches(conn) {
			doomed = append(doomed, conn)
		}
	}
	e.mu.Unlock()
	for _, conn := range doomed {
		conn.Drop()
	}
}

// Close cuts the node off: once it returns, nothing more leaves. It does not wait for handlers.
func (e *Endpoint) Close() {
	e.mu.Lock()
	e.closed = true
	e.mu.Unlock()
	_ = e.listener.Close()
	e.sever(func(*Conn) bool { return true })
}

// Wait waits, after Close, until all handlers have returned.
func (e *Endpoint) Wait() { e.running.Wait() }
