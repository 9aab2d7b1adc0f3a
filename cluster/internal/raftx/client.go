package raftx

import (
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/rpc"
)

const (
	// How long a call may make no progress. Heartbeats notice a dead peer, so data can be patient with a slow one.
	controlPatience = 2 * time.Second
	dataPatience    = 30 * time.Second

	firstRetry = 10 * time.Millisecond
	lastRetry  = 200 * time.Millisecond

	farBehind = 4 * rpc.MaxEntries
)

var errFarBehind = errors.New("the node is so far behind that it needs a pipeline")

func (t *transport) dial(to link.Peer, kind link.Kind) (*link.Conn, error) {
	if t.muted() {
		return nil, errMuted
	}
	return t.Endpoint.DialWithin(t.ctx, controlPatience, t.Locate(to), kind)
}

func (t *transport) call(to link.Peer, r *rpc.Request, patience time.Duration) (rpc.Response, error) {
	p := t.peer(to.ID)
	for !t.muted() {
		w := p.take()
		reused := w != nil
		if !reused {
			conn, err := t.dial(to, link.Raft)
			if err != nil {
				return rpc.Response{}, err
			}
			w = &rpc.Wire{Conn: conn}
		}
		reply, err := t.exchange(w, r, patience)
		if err == nil {
			p.keep(w)
			return reply, nil
		}
		w.Drop()
		if !reused || errors.Is(err, os.ErrDeadlineExceeded) {
			return rpc.Response{}, err
		}
	}
	return rpc.Response{}, errMuted
}

func (t *transport) exchange(w *rpc.Wire, r *rpc.Request, patience time.Duration) (rpc.Response, error) {
	w.SetPatience(patience)
	r.Head = t.raft().LastIndex()
	if err := w.WriteRequest(r); err != nil {
		return rpc.Response{}, err
	}
	return w.ReadResponse()
}

// replicates reports whether Raft, as the leader of term, still has a use for a call to the node id.
func (t *transport) replicates(term uint64, id string) bool {
	instance := t.raft()
	return t.ctx.Err() == nil && instance.State() == raft.Leader && instance.CurrentTerm() == term &&
		slices.ContainsFunc(instance.GetConfiguration().Configuration().Servers,
			func(s raft.Server) bool { return string(s.ID) == id })
}

