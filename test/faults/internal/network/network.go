// Package network puts a proxy on each link between the nodes of a test, to cut it or slow it down.
package network

import (
	"context"
	"net"
	"slices"
	"sync"
	"time"
)

const (
	chunkSize = 32 << 10
	underWay  = 64 // chunks, in each direction of a connection
)

// Rule impairs what one node sends to another, whichever of them dialled.
type Rule struct {
	From, To string
	// Cut holds all bytes back, and the end of a connection too. As with TCP, they arrive once the rule is lifted.
	Cut bool
	// Reject instead resets the connections that From dials. Those that To dials still work.
	Reject bool
	Delay  time.Duration
}

// Network is a set of proxies on loopback.
type Network struct {
	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	mu      sync.Mutex
	rules   []*Rule
	changed chan struct{}
}

// New returns a network without links.
func New() *Network {
	n := &Network{changed: make(chan struct{})}
	n.ctx, n.cancel = context.WithCancel(context.Background())
	return n
}

// Close ends all connections, and waits for that.
func (n *Network) Close() {
	n.cancel()
	n.workers.Wait()
}

// Link returns the address that the node from must dial to reach the node to, which listens at target.
func (n *Network) Link(from, to, target string) (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	context.AfterFunc(n.ctx, func() { _ = listener.Close() })
	n.workers.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			n.workers.Go(func() { n.relay(conn, from, to, target) })
		}
	})
	return listener.Addr().String(), nil
}

// Impose applies rules until lift is called.
func (n *Network) Impose(rules ...Rule) (lift func()) {
	var own []*Rule
	for _, rule := range rules {
		own = append(own, &rule)
	}
	n.change(func() { n.rules = append(n.rules, own...) })
	return func() {
		n.change(func() { n.rules = slices.DeleteFunc(n.rules, func(r *Rule) bool { return slices.Contains(own, r) }) })
	}
}

func (n *Network) change(edit func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	edit()
	close(n.changed)
	n.changed = make(chan struct{})
}

// state returns the sum of the rules for one direction.
func (n *Network) state(from, to string) (sum Rule, changed <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, r := range n.rules {
		if r.From == from && r.To == to {
			sum.Cut, sum.Reject, sum.Delay = sum.Cut || r.Cut, sum.Reject || r.Reject, sum.Delay+r.Delay
		}
	}
	return sum, n.changed
}

// await reports whether the rules for one direction met the condition before ctx ended.
func (n *Network) await(ctx context.Context, from, to string, condition func(Rule) bool) bool {
	for {
		rule, changed := n.state(from, to)
		if condition(rule) {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}

func open(r Rule) bool { return !r.Cut }

func (n *Network) relay(caller net.Conn, from, to, target string) {
	ctx, cancel := context.WithCancel(n.ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = caller.Close() })
	if rule, _ := n.state(from, to); rule.Reject {
		return
	}
	callee, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		n.await(ctx, to, from, open) // A refusal does not cross a cut either.
		return
	}
	context.AfterFunc(ctx, func() { _ = callee.Close() })
	n.workers.Go(func() {
		n.await(ctx, from, to, func(r Rule) bool { return r.Reject })
		cancel()
	})
	var directions sync.WaitGroup
	directions.Go(func() { n.carry(ctx, caller, callee, from, to) })
	n.carry(ctx, callee, caller, to, from)
	directions.Wait()
}

type chunk struct {
	data []byte
	due  time.Time
}

// carry copies one direction of a connection. It closes the far end after the last byte.
func (n *Network) carry(ctx context.Context, source, sink net.Conn, from, to string) {
	chunks := make(chan chunk, underWay)
	n.workers.Go(func() {
		defer close(chunks)
		for buffer := make([]byte, chunkSize); ; {
			size, err := source.Read(buffer)
			if err != nil {
				return
			}
			rule, _ := n.state(from, to)
			chunks <- chunk{slices.Clone(buffer[:size]), time.Now().Add(rule.Delay)}
		}
	})
	for c := range chunks {
		time.Sleep(time.Until(c.due))
		if n.await(ctx, from, to, open) {
			_, _ = sink.Write(c.data) // If the far end has gone, the other direction reports that.
		}
	}
	n.await(ctx, from, to, open)
	_ = sink.Close()
}
