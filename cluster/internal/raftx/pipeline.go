package raftx

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/rpc"
	"github.com/ferrymq/ferry/cluster/internal/wake"
)

const (
	// window bounds the bytes that a node has not answered for. It is what a far node gets in one round trip.
	window = 32 << 20
	// minRequestSize is what a smaller request counts for, which bounds their number too.
	minRequestSize = 4 << 10
	// An idle pipeline sends a request this often, so that both ends know it to be alive.
	keepAlive = 2 * time.Second
	// gatherTime lets entries share a request and a sync on their way to a node that no commit waits for.
	gatherTime = 5 * time.Millisecond
)

var (
	errBroken     = errors.New("the pipeline is broken")
	errNotLeading = errors.New("this node no longer replicates to that one")
)

// pipeline sends requests without waiting for their responses.
type pipeline struct {
	transport *transport
	id        string
	peer      *peer
	wire      *rpc.Wire
	pending   chan *appendFuture
	answered  chan raft.AppendFuture
	inFlight  atomic.Int64
	room      wake.Signal

	lastCommit uint64
	lastSent   time.Time
}

// AppendEntriesPipeline opens a pipeline. Raft asks for one right after a call that worked,
// whose connection it takes over.
func (t *transport) AppendEntriesPipeline(id raft.ServerID, target raft.ServerAddress) (raft.AppendPipeline, error) {
	p := &pipeline{
		transport: t, id: string(id), peer: t.peer(string(id)), room: wake.New(),
		pending: make(chan *appendFuture, window/minRequestSize), answered: make(chan raft.AppendFuture, rpc.MaxEntries),
	}
	p.peer.pipelineDue.Store(0)
	if p.wire = p.peer.take(); p.wire == nil {
		conn, err := t.dial(peerAt(target), link.Raft)
		if err != nil {
			return nil, err
		}
		p.wire = &rpc.Wire{Conn: conn}
	}
	p.wire.SetPatience(dataPatience)
	go p.readResponses()
	return p, nil
}

// AppendEntries sends a request, and then the rest of the log. Raft makes only one request for each new entry or
// tick, so a node that is behind would never catch up. It goes on after the last entry that it finds in a.
func (p *pipeline) AppendEntries(a *raft.AppendEntriesRequest, _ *raft.AppendEntriesResponse) (raft.AppendFuture, error) {
	future := &appendFuture{request: *a}
	unhurried := len(a.Entries) > 0 && p.peer.unhurried.Load()
	if !unhurried && len(a.Entries) < rpc.MaxEntries {
		return future, p.send(future)
	}
	if unhurried && len(a.Entries) < rpc.MaxEntries {
		wake.Sleep(p.transport.ctx, max(gatherTime-time.Since(p.lastSent), 1))
	}
	for head := p.transport.raft().LastIndex(); ; {
		if err := p.fill(&future.request, head); err != nil {
			return nil, err
		}
		a.Entries = future.request.Entries
		last := a.Entries[len(a.Entries)-1]
		if err := p.send(future); err != nil || last.Index >= head {
			return future, err
		}
		future = &appendFuture{request: raft.AppendEntriesRequest{Term: a.Term, PrevLogEntry: last.Index, PrevLogTerm: last.Term}}
	}
}

// fill adds entries up to head, as far as a request can hold them.
func (p *pipeline) fill(a *raft.AppendEntriesRequest, head uint64) error {
	t := p.transport
	for index := a.PrevLogEntry + uint64(len(a.Entries)) + 1; index <= head && len(a.Entries) < rpc.MaxEntries; index++ {
		entry := new(raft.Log)
		if err := t.log.GetLog(index, entry); err != nil {
			return err
		}
		a.Entries = append(a.Entries, entry)
	}
	a.LeaderCommitIndex = t.raft().CommitIndex()
	if !t.replicates(a.Term, p.id) { // Only now is it sure that no other leader wrote those entries.
		return errNotLeading
	}
	return nil
}

func (p *pipeline) send(future *appendFuture) error {
	if err := p.awaitRoom(); err != nil {
		return err
	}
	r := p.transport.appendRequest(&future.request)
	r.Head, future.start, future.end = p.transport.raft().LastIndex(), time.Now(), r.End()
	if len(r.Entries) == 0 && r.Commit <= p.lastCommit && future.start.Sub(p.lastSent) < keepAlive {
		return nil // Raft's tick has nothing to tell, and waits for no answer.
	}
	p.lastCommit, p.lastSent = r.Commit, future.start
	future.size = int64(max(r.Size(), minRequestSize))
	p.inFlight.Add(future.size)
	p.pending <- future
	err := p.wire.WriteRequest(&r)
	for _, entry := range r.Entries {
		entry.Data = nil // These are copies, and Raft needs only their indexes now. So a slow node holds no memory.
	}
	return err
}

func (p *pipeline) awaitRoom() error {
	for {
		select {
		case <-p.wire.Closed():
			return errBroken
		default:
		}
		switch {
		case p.transport.muted():
			return errMuted
		case p.inFlight.Load() < window:
			return nil
		}
		select {
		case <-p.room:
		case <-p.wire.Closed():
		}
	}
}

func (p *pipeline) readResponses() {
	defer p.wire.Drop()
	for {
		reply, err := p.wire.ReadResponse()
		if err != nil {
			return
		}
		var future *appendFuture
		select {
		case future = <-p.pending:
		default:
			return
		}
		p.inFlight.Add(-future.size)
		p.room.Raise()
		if future.response = forAppend(reply); reply.OK {
			p.peer.confirm(future.request.Term, future.end)
		}
		select {
		case p.answered <- future:
		case <-p.wire.Closed():
			return
		}
		if !reply.OK {
			return // Raft stops reading at a refusal.
		}
	}
}

func (p *pipeline) Consumer() <-chan raft.AppendFuture { return p.answered }

func (p *pipeline) Close() error { return p.wire.Close() }

// appendFuture is only ever looked at once it has been answered.
type appendFuture struct {
	start    time.Time
	request  raft.AppendEntriesRequest
	response raft.AppendEntriesResponse
	end      uint64
	size     int64
}

func (f *appendFuture) Error() error                          { return nil }
func (f *appendFuture) Start() time.Time                      { return f.start }
func (f *appendFuture) Request() *raft.AppendEntriesRequest   { return &f.request }
func (f *appendFuture) Response() *raft.AppendEntriesResponse { return &f.response }
