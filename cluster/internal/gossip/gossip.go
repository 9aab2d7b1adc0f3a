// Package gossip finds nodes that no flag names, and nodes that have moved. It never decides anything.
package gossip

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/ferrymq/ferry/cluster/internal/link"
)

// Gossip is one node's part in the memberlist. A node's name there is its link.Peer, so
// one that returns at another address is simply a new entry, and the old one dies away.
type Gossip struct {
	list     *memberlist.Memberlist
	cancel   context.CancelFunc
	running  sync.WaitGroup
	contacts chan link.Peer

	mu    sync.Mutex
	alive []link.Peer
}

// Start begins to gossip over the link.
func Start(self link.Peer, endpoint *link.Endpoint, logger *slog.Logger) (*Gossip, error) {
	ctx, cancel := context.WithCancel(context.Background())
	g := &Gossip{cancel: cancel, contacts: make(chan link.Peer, 8)}
	config := memberlist.DefaultLANConfig()
	config.Name = self.String()
	config.Transport = newTransport(ctx, endpoint, &g.running)
	config.Events = events{g}
	config.Logger = slog.NewLogLogger(logger.Handler(), slog.LevelDebug)
	config.RequireNodeNames = true
	config.DisableTcpPings = true // Packets already travel over TCP.
	config.EnableCompression = false
	config.GossipInterval = 500 * time.Millisecond
	config.TCPTimeout = 2 * time.Second
	var err error
	if g.list, err = memberlist.Create(config); err != nil {
		cancel()
		return nil, err
	}
	g.running.Go(func() { g.join(ctx) })
	return g, nil
}

// Peers returns the nodes believed to be alive, this one included.
func (g *Gossip) Peers() []link.Peer {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Clone(g.alive)
}

// Meet exchanges lists with a node in the background, unless it is known already.
func (g *Gossip) Meet(peer link.Peer) {
	select {
	case g.contacts <- peer:
	default:
	}
}

func (g *Gossip) join(ctx context.Context) {
	for {
		select {
		case peer := <-g.contacts:
			if !slices.Contains(g.Peers(), peer) {
				_, _ = g.list.Join([]string{peer.String() + "/" + nowhere.String()}) // Meet is called again and again.
			}
		case <-ctx.Done():
			return
		}
	}
}

// Stop ends the gossip. Close the endpoint first.
func (g *Gossip) Stop() {
	g.cancel()
	_ = g.list.Shutdown()
	g.running.Wait()
}

type events struct{ *Gossip }

func (e events) NotifyJoin(node *memberlist.Node) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.alive = append(e.alive, link.ParsePeer(node.Name))
}

func (e events) NotifyLeave(node *memberlist.Node) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.alive = slices.DeleteFunc(e.alive, func(p link.Peer) bool { return p.String() == node.Name })
}

func (events) NotifyUpdate(*memberlist.Node) {}
