package raftx

import (
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/rpc"
)

const (
	pipelineDepth = 8
	// An idle pipeline sends a request this often, so that both ends know it to be alive.
	keepAlive = 2 * time.Second
)

var (
	errBroken = errors.New("the pipeline is broken")
	errBehind = errors.New("the follower is too far behind for a pipeline")
)

// pipeline sends requests without waiting for their responses.
type pipeline struct {
	transport *transport
	peer      *peer
	wire      *rpc.Wire
	pending   chan *appendFuture
	answered  chan raft.AppendFuture

	lastCommit uint64
	lastSent   time.Time
}

// AppendEntriesPipeline opens a pipeline. Raft asks for one right after a call that worked,
// whose connection it takes over.
func (t *transport) AppendEntriesPipeline(id raft.ServerID, target raft.ServerAddress) (raft.AppendPipeline, error) {
	p := &pipeline{
		transport: t, peer: t.peer(string(id)),
		pending: make(chan *appendFuture, pipelineDepth), answered: make(chan raft.AppendFuture, pipelineDepth),
	}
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

func (p *pipeline) AppendEntries(a *raft.AppendEntriesRequest, out *raft.AppendEntriesResponse) (raft.AppendFuture, error) {
	select {
	case <-p.wire.Closed():
		return nil, errBroken
	default:
	}
	r := p.transport.appendRequest(a)
	r.Head = p.transport.raft().LastIndex()
	future := &appendFuture{start: time.Now(), request: a, response: out, end: r.End()}
	switch {
	case p.transport.muted():
		return nil, errMuted
	case r.Head > r.End()+rpc.MaxEntries:
		// In a pipeline Raft sends one request for each new entry or tick. Without one it sends until it is done.
		return nil, errBehind
	case len(r.Entries) == 0 && r.Commit <= p.lastCommit && future.start.Sub(p.lastSent) < keepAlive:
		return future, nil // Raft's tick has nothing to tell, and waits for no answer.
	}
	p.lastCommit, p.lastSent = r.Commit, future.start
	select {
	case p.pending <- future:
	case <-p.wire.Closed():
		return nil, errBroken
	}
	return future, p.wire.WriteRequest(&r)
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
		if *future.response = forAppend(reply); reply.OK {
			p.peer.match.Store(future.end)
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
	request  *raft.AppendEntriesRequest
	response *raft.AppendEntriesResponse
	end      uint64
}

func (f *appendFuture) Error() error                          { return nil }
func (f *appendFuture) Start() time.Time                      { return f.start }
func (f *appendFuture) Request() *raft.AppendEntriesRequest   { return f.request }
func (f *appendFuture) Response() *raft.AppendEntriesResponse { return f.response }
