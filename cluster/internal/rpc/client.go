package rpc

import (
	"errors"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/link"
)

const (
	// How long a call may make no progress. Heartbeats notice a dead peer, so data can be patient with a slow one.
	controlPatience = 2 * time.Second
	dataPatience    = 30 * time.Second

	firstRetry = 10 * time.Millisecond
	lastRetry  = 200 * time.Millisecond
	maxIdle    = 3
)

// peer is what the transport keeps for a node that it calls.
type peer struct {
	match     atomic.Uint64
	receiving atomic.Uint64 // the index of the last snapshot that it was sent

	mu   sync.Mutex
	idle []*wire
}

func (t *Transport) peer(id string) *peer {
	t.mu.Lock()
	defer t.mu.Unlock()
	p := t.peers[id]
	if p == nil {
		p = new(peer)
		t.peers[id] = p
	}
	return p
}

func (p *peer) take() *wire {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	w := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return w
}

func (p *peer) keep(w *wire) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == maxIdle {
		w.Drop()
		return
	}
	p.idle = append(p.idle, w)
}

// Match returns the index up to which a follower was last seen to hold this node's log.
func (t *Transport) Match(id string) uint64 { return t.peer(id).match.Load() }

// Needs returns the oldest entry that a follower still has a use for.
func (t *Transport) Needs(id string) uint64 {
	p := t.peer(id)
	return max(p.match.Load(), p.receiving.Load())
}

// Forget drops what is kept for nodes that are no longer members.
func (t *Transport) Forget(isMember func(id string) bool) {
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

func (t *Transport) dial(to link.Peer, kind link.Kind) (*link.Conn, error) {
	if t.Muted() {
		return nil, errMuted
	}
	return t.endpoint.DialWithin(t.ctx, controlPatience, t.host.Locate(to), kind)
}

func (t *Transport) call(to link.Peer, r *request, patience time.Duration) (response, error) {
	p := t.peer(to.ID)
	for !t.Muted() {
		w := p.take()
		reused := w != nil
		if !reused {
			conn, err := t.dial(to, link.Raft)
			if err != nil {
				return response{}, err
			}
			w = &wire{Conn: conn}
		}
		reply, err := t.exchange(w, r, patience)
		if err == nil {
			p.keep(w)
			return reply, nil
		}
		w.Drop()
		if !reused || errors.Is(err, os.ErrDeadlineExceeded) {
			return response{}, err
		}
	}
	return response{}, errMuted
}

func (t *Transport) exchange(w *wire, r *request, patience time.Duration) (response, error) {
	w.SetPatience(patience)
	r.head = t.raft().LastIndex()
	if err := w.writeRequest(r); err != nil {
		return response{}, err
	}
	return w.readResponse()
}

// replicates reports whether Raft, as the leader of term, still has a use for a call to the node id.
func (t *Transport) replicates(term uint64, id string) bool {
	instance := t.raft()
	return t.ctx.Err() == nil && instance.State() == raft.Leader && instance.CurrentTerm() == term &&
		slices.ContainsFunc(instance.GetConfiguration().Configuration().Servers,
			func(s raft.Server) bool { return string(s.ID) == id })
}

// persist repeats try until it works. If Raft saw the failures, it would
// back off for ten seconds, and commits could wait that long for a node that is back.
func (t *Transport) persist(term uint64, id string, try func() error) error {
	for wait := firstRetry; ; wait = min(2*wait, lastRetry) {
		if err := try(); err == nil || !t.replicates(term, id) {
			return err
		}
		select {
		case <-time.After(wait):
		case <-t.ctx.Done():
		}
	}
}

func (t *Transport) appendRequest(a *raft.AppendEntriesRequest) request {
	r := request{kind: appendEntries, term: a.Term, log: Position{a.PrevLogTerm, a.PrevLogEntry}, entries: a.Entries}
	// Raft counts the leader's own copy before it is synced. And a follower would commit as much of
	// its log as it is told, even beyond what this request proves to be the leader's.
	r.commit = min(a.LeaderCommitIndex, t.host.Synced(), r.end())
	return r
}

// AppendEntries sends entries or a heartbeat.
func (t *Transport) AppendEntries(_ raft.ServerID, target raft.ServerAddress, a *raft.AppendEntriesRequest, out *raft.AppendEntriesResponse) error {
	to := link.ParsePeer(string(target))
	if a.PrevLogEntry == 0 && len(a.Entries) == 0 {
		return t.heartbeat(to, a.Term, out)
	}
	return t.persist(a.Term, to.ID, func() error {
		r := t.appendRequest(a)
		reply, err := t.call(to, &r, dataPatience)
		if *out = reply.forAppend(); reply.ok {
			t.peer(to.ID).match.Store(r.end())
		}
		return err
	})
}

func (t *Transport) heartbeat(to link.Peer, term uint64, out *raft.AppendEntriesResponse) error {
	reply, err := t.call(to, &request{kind: heartbeat, term: term}, controlPatience)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		// The other connections are as dead, and TCP would take far longer than a new one to recover.
		t.endpoint.SeverFrom(to.ID, link.Raft)
	}
	*out = reply.forAppend()
	return err
}

