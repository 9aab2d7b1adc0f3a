package relay

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/ferrymq/ferry/cluster"
)

// lostAfter is how long a relaying member may be out of reach before its clients count as gone,
// so that the messages they hold go to others.
const lostAfter = 5 * time.Second

// Back is the leader's end.
type Back struct {
	Node *cluster.Node
	// Open returns what serves one client of a listener, until it is gone. It may wait for up to Hold.
	Open func(Listener) (serve func(stream cluster.Stream, client net.Addr), err error)

	mu      sync.Mutex
	members map[string]*member // that relay a client now
}

type member struct {
	lost    context.Context //nolint:containedctx // It is the lifetime of the member's clients.
	lose    context.CancelFunc
	clients int
}

// Start takes relayed clients until the node stops.
func (b *Back) Start() {
	b.members = map[string]*member{}
	b.Node.HandleStreams(purpose, b.receive)
}

func (b *Back) receive(stream cluster.Stream) {
	var asked request
	if stream.SetDeadline(time.Now().Add(2*Hold)) != nil || receive(stream, &asked) != nil {
		return
	}
	serve, err := b.Open(asked.Listener)
	if err != nil {
		_ = send(stream, answer{err.Error()}) // The stream ends either way.
		return
	}
	if send(stream, answer{}) != nil {
		return
	}
	m := b.enter(stream.Member)
	defer b.leave(stream.Member, m)
	defer context.AfterFunc(m.lost, func() { _ = stream.Close() })()
	serve(stream, net.TCPAddrFromAddrPort(asked.Client))
}

func (b *Back) enter(name string) *member {
	b.mu.Lock()
	defer b.mu.Unlock()
	m := b.members[name]
	if m == nil || m.lost.Err() != nil {
		m = &member{}
		m.lost, m.lose = context.WithCancel(context.Background())
		b.members[name] = m
		go b.watch(name, m)
	}
	m.clients++
	return m
}

func (b *Back) leave(name string, m *member) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if m.clients--; m.clients == 0 {
		if m.lose(); b.members[name] == m {
			delete(b.members, name)
		}
	}
}

// watch finds a member that is frozen or cut off, which breaks no connection.
func (b *Back) watch(name string, m *member) {
	defer m.lose()
	ticker := time.NewTicker(lostAfter / 5)
	defer ticker.Stop()
	for missed := 0; missed < 5; {
		select {
		case <-m.lost.Done():
			return
		case <-ticker.C:
		}
		missed++
		for _, other := range b.Node.Status().Members {
			if other.Name == name && other.Reachable {
				missed = 0
			}
		}
	}
}
