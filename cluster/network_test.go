package cluster

import (
	"context"
	"net"
	"sync"
	"syscall"

	"github.com/ferrymq/ferry/cluster/internal/link"
)

// network gives each node a name that outlasts its port, as DNS does, and can freeze any link.
type network struct {
	mu      sync.Mutex
	changed sync.Cond
	ports   map[string]string // by address
	frozen  map[[2]string]bool
	// allowance is how many more bytes may reach an address, before its links freeze.
	allowance map[string]int
	received  map[string]int
	over      bool
}

func newNetwork() *network {
	n := &network{ports: map[string]string{}, frozen: map[[2]string]bool{}, allowance: map[string]int{}, received: map[string]int{}}
	n.changed.L = &n.mu
	return n
}

func (n *network) change(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	n.changed.Broadcast()
}

func (n *network) cut(a, b *testNode) {
	n.change(func() {
		n.frozen[[2]string{a.address, b.address}], n.frozen[[2]string{b.address, a.address}] = true, true
	})
}

func (n *network) heal() {
	n.change(func() {
		clear(n.frozen)
		clear(n.allowance)
	})
}

func (n *network) allow(node *testNode, bytes int) {
	n.change(func() { n.allowance[node.address] = bytes })
}

func (n *network) exhausted(node *testNode) (exhausted bool) {
	n.change(func() { exhausted = n.allowance[node.address] < 0 })
	return exhausted
}

func (n *network) bytesTo(node *testNode) (bytes int) {
	n.change(func() { bytes = n.received[node.address] })
	return bytes
}

func (n *network) dialer(from string) link.DialFunc {
	return func(ctx context.Context, to string) (net.Conn, error) {
		var port string
		var frozen bool
		n.change(func() { port, frozen = n.ports[to], n.frozen[[2]string{from, to}] })
		if frozen {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		if port == "" {
			return nil, syscall.ECONNREFUSED
		}
		far, err := link.DialTCP(ctx, port)
		if err != nil {
			return nil, err
		}
		near, relayed := net.Pipe()
		go n.relay(far, relayed, from, to)
		go n.relay(relayed, far, to, from)
		return near, nil
	}
}

func (n *network) relay(out, in net.Conn, from, to string) {
	defer func() { _, _ = in.Close(), out.Close() }()
	for buffer := make([]byte, 32<<10); ; {
		size, err := in.Read(buffer)
		n.pass(from, to, size)
		if err != nil {
			return
		}
		if _, err := out.Write(buffer[:size]); err != nil {
			return
		}
	}
}

func (n *network) pass(from, to string, size int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for !n.over && (n.frozen[[2]string{from, to}] || n.allowance[to] < 0) {
		n.changed.Wait()
	}
	n.received[to] += size
	if left, limited := n.allowance[to]; limited {
		n.allowance[to] = left - size
	}
}
