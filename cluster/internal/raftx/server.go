package raftx

import (
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/rpc"
)

const idleTimeout = time.Minute

// session serves the calls on one connection, one after the other.
type session struct {
	*transport
	peer      string
	header    raft.RPCHeader
	responses chan raft.RPCResponse
}

func (t *transport) serve(conn *link.Conn) {
	t.countInbound(conn.PeerID(), 1)
	defer func() {
		if _, leader := t.raft().LeaderWithID(); t.countInbound(conn.PeerID(), -1) == 0 && string(leader) == conn.PeerID() {
			t.Hooks.LeaderDisconnected()
		}
	}()
	conn.SetPatience(idleTimeout)
	w, s := &rpc.Wire{Conn: conn}, session{t, conn.PeerID(), header(conn.PeerID()), make(chan raft.RPCResponse, 1)}
	for {
		r, calls, err := w.ReadRun()
		if err != nil || t.muted() {
			return
		}
		reply, err := s.handle(&r)
		if err != nil || w.WriteResponse(reply, calls) != nil {
			return
		}
	}
}

func (t *transport) countInbound(id string, change int) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	count := t.inbound[id] + change
	if t.inbound[id] = count; count == 0 {
		delete(t.inbound, id)
	}
	return count
}

func (s session) handle(r *rpc.Request) (rpc.Response, error) {
	switch r.Kind {
	case rpc.AppendEntries:
		return s.append(r)
	case rpc.Heartbeat:
		return s.heartbeat(r)
	case rpc.PreVote, rpc.Vote, rpc.UrgentVote:
		return s.vote(r)
	case rpc.TimeoutNow:
		// Raft would obey even a leader that was deposed long ago.
		return rpc.Response{OK: r.Term >= s.raft().CurrentTerm() && s.campaign() == nil}, nil
	}
	return rpc.Response{}, fmt.Errorf("unknown call %d", r.Kind)
}

func (s session) ask(command any) (rpc.Response, error) {
	reply, err := s.deliver(raft.RPC{Command: command}, s.responses)
	return toResponse(reply), err
}

func toResponse(reply any) rpc.Response {
	switch r := reply.(type) {
	case *raft.AppendEntriesResponse:
		return rpc.Response{OK: r.Success, NoBackoff: r.NoRetryBackoff, Term: r.Term, Last: r.LastLog}
	case *raft.RequestVoteResponse:
		return rpc.Response{OK: r.Granted, Term: r.Term}
	case *raft.RequestPreVoteResponse:
		return rpc.Response{OK: r.Granted, Term: r.Term}
	}
	return rpc.Response{}
}

func (s session) append(r *rpc.Request) (rpc.Response, error) {
	a := &raft.AppendEntriesRequest{
		RPCHeader: s.header, Term: r.Term, PrevLogEntry: r.Log.Index, PrevLogTerm: r.Log.Term,
		Entries: r.Entries, LeaderCommitIndex: r.Commit,
	}
	// What a snapshot covers is committed, and so matches. Raft would look for it in the log, and refuse.
	snapshot := s.Dir.Snapshots.Current().Index
	if r.Log.Index <= snapshot {
		a.PrevLogEntry, a.PrevLogTerm = 0, 0
		a.Entries = a.Entries[min(snapshot-r.Log.Index, uint64(len(a.Entries))):]
	}
	reply, err := s.ask(a)
	if err != nil || !reply.OK {
		return reply, err
	}
	// A former leader may already hold these entries without having synced them.
	if r.End() > snapshot {
		if err := s.log.awaitSynced(r.End()); err != nil {
			return rpc.Response{}, err
		}
	}
	if s.following.accepted(s.peer, r) {
		s.Hooks.CaughtUp()
	}
	return reply, nil
}

func (s session) heartbeat(r *rpc.Request) (reply rpc.Response, err error) {
	a := &raft.AppendEntriesRequest{RPCHeader: s.header, Term: r.Term}
	reply, taken := s.takeShortcut(a)
	if !taken {
		reply, err = s.ask(a)
	}
	if reply.OK {
		s.following.accepted(s.peer, r)
	}
	return reply, err
}

// takeShortcut answers a heartbeat while the main loop may be waiting for the disk.
// Only the main loop can safely change the term or the role.
func (s session) takeShortcut(a *raft.AppendEntriesRequest) (rpc.Response, bool) {
	s.shortcut.RLock()
	defer s.shortcut.RUnlock()
	if instance := s.raft(); instance.State() != raft.Follower || instance.CurrentTerm() != a.Term {
		return rpc.Response{}, false
	}
	s.onHeartbeat(raft.RPC{Command: a, RespChan: s.responses})
	select {
	case r := <-s.responses:
		return toResponse(r.Response), true
	default:
		return rpc.Response{}, false
	}
}

func (s session) vote(r *rpc.Request) (rpc.Response, error) {
	switch {
	case !s.Fitness.MayVoteFor(r.Log):
		return rpc.Response{Term: s.raft().CurrentTerm()}, nil
	case r.Kind == rpc.PreVote:
		return s.ask(&raft.RequestPreVoteRequest{RPCHeader: s.header, Term: r.Term, LastLogIndex: r.Log.Index, LastLogTerm: r.Log.Term})
	}
	// Raft refuses an id that is no voter in this node's configuration. But a better log may
	// hold a later one, and without this vote there may never be a leader to tell of it.
	from := s.header
	if r.Log.Compare(s.log.end()) > 0 {
		from.ID = nil
	}
	return s.ask(&raft.RequestVoteRequest{
		RPCHeader: from, Term: r.Term, LastLogIndex: r.Log.Index, LastLogTerm: r.Log.Term,
		LeadershipTransfer: r.Kind == rpc.UrgentVote,
	})
}
