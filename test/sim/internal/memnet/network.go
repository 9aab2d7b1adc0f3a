// Package memnet is a TCP network in memory, whose links can be cut and slowed. Its delays are those of package time.
//
// Its buffers have no limit, so a write never waits.
package memnet

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"time"
)

const backlog = 1024 // connections that wait to be accepted

// Rule impairs what one machine sends to another, whichever of them dialled. The zero address stands for all.
type Rule struct {
	From, To netip.Addr
	// Cut holds all bytes back, and the end of a connection too. As with TCP, they arrive once the rule is lifted.
	Cut bool
	// Reject instead resets the connections that From dials. Those that To dials still work.
	Reject bool
	Delay  time.Duration
}

func (r *Rule) covers(from, to netip.Addr) bool {
	return (!r.From.IsValid() || r.From == from) && (!r.To.IsValid() || r.To == to)
}

// Network joins machines.
type Network struct {
	latency time.Duration

	mu        sync.Mutex // guards the sockets too
	rules     []*Rule
	changed   chan struct{} // is closed when the rules change
	listeners map[netip.AddrPort]*listener
	conns     map[*conn]struct{}
	lastPort  uint16
}

// New returns a network on which bytes take that long to arrive, or up to twice as long.
func New(latency time.Duration) *Network {
	return &Network{latency: latency, changed: make(chan struct{}), listeners: map[netip.AddrPort]*listener{}, conns: map[*conn]struct{}{}}
}

// Impose applies the rules until lift is called.
func (n *Network) Impose(rules ...Rule) (lift func()) {
	var imposed []*Rule
	for _, rule := range rules {
		imposed = append(imposed, &rule)
	}
	n.change(func() { n.rules = append(n.rules, imposed...) })
	return func() {
		n.change(func() {
			n.rules = slices.DeleteFunc(n.rules, func(r *Rule) bool { return slices.Contains(imposed, r) })
		})
	}
}

func (n *Network) change(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	close(n.changed)
	n.changed = make(chan struct{})
	for c := range n.conns {
		if c.dialled && n.link(c.local.Addr(), c.remote.Addr()).Reject {
			c.reset, c.peer.reset = true, true
			c.peer.alert()
		}
		c.alert()
	}
}

// link adds up the rules for one direction.
func (n *Network) link(from, to netip.Addr) Rule {
	sum := Rule{Delay: n.latency}
	for _, r := range n.rules {
		if r.covers(from, to) {
			sum.Cut, sum.Reject, sum.Delay = sum.Cut || r.Cut, sum.Reject || r.Reject, sum.Delay+r.Delay
		}
	}
	return sum
}

// Sockets is the listeners and connections of one process. It is a host.Network.
type Sockets struct {
	network *Network
	machine netip.Addr
	closed  bool
}

// Attach gives a new process on a machine its access to the network.
func (n *Network) Attach(machine netip.Addr) *Sockets { return &Sockets{network: n, machine: machine} }

// Close does what the end of the process would: all its sockets close, and it gets no new ones.
func (s *Sockets) Close() {
	n := s.network
	n.mu.Lock()
	defer n.mu.Unlock()
	s.closed = true
	for _, l := range n.listeners {
		if l.owner == s {
			l.shut()
		}
	}
	for c := range n.conns {
		if c.owner == s {
			c.shut()
		}
	}
}

// Dial takes a round trip, and waits while the link is cut.
func (s *Sockets) Dial(ctx context.Context, address string) (net.Conn, error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	for n := s.network; ; {
		n.mu.Lock()
		out, back, changed := n.link(s.machine, to.Addr()), n.link(to.Addr(), s.machine), n.changed
		var answer <-chan time.Time
		if !out.Cut && !back.Cut && !s.closed {
			answer = time.After(out.Delay + back.Delay)
		}
		n.mu.Unlock()
		select {
		case <-answer:
			return s.connect(to)
		case <-changed:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *Sockets) connect(to netip.AddrPort) (net.Conn, error) {
	n := s.network
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.listeners[to]
	if l == nil || len(l.waiting) == backlog || s.closed || n.link(s.machine, to.Addr()).Reject {
		return nil, syscall.ECONNREFUSED
	}
	n.lastPort++
	from := netip.AddrPortFrom(s.machine, n.lastPort)
	near, far := s.newConn(from, to), l.owner.newConn(to, from)
	near.dialled, near.peer, far.peer = true, far, near
	l.waiting <- far
	return near, nil
}

// Listen binds IP:PORT.
func (s *Sockets) Listen(address string) (net.Listener, error) {
	at, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	n := s.network
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case s.closed:
		return nil, net.ErrClosed
	case n.listeners[at] != nil:
		return nil, syscall.EADDRINUSE
	}
	n.listeners[at] = &listener{owner: s, address: at, waiting: make(chan *conn, backlog)}
	return n.listeners[at], nil
}

type listener struct {
	owner   *Sockets
	address netip.AddrPort
	waiting chan *conn
}

func (l *listener) Accept() (net.Conn, error) {
	if c, open := <-l.waiting; open {
		return c, nil
	}
	return nil, net.ErrClosed
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.address) }

func (l *listener) Close() error {
	n := l.owner.network
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listeners[l.address] == l {
		l.shut()
	}
	return nil
}

func (l *listener) shut() {
	delete(l.owner.network.listeners, l.address)
	close(l.waiting)
	for c := range l.waiting {
		c.shut()
	}
}
