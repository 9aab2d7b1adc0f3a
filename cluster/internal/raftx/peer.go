package raftx

import (
	"sync"
	"sync/atomic"

	"github.com/ferrymq/ferry/cluster/internal/rpc"
)

const maxIdle = 3 // connections to one node

// peer is what the transport keeps for a node that it calls.
type peer struct {
	match     atomic.Uint64
	receiving atomic.Uint64 // the index of the last snapshot that it was sent

	mu   sync.Mutex
	idle []*rpc.Wire
}

func (t *transport) peer(id string) *peer {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.peers[id]
	if p == nil {
		p = new(peer)
		t.peers[id] = p
	}
	return p
}

func (p *peer) take() *rpc.Wire {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	w := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return w
}

func (p *peer) keep(w *rpc.Wire) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == maxIdle {
		w.Drop()
		return
	}
	p.idle = append(p.idle, w)
}

// Match returns the index up to which a follower was last seen to hold this node's log.
func (r *Raft) Match(id string) uint64 { return r.transport.peer(id).match.Load() }

// Needs returns the oldest entry that a follower still has a use for.
func (r *Raft) Needs(id string) uint64 {
	p := r.transport.peer(id)
	return max(p.match.Load(), p.receiving.Load())
}

// Forget drops what is kept for nodes that are no longer members.
func (r *Raft) Forget(isMember func(id string) bool) {
	t := r.transport
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, p := range t.peers {
		if !isMember(id) {
			delete(t.peers, id)
			for w := p.take(); w != nil; w = p.take() {
				w.Drop()
			}
		}
	}
}
