package raftx

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/datadir"
	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/rpc"
	"github.com/ferrymq/ferry/cluster/internal/snapshots"
	"github.com/ferrymq/ferry/cluster/internal/wake"
)

// Raft reads committed entries as fast as it can, and would queue thousands for the state machine.
const (
	maxQueued  = 3 * rpc.MaxEntries
	paceStep   = time.Millisecond
	paceRounds = 20
)

// logStore is the journal as Raft may safely use it.
type logStore struct {
	*journal.Journal
	options  *Options
	ctx      context.Context           //nolint:containedctx // Raft's calls carry none.
	instance atomic.Pointer[raft.Raft] // nil while Raft starts
	last     atomic.Pointer[journal.Position]
	// hollow is set from the installation of a snapshot to the next append. Raft has dropped
	// its log by then, but still believes in any entries that it had beyond the snapshot.
	hollow atomic.Bool
}

func newLogStore(ctx context.Context, options *Options) (*logStore, error) {
	term, index, err := options.Dir.LastEntry()
	s := &logStore{Journal: options.Dir.Journal, options: options, ctx: ctx}
	s.last.Store(&journal.Position{Term: term, Index: index})
	return s, err
}

func (s *logStore) end() journal.Position { return *s.last.Load() }

// overruleBy is told of a leader's snapshot, for which Raft is about to drop the whole log.
func (s *logStore) overruleBy(snapshot snapshots.Meta) {
	s.last.Store(&journal.Position{Term: snapshot.Term, Index: snapshot.Index})
	s.hollow.Store(true)
}

func (s *logStore) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

// StoreLogs lets a leader send its batches while it syncs them. All that acts on a commit
// waits for that sync: the state machine, and the commit index that followers are told.
func (s *logStore) StoreLogs(entries []*raft.Log) error {
	last := entries[len(entries)-1]
	store := s.Journal.StoreLogs
	if ownBatch := last.Type == raft.LogCommand && !last.AppendedAt.IsZero(); ownBatch { // The time is never sent.
		store = s.Append
	}
	if err := store(entries); err != nil {
		s.options.Fail(datadir.Failure(err))
		return err
	}
	s.last.Store(&journal.Position{Term: last.Term, Index: last.Index})
	s.hollow.Store(false)
	return nil
}

// DeleteRange keeps Raft from cutting the log at the stand-in for an unreadable entry.
// That would lose confirmed entries, and the damage with them, so the next start would suspect nothing.
func (s *logStore) DeleteRange(from, to uint64) error {
	if err := context.Cause(s.ctx); err != nil {
		return err
	}
	return s.Journal.DeleteRange(from, to)
}

// awaitSynced waits for entries that may be truncated meanwhile, and then never are synced.
func (s *logStore) awaitSynced(index uint64) error {
	if s.Synced() >= index {
		return nil
	}
	ctx, cancel := context.WithTimeout(s.ctx, ChangeTimeout)
	defer cancel()
	return s.WaitSynced(ctx, index)
}

func (s *logStore) GetLog(index uint64, entry *raft.Log) error {
	s.pace(index)
	err := s.Journal.GetLog(index, entry)
	damage, damaged := errors.AsType[*journal.Damage](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, raft.ErrLogNotFound):
		if !s.hollow.Load() || index <= s.options.Dir.Snapshots.Current().Index {
			return raft.ErrLogNotFound
		}
		// No leader's entry has term 0, so Raft sees a conflict and takes the leader's.
		*entry = raft.Log{Index: index, Type: raft.LogNoop}
		return nil
	case index <= s.options.Machine.Applied():
		if damaged {
			s.options.Hooks.Damaged(damage)
		}
		return raft.ErrLogNotFound // A follower that needs it gets a snapshot.
	}
	// Raft panics if it cannot read an entry to apply. The stand-in goes nowhere, as the node has stopped.
	s.options.Fail(fmt.Errorf("entry %d of the log cannot be read; restart this node, and it heals from the others: %w", index, err))
	*entry = raft.Log{Index: index, Type: raft.LogNoop}
	return nil
}

// pace keeps the replay of a long log from filling the memory. The wait is
// bounded, because entries that never reach the state machine could prolong it for ever.
func (s *logStore) pace(index uint64) {
	instance := s.instance.Load()
	for range paceRounds {
		if index <= s.options.Machine.Applied()+maxQueued || instance == nil ||
			index > instance.CommitIndex() || !wake.Sleep(s.ctx, paceStep) {
			return
		}
	}
}
