package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/roster"
	"github.com/ferrymq/ferry/fsm"
)

// machine applies the log to the state. It applies nothing more once the node has stopped.
type machine struct {
	replica *replica

	// These may be read without the lock.
	applied, rules      atomic.Uint64
	liveBytes, messages atomic.Int64
	settled             atomic.Pointer[roster.Configuration]

	mu      sync.Mutex // also the lock of each Term
	state   *fsm.State
	effects []fsm.Effect
}

var _ raft.ConfigurationStore = (*machine)(nil)

func newMachine(r *replica, state *fsm.State) *machine {
	m := &machine{replica: r}
	m.settled.Store(new(roster.Configuration))
	m.adopt(state)
	// A founder's configuration is final before it is committed, and is how the others learn of the cluster.
	var entry raft.Log
	if r.dir.Journal.GetLog(r.dir.Stable.Record().Joined, &entry) == nil && entry.Type == raft.LogConfiguration {
		m.settle(entry.Index, raft.DecodeConfiguration(entry.Data))
	}
	return m
}

// adopt takes the state of the snapshot.
func (m *machine) adopt(state *fsm.State) {
	snapshot := m.replica.dir.Snapshots.Current()
	m.state = state
	m.publish(snapshot.Index)
	m.settle(snapshot.ConfigurationIndex, snapshot.Configuration)
}

func (m *machine) publish(index uint64) {
	m.applied.Store(index)
	m.rules.Store(m.state.Rules())
	m.liveBytes.Store(m.state.LiveBytes())
	m.messages.Store(m.state.Messages())
}

func (m *machine) settle(index uint64, configuration raft.Configuration) {
	if index > m.settled.Load().Index {
		m.settled.Store(&roster.Configuration{Index: index, Members: roster.MembersOf(configuration)})
		m.replica.reconfigured.raise()
	}
}

// durable waits for the local sync, which a leader's Raft took for granted when it committed.
func (m *machine) durable(index uint64) bool {
	r := m.replica
	if err := r.log.WaitSynced(r.ctx, index); err != nil {
		r.stop(diskFailure(err))
	}
	return r.ctx.Err() == nil
}

// Apply is called by Raft with each committed batch.
func (m *machine) Apply(entry *raft.Log) any {
	if !m.durable(entry.Index) {
		return nil
	}
	r := m.replica
	m.mu.Lock()
	defer m.mu.Unlock()
	term := r.lead.term.Load()
	var effects *[]fsm.Effect
	if term != nil && term.observer != nil {
		effects = &m.effects
	}
	number, err := m.state.Apply(fsm.Entry{Index: entry.Index, Term: entry.Term, Data: entry.Data}, effects)
	if err != nil {
		r.stop(fmt.Errorf("the log cannot be applied: %w", err))
		return nil
	}
	m.publish(entry.Index)
	r.meters.batches.Add(1)
	r.meters.batchBytes.Add(uint64(len(entry.Data)))
	if term != nil && entry.Term == term.number {
		term.applied(number, m.effects)
	}
	clear(m.effects) // They point into the entry.
	m.effects = m.effects[:0]
	return nil
}

// StoreConfiguration is called by Raft with each committed configuration.
func (m *machine) StoreConfiguration(index uint64, configuration raft.Configuration) {
	if m.durable(index) {
		m.applied.Store(index)
		m.settle(index, configuration)
		m.replica.roster.Hurry()
		m.replica.lead.changed.raise()
	}
}

func (m *machine) view() *fsm.View {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.View()
}

// Snapshot is called by Raft between two entries. The state is written while others are applied.
func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	if err := m.replica.ctx.Err(); err != nil {
		return nil, err // Entries may have been skipped.
	}
	return frozen{m.view()}, nil
}

type frozen struct{ *fsm.View }

func (f frozen) Persist(sink raft.SnapshotSink) error {
	_, err := f.WriteTo(sink)
	return err
}

// Restore is called by Raft once a leader's snapshot has become this node's own.
func (m *machine) Restore(io.ReadCloser) error {
	r := m.replica
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state = fsm.New()
	runtime.GC() // The new state reuses the memory of the old.
	state, err := r.dir.Snapshots.Load()
	if err != nil {
		r.stop(fmt.Errorf("load the leader's snapshot: %w", err))
		return err
	}
	m.adopt(state)
	r.log.overruleBy(r.dir.Snapshots.Current())
	return context.Cause(r.ctx)
}

// Digest returns a checksum of the state, equal on all replicas at equal index.
// It is zero and empty on a node that is not a running member.
func (n *Node) Digest() (index uint64, sum string) {
	r := n.replica.Load()
	if r == nil {
		return 0, ""
	}
	view, hash := r.machine.view(), sha256.New()
	defer view.Release()
	if _, err := view.WriteTo(hash); err != nil || n.ctx.Err() != nil {
		return 0, ""
	}
	return view.Index(), hex.EncodeToString(hash.Sum(nil))
}
