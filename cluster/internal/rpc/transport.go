// Package rpc is Raft's transport over the link. It is also where a node that may
// not vote or lead is kept from it, because Raft has no such state.
package rpc

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/link"
)

var (
	errMuted    = errors.New("this node's disk does not answer")
	errWithheld = errors.New("this node may not lead now")
)

// Position is the end of a log.
type Position struct {
	Term  uint64 `json:"term"`
	Index uint64 `json:"index"`
}

// Compare orders logs as Raft's elections do.
func (p Position) Compare(other Position) int {
	return cmp.Or(cmp.Compare(p.Term, other.Term), cmp.Compare(p.Index, other.Index))
}

// Host is what the transport needs of its node.
type Host interface {
	// Locate returns where a member is now, given where the configuration has it.
	Locate(link.Peer) link.Peer
	// Synced and AwaitSynced concern the local log, which a leader sends before it is durable.
	Synced() uint64
	AwaitSynced(index uint64) error
	SnapshotIndex() uint64
	LogEnd() Position
	MayVoteFor(candidate Position) bool
	MayLead() bool
	// Disconnected is told that a node's last connection to this one has ended.
	Disconnected(id string)
	// SendSnapshot transfers a snapshot over conn for as long as wanted holds.
	SendSnapshot(conn *link.Conn, request *raft.InstallSnapshotRequest, wanted func() bool) (raft.InstallSnapshotResponse, error)
}

// Transport is a raft.Transport. Raft knows nodes by their ids alone; the
// addresses in its configuration are link.Peer strings.
type Transport struct {
	ctx      context.Context //nolint:containedctx // Raft's calls carry none.
	id       string
	endpoint *link.Endpoint
	host     Host
	consumer chan raft.RPC
	muted    atomic.Bool

	attached    chan struct{}
	instance    *raft.Raft
	onHeartbeat func(raft.RPC)
	// shortcut is held for reading by heartbeats that bypass Raft's main loop. Raft would let one
	// that overlaps a campaign set the term back, so campaigns wait for them.
	shortcut sync.RWMutex

	following following

	mu      sync.Mutex
	peers   map[string]*peer
	inbound map[string]int
}

var (
	_ raft.Transport   = (*Transport)(nil)
	_ raft.WithPreVote = (*Transport)(nil)
)

// New returns the transport of the node id. It works until ctx ends.
func New(ctx context.Context, id string, endpoint *link.Endpoint, host Host) *Transport {
	return &Transport{
		ctx: ctx, id: id, endpoint: endpoint, host: host,
		consumer: make(chan raft.RPC), attached: make(chan struct{}),
		peers: map[string]*peer{}, inbound: map[string]int{},
	}
}

// Attach gives the transport the instance that was made with it, and starts serving.
func (t *Transport) Attach(instance *raft.Raft) {
	t.instance = instance
	close(t.attached)
	t.endpoint.Handle(link.Raft, t.serve)
}

func (t *Transport) raft() *raft.Raft {
	<-t.attached
	return t.instance
}

// Mute stops or resumes all of Raft's traffic. To the others a muted leader is a dead one.
func (t *Transport) Mute(muted bool) {
	if t.muted.Swap(muted); muted {
		t.endpoint.Sever(link.Raft)
	}
}

// Muted reports whether Mute is in force.
func (t *Transport) Muted() bool { return t.muted.Load() }

// Consumer returns the calls for Raft's main loop.
func (t *Transport) Consumer() <-chan raft.RPC { return t.consumer }

// LocalAddr returns the node's id.
func (t *Transport) LocalAddr() raft.ServerAddress { return raft.ServerAddress(t.id) }

// EncodePeer returns the id, so that a vote is for a node and not for an address.
func (t *Transport) EncodePeer(id raft.ServerID, _ raft.ServerAddress) []byte { return []byte(id) }

// DecodePeer undoes EncodePeer.
func (t *Transport) DecodePeer(id []byte) raft.ServerAddress { return raft.ServerAddress(id) }

// SetHeartbeatHandler is called by Raft as it starts.
func (t *Transport) SetHeartbeatHandler(handler func(raft.RPC)) { t.onHeartbeat = handler }

// Header returns the header of a call from the node id.
func Header(id string) raft.RPCHeader {
	name := []byte(id)
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: name, Addr: name}
}

// Deliver hands a call to Raft's main loop and returns its response.
func (t *Transport) Deliver(call raft.RPC) (any, error) {
	return t.deliver(call, make(chan raft.RPCResponse, 1))
}

func (t *Transport) deliver(call raft.RPC, responses chan raft.RPCResponse) (any, error) {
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

// Campaign makes this node stand for election at once, with no pre-vote.
func (t *Transport) Campaign() error {
	if !t.host.MayLead() {
		return errWithheld
	}
	t.shortcut.Lock()
	defer t.shortcut.Unlock()
	switch instance := t.raft(); instance.State() {
	case raft.Leader:
		return nil
	case raft.Candidate:
		// A candidate would go on waiting for its timer. Word of a later term, from nobody, makes it a follower first.
		// It names an entry that cannot match, so that it does not count as contact with a leader.
		rumour := &raft.AppendEntriesRequest{
			RPCHeader: Header(""), Term: instance.CurrentTerm() + 1, PrevLogEntry: math.MaxUint64, PrevLogTerm: math.MaxUint64,
		}
		if _, err := t.Deliver(raft.RPC{Command: rumour}); err != nil {
			return err
		}
	default:
	}
	_, err := t.Deliver(raft.RPC{Command: &raft.TimeoutNowRequest{RPCHeader: Header(t.id)}})
	return err
}
