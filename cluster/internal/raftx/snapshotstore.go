package raftx

import (
	"fmt"
	"io"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/snapshots"
)

// snapshotStore is the node's snapshot as Raft wants it.
type snapshotStore struct {
	store *snapshots.Store
	// staged is a finished draft that stands for the snapshot that Raft is about to
	// create, so that Raft's main loop has nothing to copy when it installs one.
	staged atomic.Pointer[snapshots.Draft]
}

func (r *snapshotStore) Create(_ raft.SnapshotVersion, index, term uint64,
	configuration raft.Configuration, configurationIndex uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	if draft := r.staged.Load(); draft != nil && draft.Meta().Index == index {
		return sink{draft}, nil
	}
	draft, err := r.store.Begin(snapshots.Meta{Index: index, Term: term, Configuration: configuration, ConfigurationIndex: configurationIndex})
	if err != nil {
		return nil, err
	}
	return sink{draft}, nil
}

func (r *snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	if meta := r.store.Current(); meta.Index != 0 {
		return []*raft.SnapshotMeta{describe(meta)}, nil
	}
	return nil, nil
}

// Open gives Raft no bytes: both the state machine and the transfer read from the Store itself.
func (r *snapshotStore) Open(string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	return describe(r.store.Current()), io.NopCloser(io.MultiReader()), nil
}

func describe(m snapshots.Meta) *raft.SnapshotMeta {
	return &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: fmt.Sprint(m.Index), Index: m.Index, Term: m.Term,
		Configuration: m.Configuration, ConfigurationIndex: m.ConfigurationIndex,
	}
}

type sink struct{ *snapshots.Draft }

func (s sink) ID() string { return describe(s.Meta()).ID }

func (s sink) Close() error {
	defer s.Discard()
	return s.Commit()
}

func (s sink) Cancel() error {
	s.Discard()
	return nil
}
