package relay

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/cluster"
)

const (
	leaderPoll = 25 * time.Millisecond
	retryPause = 100 * time.Millisecond
	// maxDials keeps all followers together under the link's limit on handshakes, past which it drops the oldest, even Raft's.
	maxDials = 16
)

// Ports is a node's client ports, as a Front uses them.
type Ports struct {
	Listeners []Listener
	Listen    func(index int) (*net.TCPListener, error)
	// ServeHere takes a client over if this node serves, or comes to within the wait.
	ServeHere func(index int, client *net.TCPConn, wait time.Duration) bool
	// MaxRelayed bounds the clients that are passed on or wait for it.
	MaxRelayed int
}

// Front keeps a node's client ports open for as long as the cluster has a leader, whichever node that is.
type Front struct {
	node    *cluster.Node
	ports   Ports
	logger  *slog.Logger
	dials   chan struct{}
	relayed atomic.Int64
	route   atomic.Pointer[route]

	mu      sync.Mutex
	open    []*net.TCPListener
	stopped bool
}

// route is one spell of a leader, or of none.
type route struct {
	leader string
	isSelf bool
	over   context.Context //nolint:containedctx // It is the route's lifetime.
	end    context.CancelFunc
}

// StartFront relays until ctx ends.
func StartFront(ctx context.Context, node *cluster.Node, ports Ports, logger *slog.Logger) *Front {
	f := &Front{node: node, ports: ports, logger: logger, dials: make(chan struct{}, maxDials)}
	f.reroute(ctx, "", false)
	go f.follow(ctx)
	return f
}

func (f *Front) reroute(ctx context.Context, leader string, isSelf bool) {
	next := &route{leader: leader, isSelf: isSelf}
	next.over, next.end = context.WithCancel(ctx)
	if last := f.route.Swap(next); last != nil {
		last.end()
	}
}

func (f *Front) follow(ctx context.Context) {
	defer f.close(true)
	ticker := time.NewTicker(leaderPoll)
	defer ticker.Stop()
	var lastHeard time.Time
	for failing := false; ; {
		leader, isSelf := f.node.Leader()
		if r := f.route.Load(); r.leader != leader || r.isSelf != isSelf {
			f.reroute(ctx, leader, isSelf)
		}
		if leader != "" {
			err := f.Open()
			if err != nil && !failing {
				f.logger.Error("cannot relay clients", "error", err)
			}
			lastHeard, failing = time.Now(), err != nil
		} else if time.Since(lastHeard) > Hold {
			f.close(false) // Clients with a list of nodes move on only if they are refused.
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
	}
}

// Open opens the ports, unless they are open.
func (f *Front) Open() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for index := len(f.open); index < len(f.ports.Listeners) && !f.stopped; index++ {
		listener, err := f.ports.Listen(index)
		if err != nil {
			return err
		}
		f.open = append(f.open, listener)
		go f.accept(index, listener)
	}
	return nil
}

func (f *Front) close(forGood bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, listener := range f.open {
		_ = listener.Close()
	}
	f.open, f.stopped = nil, forGood
}

func (f *Front) accept(index int, listener *net.TCPListener) {
	for {
		client, err := listener.AcceptTCP()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			f.logger.Warn("cannot accept a client", "error", err)
			time.Sleep(retryPause)
		case f.ports.ServeHere(index, client, 0):
		case f.relayed.Load() >= int64(f.ports.MaxRelayed):
			f.logger.Warn("refused a client, since this node relays as many as it may", "client", client.RemoteAddr().String(), "limit", f.ports.MaxRelayed)
			_ = client.Close()
		default:
			f.relayed.Add(1)
			go func() {
				defer f.relayed.Add(-1)
				f.pass(index, client)
			}()
		}
	}
}

// pass finds the client a leader. Until it has, nothing is read from the client, so any leader will do.
func (f *Front) pass(index int, client *net.TCPConn) {
	var failure error
	for deadline := time.Now().Add(Hold); time.Now().Before(deadline); {
		r, pause := f.route.Load(), retryPause
		switch {
		case r.isSelf && f.ports.ServeHere(index, client, time.Until(deadline)):
			return
		case r.leader == "":
			pause = time.Until(deadline)
		case !r.isSelf:
			var stream cluster.Stream
			if stream, failure = f.dial(r, index, client); failure == nil {
				pipe(r.over, client, stream)
				return
			}
		}
		select {
		case <-r.over.Done():
			if r == f.route.Load() { // The node is stopping.
				deadline = time.Time{}
			}
		case <-time.After(pause):
		}
	}
	if failure != nil {
		f.logger.Warn("cannot relay a client to the leader", "client", client.RemoteAddr().String(), "error", failure)
	}
	_ = client.Close()
}

func (f *Front) dial(r *route, index int, client *net.TCPConn) (cluster.Stream, error) {
	select {
	case f.dials <- struct{}{}:
		defer func() { <-f.dials }()
	case <-r.over.Done():
		return cluster.Stream{}, r.over.Err()
	}
	stream, err := f.node.DialStream(r.over, r.leader, purpose)
	if err != nil {
		return stream, err
	}
	ctx, cancel := context.WithTimeout(r.over, 2*Hold)
	defer cancel()
	defer context.AfterFunc(ctx, func() { _ = stream.Close() })()
	var reply answer
	if err = send(stream, request{f.ports.Listeners[index], client.RemoteAddr().(*net.TCPAddr).AddrPort()}); err == nil {
		err = receive(stream, &reply)
	}
	if err == nil && reply.Refusal != "" {
		err = errors.New(reply.Refusal)
	}
	if err != nil {
		_ = stream.Close()
	}
	return stream, err
}
