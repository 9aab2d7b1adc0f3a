package raftx

import (
	"errors"
	"io"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/rpc"
	"github.com/ferrymq/ferry/cluster/internal/snapshots"
	"github.com/ferrymq/ferry/cluster/internal/transfer"
)

// bare is hashicorp/raft as node "a", with none of ferry's workarounds, and with the test for all its peers.
// It is its own transport, log and state machine, and must be made inside synctest.Test.
type bare struct {
	*raft.InmemTransport
	*raft.InmemStore
	t         *testing.T
	raft      *raft.Raft
	calls     chan raft.RPC
	heartbeat func(raft.RPC)
	disk      chan struct{} // if set, appends wait until it is closed

	onAppend func(*raft.AppendEntriesRequest, *raft.AppendEntriesResponse) error
	pipeline raft.AppendPipeline

	mu       sync.Mutex
	votes    []raft.RequestVoteRequest
	keys     []string // of the stable store, as they were written
	restored bool
}

func voter(id string) membership.Member {
	return membership.Member{Peer: link.Peer{ID: id, Address: id}, Voter: true}
}

func learner(id string) membership.Member {
	return membership.Member{Peer: link.Peer{ID: id, Address: id}}
}

func entries(term, first, last uint64) (logs []*raft.Log) {
	for index := first; index <= last; index++ {
		logs = append(logs, &raft.Log{Index: index, Term: term, Data: []byte("data")})
	}
	return logs
}

// newBare has so many entries in its log, and then a configuration of itself and the others.
func newBare(t *testing.T, before uint64, others ...membership.Member) *bare {
	_, transport := raft.NewInmemTransport("a")
	b := &bare{InmemTransport: transport, InmemStore: raft.NewInmemStore(), t: t, calls: make(chan raft.RPC)}
	b.must(b.StoreLogs(append(entries(1, 1, before), foundingEntry(journal.Position{Term: 1, Index: before + 1}, append(others, voter("a"))))))
	b.must(b.InmemStore.SetUint64([]byte(termKey), 1))
	return b
}

func (b *bare) start() *bare {
	var err error
	b.raft, err = raft.NewRaft(newConfig("a", slog.New(slog.DiscardHandler)), bareMachine{b}, b, b, raft.NewInmemSnapshotStore(), b)
	b.must(err)
	b.t.Cleanup(func() { b.must(b.raft.Shutdown().Error()) })
	return b
}

func (b *bare) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

// call returns once Raft has done all that the call causes at once.
func (b *bare) call(call raft.RPC) rpc.Response {
	responses := make(chan raft.RPCResponse, 1)
	call.RespChan = responses
	b.calls <- call
	response := <-responses
	b.must(response.Error)
	synctest.Wait()
	if installed, ok := response.Response.(*raft.InstallSnapshotResponse); ok {
		return rpc.Response{OK: installed.Success}
	}
	return toResponse(response.Response)
}

func (b *bare) campaign() { b.call(raft.RPC{Command: &raft.TimeoutNowRequest{RPCHeader: header("a")}}) }

func appendAfter(term, index, commit uint64, logs []*raft.Log) raft.RPC {
	return raft.RPC{Command: &raft.AppendEntriesRequest{
		RPCHeader: header("b"), Term: 2, PrevLogTerm: term, PrevLogEntry: index, LeaderCommitIndex: commit, Entries: logs,
	}}
}

func (b *bare) install(index uint64) bool {
	return b.call(installation("b", transfer.Offer{Term: 2, Snapshot: snapshots.Meta{Index: index, Term: 2}})).OK
}

func (b *bare) IsMonotonic() bool                          { return true }
func (b *bare) Consumer() <-chan raft.RPC                  { return b.calls }
func (b *bare) SetHeartbeatHandler(handler func(raft.RPC)) { b.heartbeat = handler }

func (b *bare) StoreLogs(logs []*raft.Log) error {
	if b.disk != nil {
		<-b.disk
	}
	return b.InmemStore.StoreLogs(logs)
}

func (b *bare) note(key []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.keys = append(b.keys, string(key))
}

func (b *bare) Set(key, value []byte) error {
	b.note(key)
	return b.InmemStore.Set(key, value)
}

func (b *bare) SetUint64(key []byte, value uint64) error {
	b.note(key)
	return b.InmemStore.SetUint64(key, value)
}

func (b *bare) RequestVote(_ raft.ServerID, _ raft.ServerAddress, v *raft.RequestVoteRequest, _ *raft.RequestVoteResponse) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.votes = append(b.votes, *v)
	return nil
}

func (b *bare) AppendEntries(_ raft.ServerID, _ raft.ServerAddress, a *raft.AppendEntriesRequest, out *raft.AppendEntriesResponse) error {
	if isHeartbeat(a) {
		out.Success = true
		return nil
	}
	return b.onAppend(a, out)
}

func (b *bare) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	if b.pipeline == nil {
		return nil, raft.ErrPipelineReplicationNotSupported
	}
	return b.pipeline, nil
}

type bareMachine struct{ *bare }

func (bareMachine) Apply(*raft.Log) any                 { return nil }
func (bareMachine) Snapshot() (raft.FSMSnapshot, error) { return nil, errors.ErrUnsupported }

func (m bareMachine) Restore(io.ReadCloser) error {
	m.restored = true
	return nil
}

// silentPipeline shows its requests to a function, and answers none.
type silentPipeline func(*raft.AppendEntriesRequest)

func (p silentPipeline) AppendEntries(a *raft.AppendEntriesRequest, _ *raft.AppendEntriesResponse) (raft.AppendFuture, error) {
	p(a)
	return new(appendFuture), nil
}

func (silentPipeline) Consumer() <-chan raft.AppendFuture { return nil }
func (silentPipeline) Close() error                       { return nil }