// persist repeats try until it works. If Raft saw the failures, it would
// back off for ten seconds, and commits could wait that long for a node that is back.
func (t *transport) persist(term uint64, id string, try func() error) error {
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

func (t *transport) appendRequest(a *raft.AppendEntriesRequest) rpc.Request {
	r := rpc.Request{Kind: rpc.AppendEntries, Term: a.Term, Log: journal.Position{Term: a.PrevLogTerm, Index: a.PrevLogEntry}, Entries: a.Entries}
	// Raft counts the leader's own copy before it is synced. And a follower would commit as much of
	// its log as it is told, even beyond what this request proves to be the leader's.
	r.Commit = min(a.LeaderCommitIndex, t.synced(), r.End())
	return r
}

func (t *transport) synced() uint64 { return t.log.Synced() }

// AppendEntries sends entries or a heartbeat.
func (t *transport) AppendEntries(_ raft.ServerID, target raft.ServerAddress, a *raft.AppendEntriesRequest, out *raft.AppendEntriesResponse) error {
	to := peerAt(target)
	if isHeartbeat(a) {
		return t.heartbeat(to, a.Term, out)
	}
	// Raft opens a pipeline only once it has sent the whole log, at one request for each round trip. After
	// a call that worked, a failure makes it open one now.
	p := t.peer(to.ID)
	if p.pipelineDue.Swap(0) == a.Term && t.raft().LastIndex() > a.PrevLogEntry+farBehind {
		return errFarBehind
	}
	return t.persist(a.Term, to.ID, func() error {
		r := t.appendRequest(a)
		reply, err := t.call(to, &r, dataPatience)
		if *out = forAppend(reply); reply.OK {
			p.confirm(a.Term, r.End())
			p.pipelineDue.Store(a.Term)
		}
		return err
	})
}

func isHeartbeat(a *raft.AppendEntriesRequest) bool {
	return a.PrevLogEntry == 0 && len(a.Entries) == 0
}

func forAppend(r rpc.Response) raft.AppendEntriesResponse {
	return raft.AppendEntriesResponse{Term: r.Term, LastLog: r.Last, Success: r.OK, NoRetryBackoff: r.NoBackoff}
}

func peerAt(address raft.ServerAddress) link.Peer {
	return membership.FromServer(raft.Server{Address: address}).Peer
}

func (t *transport) heartbeat(to link.Peer, term uint64, out *raft.AppendEntriesResponse) error {
	asked := time.Now()
	reply, err := t.call(to, &rpc.Request{Kind: rpc.Heartbeat, Term: term}, controlPatience)
	if err == nil {
		t.peer(to.ID).answered(asked)
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		// The other connections are as dead, and TCP would take far longer than a new one to recover.
		t.Endpoint.SeverFrom(to.ID, link.Raft)
	}
	*out = forAppend(reply)
	return err
}

func (t *transport) canvass(target raft.ServerAddress, r rpc.Request) (rpc.Response, error) {
	if !t.mayLead() {
		return rpc.Response{}, errWithheld
	}
	t.shortcut.Lock()
	t.shortcut.Unlock() //nolint:staticcheck // It only waits for heartbeats that began before the campaign.
	return t.call(peerAt(target), &r, controlPatience)
}

// RequestPreVote asks whether a node would vote for this one.
func (t *transport) RequestPreVote(_ raft.ServerID, target raft.ServerAddress, v *raft.RequestPreVoteRequest, out *raft.RequestPreVoteResponse) error {
	reply, err := t.canvass(target, rpc.Request{Kind: rpc.PreVote, Term: v.Term, Log: journal.Position{Term: v.LastLogTerm, Index: v.LastLogIndex}})
	out.Term, out.Granted = reply.Term, reply.OK
	return err
}

// RequestVote asks for a vote.
func (t *transport) RequestVote(_ raft.ServerID, target raft.ServerAddress, v *raft.RequestVoteRequest, out *raft.RequestVoteResponse) error {
	r := rpc.Request{Kind: rpc.Vote, Term: v.Term, Log: journal.Position{Term: v.LastLogTerm, Index: v.LastLogIndex}}
	if v.LeadershipTransfer {
		r.Kind = rpc.UrgentVote
	}
	reply, err := t.canvass(target, r)
	out.Term, out.Granted = reply.Term, reply.OK
	return err
}

// TimeoutNow tells a node to take over.
func (t *transport) TimeoutNow(_ raft.ServerID, target raft.ServerAddress, _ *raft.TimeoutNowRequest, _ *raft.TimeoutNowResponse) error {
	r := rpc.Request{Kind: rpc.TimeoutNow, Term: t.raft().CurrentTerm()}
	reply, err := t.call(peerAt(target), &r, controlPatience)
	if err == nil && !reply.OK {
		return errors.New("it may not lead now")
	}
	return err
}

// InstallSnapshot brings a follower up to the snapshot, with the blobs that it refers to.
func (t *transport) InstallSnapshot(_ raft.ServerID, target raft.ServerAddress, s *raft.InstallSnapshotRequest, out *raft.InstallSnapshotResponse, _ io.Reader) error {
	to := peerAt(target)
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
	outcome, err := t.Hooks.SendSnapshot(conn, s.Term, s.LastLogIndex, func() bool { return t.replicates(s.Term, to.ID) })
	if out.Term, out.Success = outcome.Term, outcome.Installed; !out.Success {
		t.peer(to.ID).receiving.Store(0)
	}
	return err
}
