// Package stable keeps a node's identity, term and vote: one checksummed record in a bolt file.
package stable

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/ferrymq/ferry/cluster/internal/disk"
)

// Record is all that a node remembers outside its log and snapshot.
type Record struct {
	ID        string `json:"id,omitempty"`
	ClusterID string `json:"cluster,omitempty"` // empty until the node is a member

	Term     uint64 `json:"term,omitempty"`
	VoteTerm uint64 `json:"voteTerm,omitempty"`
	Vote     string `json:"vote,omitempty"`

	// Joined is the index of a configuration that holds this node. A later one without it is a removal.
	Joined uint64 `json:"joined,omitempty"`
	// Applied is an index that the node once applied. Files that end before it have lost something.
	Applied uint64 `json:"applied,omitempty"`
	// Quota is how many voters a cluster that grew from a seed needs before it first serves.
	Quota int `json:"quota,omitempty"`

	Seed    bool `json:"seed,omitempty"`
	Removed bool `json:"removed,omitempty"`
	// Lost describes damage whose traces the next start would no longer find.
	Lost string `json:"lost,omitempty"`
}

// Store is an open stable store.
type Store struct {
	record atomic.Pointer[Record]

	mu sync.Mutex
	db *raftboltdb.BoltStore
}

// Create replaces the file at path by a new one that holds record. A node does this at every start,
// so that bolt, which checks little, never works on pages that may have rotted.
func Create(path string, record Record) (s *Store, err error) {
	if err := replace(path, record); err != nil {
		// A node must be able to start on a full disk, because only then can its messages be consumed.
		if old, readErr := Read(path); !disk.IsFull(err) || readErr != nil || old != record {
			return nil, err
		}
	}
	s = new(Store)
	s.record.Store(&record)
	if s.db, err = raftboltdb.NewBoltStore(path); err != nil {
		return nil, err
	}
	return s, nil
}

func replace(path string, record Record) error {
	fresh := path + ".tmp"
	if err := os.RemoveAll(fresh); err != nil {
		return err
	}
	defer func() { _ = os.Remove(fresh) }()
	db, err := raftboltdb.New(raftboltdb.Options{Path: fresh, NoSync: true})
	if err != nil {
		return err
	}
	// Later writes take turns among the pages that these use, and so need no more space.
	for range 3 {
		err = errors.Join(err, db.Set(recordKey, encode(record)))
	}
	if err := errors.Join(err, db.Sync(), db.Close()); err != nil {
		return err
	}
	if err := os.Rename(fresh, path); err != nil {
		return err
	}
	return disk.OS.SyncDir(filepath.Dir(path))
}

// Record returns the durable record, without waiting for the disk.
func (s *Store) Record() Record { return *s.record.Load() }

// Update changes the record durably.
func (s *Store) Update(change func(*Record)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	record := s.Record()
	if change(&record); record == s.Record() {
		return nil
	}
	if err := s.db.Set(recordKey, encode(record)); err != nil {
		return fmt.Errorf("write the stable store: %w", err)
	}
	s.record.Store(&record)
	return nil
}

// Close closes the file.
func (s *Store) Close() error { return s.db.Close() }

// ForRaft returns the store as Raft wants it. Raft panics if it cannot save its term,
// so a failure goes to fail instead, which must cut the node off before it returns.
func (s *Store) ForRaft(fail func(error)) raft.StableStore { return &raftStore{store: s, fail: fail} }

const (
	termKey     = "CurrentTerm"
	voteTermKey = "LastVoteTerm"
	voteKey     = "LastVoteCand"
)

type raftStore struct {
	store *Store
	fail  func(error)
	// Raft saves a vote's term and then its candidate. Writing them together saves two syncs
	// in an election, and never leaves the old candidate with the new term.
	voteTerm uint64
}

func (r *raftStore) update(change func(*Record)) {
	if err := r.store.Update(change); err != nil {
		r.fail(err)
	}
}

func (r *raftStore) SetUint64(key []byte, value uint64) error {
	switch string(key) {
	case termKey:
		r.update(func(record *Record) { record.Term = value })
	case voteTermKey:
		r.voteTerm = value
	default:
		return unknownKey(key)
	}
	return nil
}

func (r *raftStore) Set(key, value []byte) error {
	if string(key) != voteKey {
		return unknownKey(key)
	}
	r.update(func(record *Record) { record.VoteTerm, record.Vote = r.voteTerm, string(value) })
	return nil
}

func (r *raftStore) GetUint64(key []byte) (uint64, error) {
	switch string(key) {
	case termKey:
		return r.store.Record().Term, nil
	case voteTermKey:
		return r.store.Record().VoteTerm, nil
	}
	return 0, unknownKey(key)
}

func (r *raftStore) Get(key []byte) ([]byte, error) {
	if string(key) != voteKey {
		return nil, unknownKey(key)
	}
	if vote := r.store.Record().Vote; vote != "" {
		return []byte(vote), nil
	}
	return nil, raftboltdb.ErrKeyNotFound
}

func unknownKey(key []byte) error { return fmt.Errorf("the stable store has no place for %q", key) }
