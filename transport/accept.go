package transport

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

// acceptPause is the wait after a failed accept, which mostly means that file descriptors have run out.
const acceptPause = 100 * time.Millisecond

// Clients past a connection limit are told so, but may not become a load of their own.
const (
	maxRefusing      = 128
	refusalHandshake = time.Second
	refusalTime      = 4 * time.Second
)

// term is the open ports and the clients of one spell of leadership.
type term struct {
	*Server
	ports   []*port // one for each connector
	broker  *broker.Broker
	memory  *memory.Budget
	running sync.WaitGroup

	socketsMu sync.Mutex
	sockets   map[net.Conn]struct{} // nil once the term is over
	// Each socket counts as one of these.
	connections, refusing int
}

// service is a protocol that has been started.
type service struct {
	*serve.Protocol
	handle serve.Handler
}

// port is a connector during one term.
type port struct {
	*connector
	services []service

	connections int // guarded by the term's socketsMu
}

// Serve opens the client ports and serves b's clients until b is done. It then closes the ports
// and drops the clients. The only error is a port that cannot be opened.
func (s *Server) Serve(b *broker.Broker) error {
	defer s.bridges.Start(b)()
	protocols := s.protocolsWithBridges()
	services := make([]service, len(protocols))
	for i := range protocols {
		services[i] = service{&protocols[i], protocols[i].Start(b)}
	}
	t := &term{Server: s, broker: b, memory: b.Memory(), sockets: map[net.Conn]struct{}{}}
	for _, c := range s.connectors {
		t.ports = append(t.ports, newPort(c, services))
	}
	defer t.end()
	if s.front != nil {
		if err := s.front.Open(); err != nil {
			return err
		}
	} else {
		for _, p := range t.ports {
			listener, err := s.listen(p.connector)
			if err != nil {
				return err
			}
			// The ports close before the connections, so that a client that comes straight back is refused.
			defer listener.Close()
			t.running.Go(func() { t.accept(p, listener) })
		}
	}
	s.setTerm(t)
	<-b.Done()
	return nil
}

func newPort(c *connector, services []service) *port {
	p := &port{connector: c}
	for _, s := range services {
		if c.speaks(s.Name) {
			p.services = append(p.services, s)
		}
	}
	return p
}

func (t *term) end() {
	t.setTerm(nil)
	t.socketsMu.Lock()
	sockets := t.sockets
	t.sockets = nil
	t.socketsMu.Unlock()
	for socket := range sockets {
		_ = socket.Close()
	}
	t.running.Wait()
}

func (t *term) accept(p *port, listener net.Listener) {
	for {
		socket, err := listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			t.logger.Warn("cannot accept a client", "error", err)
			time.Sleep(acceptPause)
		default:
			tcp, _ := socket.(*net.TCPConn) // A simulated network has none.
			t.admit(p, socket, tcp)
		}
	}
}

// admit starts serving a client. One past a limit is served only its protocol's refusal, or, while
// too many others are getting theirs, nothing. tcp is the connection beneath socket, which is the same
// unless the client is relayed. The channel is closed when the client has gone.
func (t *term) admit(p *port, socket net.Conn, tcp *net.TCPConn) <-chan struct{} {
	gone := make(chan struct{})
	t.socketsMu.Lock()
	defer t.socketsMu.Unlock()
	refusal, counts := t.checkRoom(p), []*int{&t.connections, &p.connections}
	if refusal != nil {
		t.logger.Warn("refused a client", "client", socket.RemoteAddr().String(), "error", refusal)
		counts = []*int{&t.refusing}
	}
	if t.sockets == nil || refusal != nil && t.refusing >= t.files.refusals() {
		_ = socket.Close()
		close(gone)
		return gone
	}
	t.sockets[socket] = struct{}{}
	for _, count := range counts {
		*count++
	}
	t.running.Go(func() {
		defer close(gone)
		defer t.dismiss(socket, counts)
		t.serve(p, socket, tcp, refusal)
	})
	return gone
}

func (t *term) checkRoom(p *port) error {
	var text string
	switch most := t.limits(); {
	case t.connections >= most.maxConnections && most.cappedByFiles:
		text = fmt.Sprintf("the node is at its limit of %d connections, which follows from its limit of %d open files", most.maxConnections, t.files)
	case t.connections >= most.maxConnections:
		text = fmt.Sprintf("the node is at its limit of %d connections", most.maxConnections)
	case t.memory.Exhausted():
		text = fmt.Sprintf("the node has no memory for another connection: max_memory is %s", memory.Size(t.memory.Limit()))
	case p.maxConnections > 0 && p.connections >= p.maxConnections:
		text = fmt.Sprintf("the listener is at its limit of %d connections (maximumConnections)", p.maxConnections)
	default:
		return nil
	}
	return &broker.Error{Code: broker.LimitReached, Text: text}
}

func (t *term) dismiss(socket net.Conn, counts []*int) {
	t.socketsMu.Lock()
	delete(t.sockets, socket)
	for _, count := range counts {
		*count--
	}
	t.socketsMu.Unlock()
	_ = socket.Close()
}

func (t *term) serve(p *port, socket net.Conn, tcp *net.TCPConn, refusal error) {
	conn := &serve.Conn{
		Conn:    socket,
		Socket:  tcp,
		Options: t.optionsFor(p.connector),
		Memory:  t.memory,
		Logger:  t.logger.With("client", socket.RemoteAddr().String()),
		Refusal: refusal,
	}
	if refusal != nil {
		conn.Logger, conn.Options.HandshakeTimeout = slog.New(slog.DiscardHandler), min(conn.Options.HandshakeTimeout, refusalHandshake)
		defer time.AfterFunc(refusalTime, func() { _ = socket.Close() }).Stop()
	}
	defer conn.Linger()
	s, err := t.negotiate(p, conn)
	switch {
	case err == nil:
		s.handle(conn)
	case errors.Is(err, errSilent), errors.Is(err, io.EOF), errors.Is(err, net.ErrClosed):
		// Health checks and port scans connect and say nothing.
	default:
		conn.Logger.Warn("refused a client", "error", err)
	}
}
