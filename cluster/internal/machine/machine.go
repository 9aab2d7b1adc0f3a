// Package machine applies the committed log to the state, under the one lock that guards the state.
package machine

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/ferrymq/ferry/cluster/internal/history"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/meters"
	"github.com/ferrymq/ferry/cluster/internal/snapshots"
	"github.com/ferrymq/ferry/fsm"
)

// Listener is the term that this node leads. Its methods are called with the lock held.
type Listener interface {
	// Number returns its Raft term.
	Number() uint64
	WantsEffects() bool
	// Applied is told of each entry of that Raft term. The effects are valid only during the call.
	Applied(batch uint64, effects []fsm.Effect)
}

// Options is what a Machine works with.
type Options struct {
	Snapshots *snapshots.Store
	Meters    *meters.Meters
	History   *history.Recorder
	// Fail stops the node.
	Fail func(error)
	// Reconfigured is called after each committed change of the membership, and must not block.
	Reconfigured func()
}

// Machine holds a node's state. Its methods take the lock, or do without, unless they say that they need it.
type Machine struct {
	options                 Options
	applied, rules          atomic.Uint64
	liveBytes, snapshotSize atomic.Int64
	settled                 atomic.Pointer[membership.Configuration]
	hasStandbys             atomic.Bool
	// Timeline is kept only while the cluster has standbys.
	Timeline Timeline

	sync.Mutex
	state    *fsm.State
	listener Listener
	effects  []fsm.Effect
	term     uint64 // of the last batch applied
}

// New returns a machine with the state of the node's snapshot. A founder gives its configuration too,
// which is final before it is committed, and is how the others learn of the cluster.
func New(options Options, state *fsm.State, founding membership.Configuration) *Machine {
	m := &Machine{options: options}
	m.settled.Store(&founding)
	m.adopt(state)
	return m
}

func (m *Machine) adopt(state *fsm.State) {
	snapshot := m.options.Snapshots.Current()
	m.state, m.term = state, snapshot.Term
	m.Timeline.reset()
	m.options.History.Adopt(state, snapshot.Index)
	m.publish(snapshot.Index)
	m.settle(membership.Configuration{Index: snapshot.ConfigurationIndex, Members: membership.FromRaft(snapshot.Configuration)})
}

func (m *Machine) publish(index uint64) {
	m.applied.Store(index)
	m.rules.Store(m.state.Rules())
	m.liveBytes.Store(m.state.LiveBytes())
	m.snapshotSize.Store(m.state.SnapshotSize())
}

func (m *Machine) settle(configuration membership.Configuration) {
	if configuration.Index > m.Settled().Index {
		m.settled.Store(&configuration)
	}
	if m.hasStandbys.Store(m.Settled().Members.HasStandbys()); !m.hasStandbys.Load() {
		m.Timeline.reset()
	}
}

// State returns the state. It needs the lock.
func (m *Machine) State() *fsm.State { return m.state }

// Listen sets the listener, which may be nil. It needs the lock.
func (m *Machine) Listen(listener Listener) { m.listener = listener }

// Apply applies a committed batch.
func (m *Machine) Apply(entry fsm.Entry) {
	m.options.History.Pace()
	m.Lock()
	defer m.Unlock()
	var effects *[]fsm.Effect
	if m.listener != nil && m.listener.WantsEffects() {
		effects = &m.effects
	}
	issued := m.state.Issued()
	batch, err := m.state.Apply(entry, effects)
	if err != nil {
		m.options.Fail(fmt.Errorf("the log cannot be applied: %w", err))
		return
	}
	m.term = entry.Term
	m.options.History.Applied(m.state, entry.Time())
	m.publish(entry.Index)
	if m.hasStandbys.Load() {
		m.Timeline.add(entry.Index, entry.Time(), m.state.Issued()-issued)
	}
	m.options.Meters.Batches.Add(1)
	m.options.Meters.BatchBytes.Add(uint64(len(entry.Data)))
	if m.listener != nil && entry.Term == m.listener.Number() {
		m.listener.Applied(batch, m.effects)
	}
	clear(m.effects) // They point into the entry.
	m.effects = m.effects[:0]
}

// Reconfigure applies a committed change of the membership.
func (m *Machine) Reconfigure(configuration membership.Configuration) {
	m.options.History.Passed(configuration.Index)
	m.applied.Store(configuration.Index)
	m.settle(configuration)
	m.options.Reconfigured()
}

// Restore takes the state from a leader's snapshot, which has become this node's own.
func (m *Machine) Restore() error {
	m.Lock()
	defer m.Unlock()
	m.state = fsm.New()
	runtime.GC() // The new state reuses the memory of the old.
	state, err := m.options.Snapshots.Load()
	if err != nil {
		m.options.Fail(fmt.Errorf("load the leader's snapshot: %w", err))
		return err
	}
	m.adopt(state)
	m.options.Reconfigured()
	return nil
}

// Drop frees the state of a machine that has stopped.
func (m *Machine) Drop() {
	m.Lock()
	defer m.Unlock()
	m.state = fsm.New()
}

// Term returns the Raft term of the last batch applied. It needs the lock.
func (m *Machine) Term() uint64 { return m.term }

// View returns the state as it is now, to be read without the lock and then released.
func (m *Machine) View() *fsm.View {
	m.Lock()
	defer m.Unlock()
	return m.state.View()
}

// SyncHistory puts the events of all entries applied so far on disk. It comes before each snapshot.
func (m *Machine) SyncHistory() { m.options.History.Sync() }

// Applied returns the index of the last entry applied.
func (m *Machine) Applied() uint64 { return m.applied.Load() }

// Rules returns the version of the apply rules in force.
func (m *Machine) Rules() uint64 { return m.rules.Load() }

// LiveBytes returns the size of the stored messages.
func (m *Machine) LiveBytes() int64 { return m.liveBytes.Load() }

// SnapshotSize returns about how large a snapshot would be.
func (m *Machine) SnapshotSize() int64 { return m.snapshotSize.Load() }

// Settled returns the latest configuration that is known to be final.
func (m *Machine) Settled() membership.Configuration { return *m.settled.Load() }
