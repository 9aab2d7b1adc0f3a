package raftx

import (
	"fmt"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/ferrymq/ferry/cluster/internal/stable"
)

const (
	termKey     = "CurrentTerm"
	voteTermKey = "LastVoteTerm"
	voteKey     = "LastVoteCand"
)

// stableStore is the stable record as Raft wants it. Raft panics if it cannot save its term,
// so a failure goes to fail instead, which must cut the node off before it returns.
type stableStore struct {
	store *stable.Store
	fail  func(error)
	// Raft saves a vote's term and then its candidate. Writing them together saves two syncs
	// in an election, and never leaves the old candidate with the new term.
	voteTerm uint64
}

func (r *stableStore) update(change func(*stable.Record)) {
	if err := r.store.Update(change); err != nil {
		r.fail(err)
	}
}

func (r *stableStore) SetUint64(key []byte, value uint64) error {
	switch string(key) {
	case termKey:
		r.update(func(record *stable.Record) { record.Term = value })
	case voteTermKey:
		r.voteTerm = value
	default:
		return unknownKey(key)
	}
	return nil
}

func (r *stableStore) Set(key, value []byte) error {
	if string(key) != voteKey {
		return unknownKey(key)
	}
	r.update(func(record *stable.Record) { record.VoteTerm, record.Vote = r.voteTerm, string(value) })
	return nil
}

func (r *stableStore) GetUint64(key []byte) (uint64, error) {
	switch string(key) {
	case termKey:
		return r.store.Record().Term, nil
	case voteTermKey:
		return r.store.Record().VoteTerm, nil
	}
	return 0, unknownKey(key)
}

func (r *stableStore) Get(key []byte) ([]byte, error) {
	if string(key) != voteKey {
		return nil, unknownKey(key)
	}
	if vote := r.store.Record().Vote; vote != "" {
		return []byte(vote), nil
	}
	return nil, raftboltdb.ErrKeyNotFound
}

func unknownKey(key []byte) error { return fmt.Errorf("the stable store has no place for %q", key) }
