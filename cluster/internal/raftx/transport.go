package raftx

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/fitness"
	"github.com/ferrymq/ferry/cluster/internal/iolock"
	"github.com/ferrymq/ferry/cluster/internal/link"
)

var (
	errMuted    = errors.New("this node's disk does not answer")
	errWithheld = errors.New("this node may not lead now")
)

// transport carries Raft's calls over the link. It is also where a node that may not vote or lead is kept from it,
// because Raft has no such state. Raft knows nodes by their ids alone.
type transport struct {
	*Options
	ctx      context.Context //nolint:containedctx // Raft's calls carry none.
	log      *logStore
	consumer chan raft.RPC

	attached    chan struct{}
	instance    *raft.Raft
	onHeartbeat func(raft.RPC)
	// shortcut is held for reading by heartbeats that bypass Raft's main loop. Raft would let one
	// that overlaps a campaign set the term back, so campaigns wait for them.
	shortcut iolock.Mutex

	following following
	roundTrip atomic.Int64

	mu      sync.Mutex
	peers   map[string]*peer
	inbound map[string]int
}

var (
	_ raft.Transport   = (*transport)(nil)
	_ raft.WithPreVote = (*transport)(nil)
)

func newTransport(ctx context.Context, options *Options, log *logStore) *transport {
	return &transport{
		Options: options, ctx: ctx, log: log, consumer: make(chan raft.RPC), attached: make(chan struct{}),
		peers: map[string]*peer{}, inbound: map[string]int{},
	}
}

// attach gives the transport the instance that was made with it, and starts serving.
func (t *transport) attach(instance *raft.Raft) {
	t.instance = instance
	close(t.attached)
	t.Endpoint.Handle(link.Raft, t.serve)
}

func (t *transport) muted() bool { return t.Fitness.Has(fitness.DiskHung) }

func (t *transport) mayLead() bool { return t.Fitness.MayLead(t.log.end()) }

func (t *transport) raft() *raft.Raft {
	<-t.attached
	return t.instance
}

// Consumer returns the calls for Raft's main loop.
func (t *transport) Consumer() <-chan raft.RPC { return t.consumer }

// LocalAddr returns the node's id.
func (t *transport) LocalAddr() raft.ServerAddress { return raft.ServerAddress(t.ID) }

// EncodePeer returns the id, so that a vote is for a node and not for an address.
func (t *transport) EncodePeer(id raft.ServerID, _ raft.ServerAddress) []byte { return []byte(id) }

// DecodePeer undoes EncodePeer.
func (t *transport) DecodePeer(id []byte) raft.ServerAddress { return raft.ServerAddress(id) }

// SetHeartbeatHandler is called by Raft as it starts.
func (t *transport) SetHeartbeatHandler(handler func(raft.RPC)) { t.onHeartbeat = handler }

// header returns the header of a call from the node id.
func header(id string) raft.RPCHeader {
	name := []byte(id)
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: name, Addr: name}
}

// submit hands a call to Raft's main loop and returns its response.
func (t *transport) submit(call raft.RPC) (any, error) {
	return t.deliver(call, make(chan raft.RPCResponse, 1))
}

func (t *transport) deliver(call raft.RPC, responses chan raft.RPCResponse) (any, error) {
	call.RespChan = responses
	select {
	case t.consumer <- call:
	case <-t.ctx.Done():
		return nil, t.ctx.Err()
	}
	select {
	case r := <-responses:
		return r.Response, r.Error
	case <-t.ctx.Done():
		return nil, t.ctx.Err()
	}
}

// campaign makes this node stand for election at once, with no pre-vote.
func (t *transport) campaign() error {
	if !t.mayLead() {
		return errWithheld
	}
	t.shortcut.Lock()
	defer t.shortcut.Unlock()
	switch instance := t.raft(); instance.State() {
	case raft.Leader:
		return nil
	case raft.Candidate:
		// A candidate would go on waiting for its timer. Word of a later term, from nobody, makes it a follower first.
		if _, err := t.submit(rumour(instance.CurrentTerm() + 1)); err != nil {
			return err
		}
	default:
	}
	_, err := t.submit(raft.RPC{Command: &raft.TimeoutNowRequest{RPCHeader: header(t.ID)}})
	return err
}

// rumour names an entry that cannot match, so that it does not count as contact with a leader.
func rumour(term uint64) raft.RPC {
	return raft.RPC{Command: &raft.AppendEntriesRequest{RPCHeader: header(""), Term: term, PrevLogEntry: math.MaxUint64, PrevLogTerm: math.MaxUint64}}
}