func (t *Transport) canvass(target raft.ServerAddress, r request) (response, error) {
	if !t.host.MayLead() {
		return response{}, errWithheld
	}
	t.shortcut.Lock()
	t.shortcut.Unlock() //nolint:staticcheck // It only waits for heartbeats that began before the campaign.
	return t.call(link.ParsePeer(string(target)), &r, controlPatience)
}

// RequestPreVote asks whether a node would vote for this one.
func (t *Transport) RequestPreVote(_ raft.ServerID, target raft.ServerAddress, v *raft.RequestPreVoteRequest, out *raft.RequestPreVoteResponse) error {
	reply, err := t.canvass(target, request{kind: preVote, term: v.Term, log: Position{v.LastLogTerm, v.LastLogIndex}})
	out.Term, out.Granted = reply.term, reply.ok
	return err
}

// RequestVote asks for a vote.
func (t *Transport) RequestVote(_ raft.ServerID, target raft.ServerAddress, v *raft.RequestVoteRequest, out *raft.RequestVoteResponse) error {
	r := request{kind: vote, term: v.Term, log: Position{v.LastLogTerm, v.LastLogIndex}}
	if v.LeadershipTransfer {
		r.kind = urgentVote
	}
	reply, err := t.canvass(target, r)
	out.Term, out.Granted = reply.term, reply.ok
	return err
}

// TimeoutNow tells a node to take over.
func (t *Transport) TimeoutNow(_ raft.ServerID, target raft.ServerAddress, _ *raft.TimeoutNowRequest, _ *raft.TimeoutNowResponse) error {
	r := request{kind: timeoutNow, term: t.raft().CurrentTerm()}
	reply, err := t.call(link.ParsePeer(string(target)), &r, controlPatience)
	if err == nil && !reply.ok {
		return errors.New("it may not lead now")
	}
	return err
}

// InstallSnapshot brings a follower up to the snapshot, with the blobs that it refers to.
func (t *Transport) InstallSnapshot(_ raft.ServerID, target raft.ServerAddress, s *raft.InstallSnapshotRequest, out *raft.InstallSnapshotResponse, _ io.Reader) error {
	to := link.ParsePeer(string(target))
	var conn *link.Conn
	err := t.persist(s.Term, to.ID, func() (err error) {
		conn, err = t.dial(to, link.Snapshot)
		return err
	})
	if err != nil {
		return err
	}
	defer conn.Drop()
	t.peer(to.ID).receiving.Store(s.LastLogIndex)
	*out, err = t.host.SendSnapshot(conn, s, func() bool { return t.replicates(s.Term, to.ID) })
	return err
}
