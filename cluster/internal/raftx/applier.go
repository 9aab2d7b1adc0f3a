package raftx

import (
	"context"
	"io"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/datadir"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/fsm"
)

// Machine is the state that the log adds up to. It is told only of what is committed, and synced on this node.
type Machine interface {
	Apply(fsm.Entry)
	Reconfigure(membership.Configuration)
	// Applied returns the index of the last of those.
	Applied() uint64
	View() *fsm.View
	// SyncHistory saves what only the log could tell again.
	SyncHistory()
	// Restore takes the state from the node's snapshot, which a leader has just replaced.
	Restore() error
}

// applier is a Machine as Raft wants it. It passes on nothing more once the node has stopped.
type applier struct{ log *logStore }

var _ raft.ConfigurationStore = applier{}

// durable waits for the local sync, which a leader's Raft took for granted when it committed.
func (a applier) durable(index uint64) bool {
	if err := a.log.WaitSynced(a.log.ctx, index); err != nil {
		a.log.options.Fail(datadir.Failure(err))
	}
	return a.log.ctx.Err() == nil
}

func (a applier) Apply(entry *raft.Log) any {
	if a.durable(entry.Index) {
		a.log.options.Machine.Apply(fsm.Entry{Index: entry.Index, Term: entry.Term, Data: entry.Data})
	}
	return nil
}

func (a applier) StoreConfiguration(index uint64, configuration raft.Configuration) {
	if a.durable(index) {
		a.log.options.Machine.Reconfigure(membership.Configuration{Index: index, Members: membership.FromRaft(configuration)})
	}
}

// Snapshot is called between two entries. The state is written while others are applied.
func (a applier) Snapshot() (raft.FSMSnapshot, error) {
	if err := a.log.ctx.Err(); err != nil {
		return nil, err // Entries may have been skipped.
	}
	return frozen{a.log.options.Machine.View(), a.log.options.Machine}, nil
}

func (a applier) Restore(io.ReadCloser) error {
	if err := a.log.options.Machine.Restore(); err != nil {
		return err
	}
	a.log.overruleBy(a.log.options.Dir.Snapshots.Current())
	return context.Cause(a.log.ctx)
}

type frozen struct {
	*fsm.View
	machine Machine
}

func (f frozen) Persist(sink raft.SnapshotSink) error {
	f.machine.SyncHistory()
	_, err := f.WriteTo(sink)
	return err
}
