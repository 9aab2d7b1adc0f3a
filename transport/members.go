package transport

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/transport/internal/relay"
	"github.com/ferrymq/ferry/transport/internal/warm"
)

// Join makes the Server work with those of the node's fellow members, until ctx ends. They share TLS
// ticket keys and checked passwords, the leader takes relayed clients, and with Config.Relay this one
// relays its own. Call it before Serve.
func (s *Server) Join(ctx context.Context, node *cluster.Node, users *access.Control) {
	keeper := warm.Keeper{Node: node, Users: users, Logger: s.logger}
	if s.certificates != nil {
		keeper.Tickets = &s.certificates.tickets
	}
	keeper.Start(ctx)
	(&relay.Back{Node: node, Open: s.openForRelay}).Start()
	if !s.relays {
		return
	}
	ports := relay.Ports{
		Listen:     s.listenToRelay,
		ServeHere:  s.serveHere,
		MaxRelayed: min(s.maxConnections+maxRefusing, s.files.clients()/2), // Each takes two descriptors.
	}
	for index, c := range s.connectors {
		ports.Listeners = append(ports.Listeners, relay.Listener{Index: index, Kind: c.kind()})
	}
	s.front = relay.StartFront(ctx, node, ports, s.logger)
}

func (s *Server) listenToRelay(index int) (*net.TCPListener, error) {
	listener, err := s.listen(s.connectors[index])
	if err != nil {
		return nil, err
	}
	return listener.(*net.TCPListener), nil
}

// kind is what must be equal for one node's listener to stand in for another's, or a client could avoid a rule by its choice of node.
func (c *connector) kind() string {
	return fmt.Sprint(c.protocols, c.tls, c.webSocket, int(c.clientAuth), c.ignoresProxies)
}

func (s *Server) serveHere(index int, client *net.TCPConn, wait time.Duration) bool {
	t := s.awaitTerm(wait)
	if t != nil {
		t.admit(t.ports[index], client, client)
	}
	return t != nil
}

func (s *Server) openForRelay(asked relay.Listener) (func(cluster.Stream, net.Addr), error) {
	index := asked.Index
	if index < 0 || index >= len(s.connectors) || s.connectors[index].kind() != asked.Kind {
		if index = slices.IndexFunc(s.connectors, func(c *connector) bool { return c.kind() == asked.Kind }); index < 0 {
			return nil, errors.New("the leader has no listener of this kind; give all nodes the same listeners")
		}
	}
	t := s.awaitTerm(relay.Hold)
	if t == nil {
		return nil, errors.New("the leader does not serve clients now")
	}
	return func(stream cluster.Stream, client net.Addr) {
		<-t.admit(t.ports[index], addressed{stream.Conn, client}, stream.Socket)
	}, nil
}

// setTerm says which term takes the clients that do not come through its own ports.
func (s *Server) setTerm(t *term) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.term = t
	close(s.termChanged)
	s.termChanged = make(chan struct{})
}

func (s *Server) awaitTerm(wait time.Duration) *term {
	for deadline := time.Now().Add(wait); ; {
		s.mu.Lock()
		t, changed := s.term, s.termChanged
		s.mu.Unlock()
		if t != nil || !time.Now().Before(deadline) {
			return t
		}
		select {
		case <-changed:
		case <-time.After(time.Until(deadline)):
		}
	}
}
