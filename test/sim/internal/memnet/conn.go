package memnet

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"
)

// conn is one end of a connection. Only one goroutine at a time may read it.
type conn struct {
	owner         *Sockets
	mu            *sync.Mutex // the network's
	local, remote netip.AddrPort
	dialled       bool
	peer          *conn
	news          chan struct{} // wakes the reader
	timer         *time.Timer   // the reader's

	input                       []packet
	closed, reset               bool
	readDeadline, writeDeadline time.Time
}

// packet is bytes on their way. One without any is the end of the connection.
type packet struct {
	data    []byte
	arrives time.Time
}

func (s *Sockets) newConn(local, remote netip.AddrPort) *conn {
	c := &conn{owner: s, mu: &s.network.mu, local: local, remote: remote, news: make(chan struct{}, 1), timer: time.NewTimer(0)}
	c.timer.Stop()
	s.network.conns[c] = struct{}{}
	return c
}

func (c *conn) alert() {
	select {
	case c.news <- struct{}{}:
	default:
	}
}

func passed(moment time.Time) bool { return !moment.IsZero() && !time.Now().Before(moment) }

func (c *conn) failure(deadline time.Time) error {
	switch {
	case c.closed:
		return net.ErrClosed
	case c.reset:
		return syscall.ECONNRESET
	case passed(deadline):
		return os.ErrDeadlineExceeded
	}
	return nil
}

// hears reports whether any input is on its way, and the link lets it through.
func (c *conn) hears() bool {
	return len(c.input) > 0 && !c.owner.network.link(c.remote.Addr(), c.local.Addr()).Cut
}

func (c *conn) Read(b []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for {
		if err := c.failure(c.readDeadline); err != nil || len(b) == 0 {
			return 0, err
		}
		until := c.readDeadline
		if c.hears() {
			next := c.input[0].arrives
			if passed(next) {
				return c.take(b)
			}
			if until.IsZero() || next.Before(until) {
				until = next
			}
		}
		c.await(until)
	}
}

func (c *conn) take(b []byte) (n int, err error) {
	if c.input[0].data == nil {
		return 0, io.EOF
	}
	for n < len(b) && len(c.input) > 0 && c.input[0].data != nil && passed(c.input[0].arrives) {
		p := &c.input[0]
		copied := copy(b[n:], p.data)
		if n, p.data = n+copied, p.data[copied:]; len(p.data) == 0 {
			c.input = c.input[1:]
		}
	}
	return n, nil
}

// await gives up the lock until there is news, or until a moment unless that is zero.
func (c *conn) await(until time.Time) {
	c.mu.Unlock()
	defer c.mu.Lock()
	if !until.IsZero() {
		c.timer.Reset(time.Until(until))
		defer c.timer.Stop()
	}
	select {
	case <-c.news:
	case <-c.timer.C:
	}
}

func (c *conn) Write(b []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.failure(c.writeDeadline); err != nil || len(b) == 0 {
		return 0, err
	}
	if c.peer.closed && c.hears() && passed(c.input[len(c.input)-1].arrives) {
		return 0, syscall.EPIPE
	}
	c.send(bytes.Clone(b))
	return len(b), nil
}

func (c *conn) send(data []byte) {
	if to := c.peer; !to.closed {
		n := c.owner.network
		delay := n.link(c.local.Addr(), c.remote.Addr()).Delay + rand.N(n.latency)
		if to.input = append(to.input, packet{data, time.Now().Add(delay)}); len(to.input) == 1 {
			to.alert()
		}
	}
}

func (c *conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return net.ErrClosed
	}
	c.shut()
	return nil
}

func (c *conn) shut() {
	if !c.closed {
		c.closed, c.input = true, nil
		delete(c.owner.network.conns, c)
		c.send(nil)
		c.alert()
	}
}

func (c *conn) SetDeadline(t time.Time) error {
	_ = c.SetWriteDeadline(t)
	return c.SetReadDeadline(t)
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readDeadline = t
	c.alert()
	return nil
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writeDeadline = t
	return nil
}

func (c *conn) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(c.local) }
func (c *conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.remote) }
