// Package admin serves the operator's port: health checks, metrics, the API and the web console.
// Every node answers, and passes on to the leader what only the leader knows.
package admin

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/transport/admin/internal/rest"
	"github.com/ferrymq/ferry/transport/bridge"
)

const (
	maxConnections = 1024
	maxHeaderSize  = 256 << 10 // room for a long selector or name in the query
	maxRequestSize = 8 << 20
	headerTimeout  = 10 * time.Second
	stallTimeout   = time.Minute // for a request's body, each write of an answer, and an idle connection
	closeTimeout   = time.Second
)

// Config is a Server's settings. Only Node is required.
type Config struct {
	Node    *cluster.Node
	Access  *access.Control
	Logger  *slog.Logger
	Version string
	// AllowedHosts are the names by which this port is reached, besides IP addresses, localhost,
	// the machine's own name and the members' admin addresses. "*" allows any.
	AllowedHosts []string
	// SQL reports on the SQL store, if there is one. It returns nil unless this node leads.
	SQL func() *report.SQL
	// Bridges are the node's bridges to other brokers, if it has any.
	Bridges *bridge.Network
	// CertificateEnd says when the node's TLS certificate expires, or returns the zero time if it has none.
	CertificateEnd func() time.Time
	// Memory is the node's budget, if it has one, and CacheSize the part of it for recent log entries.
	Memory    *memory.Budget
	CacheSize int64
	// Kill ends the process at once. Only the nodes of a development cluster have it.
	Kill func()
}

// Server is one node's admin port.
type Server struct {
	config      Config
	node        *cluster.Node
	log         *slog.Logger
	hosts       map[string]bool
	public      *http.Server
	link        *http.Server // for what other members pass on
	peers       peers
	watch       watch
	charts      charts
	rest        rest.Service
	overflow    chan struct{} // is held by the one request whose body has no room in the budget
	started     time.Time
	connections atomic.Int32
	passedActs  atomic.Int32
	broker      atomic.Pointer[broker.Broker]
}

// New returns a Server that already answers the other members. Serve opens it to operators.
func New(config Config) *Server {
	s := &Server{
		config:   config,
		node:     config.Node,
		log:      cmp.Or(config.Logger, slog.Default()),
		hosts:    knownHosts(config.AllowedHosts),
		peers:    newPeers(config.Node),
		started:  time.Now(),
		overflow: make(chan struct{}, 1),
	}
	routes := s.routes()
	s.public = s.newHTTPServer(s.guard(routes))
	s.public.ConnState = s.limitConnections
	s.link = s.newHTTPServer(s.linkRoutes(routes))
	s.link.BaseContext = func(net.Listener) context.Context {
		return context.WithValue(context.Background(), fromMemberKey{}, true)
	}
	go func() { _ = s.link.Serve(s.node.AdminListener()) }() // It ends with the node or with Close.
	s.watchBackups()
	s.watchStandbys()
	s.watchMemory()
	s.watchHistory()
	s.showBridges()
	s.startWatching()
	return s
}

func (s *Server) newHTTPServer(handler http.Handler) *http.Server {
	return &http.Server{
		Handler:           limitBodies(handler),
		MaxHeaderBytes:    maxHeaderSize,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       stallTimeout,
		WriteTimeout:      stallTimeout,
		IdleTimeout:       stallTimeout,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
}

func (s *Server) limitConnections(conn net.Conn, state http.ConnState) {
	switch {
	case state == http.StateClosed:
		s.connections.Add(-1)
	case state == http.StateNew && s.connections.Add(1) > maxConnections:
		_ = conn.Close()
	}
}

// Serve answers on a listener, which may be a TLS one. It returns nil after Close.
func (s *Server) Serve(listener net.Listener) error {
	if err := s.public.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// Close gives the requests under way a moment to finish, and then closes all connections.
func (s *Server) Close() error {
	s.watch.end()
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	for _, server := range []*http.Server{s.public, s.link} {
		if server.Shutdown(ctx) != nil {
			_ = server.Close() // Its listeners are closed already.
		}
	}
	s.rest.Close()
	s.peers.polls.CloseIdleConnections()
	return nil
}

// SetBroker gives the Server the broker of the present term, or nil between terms.
func (s *Server) SetBroker(b *broker.Broker) { s.broker.Store(b) }

func (s *Server) sqlStatus() *report.SQL {
	if s.config.SQL == nil {
		return nil
	}
	return s.config.SQL()
}

// leading returns the broker if this node leads and takes clients, and else nil.
func (s *Server) leading() *broker.Broker {
	b := s.broker.Load()
	if b == nil {
		return nil
	}
	select {
	case <-b.Done():
		return nil
	default:
		return b
	}
}
