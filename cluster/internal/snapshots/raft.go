package snapshots

import (
	"errors"
	"io"

	"github.com/hashicorp/raft"
)

// Stage makes the next snapshot that Raft creates be this finished draft, so that
// Raft's main loop has nothing to copy when it installs one. Call unstage afterwards.
func (s *Store) Stage(d *Draft) (unstage func()) {
	s.staged.Store(d)
	return func() { s.staged.Store(nil) }
}

// ForRaft returns the store as Raft wants it. fail is told of a commit whose outcome is unknown.
func (s *Store) ForRaft(fail func(error)) raft.SnapshotStore { return raftStore{s, fail} }

type raftStore struct {
	store *Store
	fail  func(error)
}

func (r raftStore) Create(_ raft.SnapshotVersion, index, term uint64,
	configuration raft.Configuration, configurationIndex uint64, _ raft.Transport,
) (raft.SnapshotSink, error) {
	if draft := r.store.staged.Load(); draft != nil && draft.meta.Index == index {
		return sink{draft, r.fail}, nil
	}
	draft, err := r.store.Begin(Meta{Index: index, Term: term, Configuration: configuration, ConfigurationIndex: configurationIndex})
	if err != nil {
		return nil, err
	}
	return sink{draft, r.fail}, nil
}

func (r raftStore) List() ([]*raft.SnapshotMeta, error) {
	if meta := r.store.Current(); meta.Index != 0 {
		return []*raft.SnapshotMeta{meta.forRaft()}, nil
	}
	return nil, nil
}

// Open gives Raft no bytes: both the state machine and the transfer read from the Store itself.
func (r raftStore) Open(string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	return r.store.Current().forRaft(), io.NopCloser(io.MultiReader()), nil
}

func (m Meta) forRaft() *raft.SnapshotMeta {
	return &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: m.name(), Index: m.Index, Term: m.Term,
		Configuration: m.Configuration, ConfigurationIndex: m.ConfigurationIndex,
	}
}

type sink struct {
	*Draft
	fail func(error)
}

func (s sink) ID() string { return s.meta.name() }

func (s sink) Close() error {
	err := s.Commit()
	if errors.Is(err, ErrUnsure) {
		s.fail(err)
	}
	s.Discard()
	return err
}

func (s sink) Cancel() error {
	s.Discard()
	return nil
}
