package rpc

import (
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/link"
)

const idleTimeout = time.Minute

// session serves the calls on one connection, one after the other.
type session struct {
	*Transport
	header    raft.RPCHeader
	responses chan raft.RPCResponse
}

func (t *Transport) serve(conn *link.Conn) {
	t.countInbound(conn.PeerID(), 1)
	defer func() {
		if t.countInbound(conn.PeerID(), -1) == 0 {
			t.host.Disconnected(conn.PeerID())
		}
	}()
	conn.SetPatience(idleTimeout)
	w, s := &wire{Conn: conn}, session{t, Header(conn.PeerID()), make(chan raft.RPCResponse, 1)}
	for {
		r, err := w.readRequest()
		if err != nil || t.Muted() {
			return
		}
		reply, err := s.handle(&r)
		if err != nil || w.writeResponse(reply) != nil {
			return
		}
	}
}

func (t *Transport) countInbound(id string, change int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	count := t.inbound[id] + change
	if t.inbound[id] = count; count == 0 {
		delete(t.inbound, id)
	}
	return count
}

func (s session) handle(r *request) (response, error) {
	switch r.kind {
	case appendEntries:
		return s.append(r)
	case heartbeat:
		return s.heartbeat(r)
	case preVote, vote, urgentVote:
		return s.vote(r)
	case timeoutNow:
		// Raft would obey even a leader that was deposed long ago.
		return response{ok: r.term >= s.raft().CurrentTerm() && s.Campaign() == nil}, nil
	}
	return response{}, fmt.Errorf("unknown call %d", r.kind)
}

func (s session) ask(command any) (response, error) {
	reply, err := s.deliver(raft.RPC{Command: command}, s.responses)
	return toResponse(reply), err
}

func toResponse(reply any) response {
	switch r := reply.(type) {
	case *raft.AppendEntriesResponse:
		return response{ok: r.Success, noBackoff: r.NoRetryBackoff, term: r.Term, last: r.LastLog}
	case *raft.RequestVoteResponse:
		return response{ok: r.Granted, term: r.Term}
	case *raft.RequestPreVoteResponse:
		return response{ok: r.Granted, term: r.Term}
	}
	return response{}
}

func (s session) append(r *request) (response, error) {
	a := &raft.AppendEntriesRequest{
		RPCHeader: s.header, Term: r.term, PrevLogEntry: r.log.Index, PrevLogTerm: r.log.Term,
		Entries: r.entries, LeaderCommitIndex: r.commit,
	}
	// What a snapshot covers is committed, and so matches. Raft would look for it in the log, and refuse.
	snapshot := s.host.SnapshotIndex()
	if r.log.Index <= snapshot {
		a.PrevLogEntry, a.PrevLogTerm = 0, 0
		a.Entries = a.Entries[min(snapshot-r.log.Index, uint64(len(a.Entries))):]
	}
	reply, err := s.ask(a)
	if err != nil || !reply.ok {
		return reply, err
	}
	// A former leader may already hold these entries without having synced them.
	if r.end() > snapshot {
		if err := s.host.AwaitSynced(r.end()); err != nil {
			return response{}, err
		}
	}
	s.following.accepted(r)
	return reply, nil
}

func (s session) heartbeat(r *request) (reply response, err error) {
	a := &raft.AppendEntriesRequest{RPCHeader: s.header, Term: r.term}
	reply, taken := s.takeShortcut(a)
	if !taken {
		reply, err = s.ask(a)
	}
	if reply.ok {
		s.following.accepted(r)
	}
	return reply, err
}

// takeShortcut answers a heartbeat while the main loop may be waiting for the disk.
// Only the main loop can safely change the term or the role.
func (s session) takeShortcut(a *raft.AppendEntriesRequest) (response, bool) {
	s.shortcut.RLock()
	defer s.shortcut.RUnlock()
	if instance := s.raft(); instance.State() != raft.Follower || instance.CurrentTerm() != a.Term {
		return response{}, false
	}
	s.onHeartbeat(raft.RPC{Command: a, RespChan: s.responses})
	select {
	case r := <-s.responses:
		return toResponse(r.Response), true
	default:
		return response{}, false
	}
}

func (s session) vote(r *request) (response, error) {
	switch {
	case !s.host.MayVoteFor(r.log):
		return response{term: s.raft().CurrentTerm()}, nil
	case r.kind == preVote:
		return s.ask(&raft.RequestPreVoteRequest{RPCHeader: s.header, Term: r.term, LastLogIndex: r.log.Index, LastLogTerm: r.log.Term})
	}
	// Raft refuses an id that is no voter in this node's configuration. But a better log may
	// hold a later one, and without this vote there may never be a leader to tell of it.
	header := s.header
	if r.log.Compare(s.host.LogEnd()) > 0 {
		header.ID = nil
	}
	return s.ask(&raft.RequestVoteRequest{
		RPCHeader: header, Term: r.term, LastLogIndex: r.log.Index, LastLogTerm: r.log.Term,
		LeadershipTransfer: r.kind == urgentVote,
	})
}

// following tracks how this node stands with its leader.
type following struct {
	mu       sync.Mutex
	term     uint64
	goal     uint64 // the leader's last index when it was first heard
	head     uint64
	matched  uint64
	caughtUp bool
}

func (f *following) accepted(r *request) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if r.term < f.term {
		return
	}
	if r.term > f.term {
		f.term, f.goal, f.head = r.term, r.head, 0
	}
	f.head = max(f.head, r.head)
	if r.kind == appendEntries {
		f.matched = r.end()
		f.caughtUp = f.caughtUp || f.matched >= f.goal
	}
}

// Standing returns how many entries this node is behind its leader, and whether it has caught up since it
// started: that is, has held all that a leader held, and so all that it ever confirmed itself.
func (t *Transport) Standing() (lag uint64, caughtUp bool) {
	f := &t.following
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.head - min(f.head, f.matched), f.caughtUp
}
