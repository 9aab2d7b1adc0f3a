package raftx

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/rpc"
)

const maxIdle = 3 // connections to one node

// peer is what the transport keeps for a node that it calls.
type peer struct {
	unhurried   atomic.Bool   // it has no vote
	pipelineDue atomic.Uint64 // the term of a call that worked, until Raft has opened a pipeline
	receiving   atomic.Uint64 // the index of the snapshot that it is being sent, or has just installed

	mu         sync.Mutex
	roundTrips roundTrips
	idle       []*rpc.Wire
	match      journal.Position // with the term in which it was confirmed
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

func (p *peer) answered(asked time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.roundTrips.note(now, now.Sub(asked))
}

func (p *peer) confirm(term, index uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if term >= p.match.Term {
		p.match = journal.Position{Term: term, Index: index}
	}
}

// Match returns the index up to which a follower has synced this node's log in the present term, or 0.
func (r *Raft) Match(id string) uint64 {
	r.transport.mu.Lock()
	p := r.transport.peers[id]
	r.transport.mu.Unlock()
	if p == nil {
		return 0
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.match.Term != r.Term() {
		return 0
	}
	return p.match.Index
}

// Needs returns the oldest entry that a follower still has a use for.
func (r *Raft) Needs(id string) uint64 {
	return max(r.Match(id), r.transport.peer(id).receiving.Load())
}

// ReviewPeers notes how far the voters are and which members no commit waits for, and drops what is kept for nodes that are no longer members.
func (r *Raft) ReviewPeers() {
	t, members := r.transport, r.Members()
	t.reviewRoundTrip(members)
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, p := range t.peers {
		if p.unhurried.Store(!members.Votes(id)); !members.Has(id) {
			delete(t.peers, id)
			for w := p.take(); w != nil; w = p.take() {
				w.Drop()
			}
		}
	}
}
