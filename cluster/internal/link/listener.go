package link

import (
	"net"
	"sync"
	"time"
)

// Listener returns the connections of one kind through Accept, in place of a handler.
func (e *Endpoint) Listener(kind Kind) net.Listener {
	l := &listener{address: e.Addr(), conns: make(chan *Conn), closed: make(chan struct{})}
	e.Handle(kind, l.offer)
	return l
}

type listener struct {
	address net.Addr
	conns   chan *Conn
	closing sync.Once
	closed  chan struct{}
}

func (l *listener) offer(conn *Conn) {
	select {
	case l.conns <- conn:
		<-conn.Closed()
	case <-conn.Closed():
	case <-l.closed:
	case <-time.After(handshakeTimeout):
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return nil
}

func (l *listener) Addr() net.Addr { return l.address }
