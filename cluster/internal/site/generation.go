package site

import (
	"math"
	"slices"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/datadir"
	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/raftx"
	"github.com/ferrymq/ferry/cluster/internal/stable"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// markSize bounds the record that marks the messages of one priority.
const markSize = 64

// Change moves a data directory, on which no Raft runs, out of its generation.
type Change func(*datadir.Dir) error

// Found makes the node the first of a new generation. Resume must follow.
func Found(members membership.Members, committed uint64, now time.Time) Change {
	return func(dir *datadir.Dir) error {
		state, end, err := replay(dir)
		if err != nil {
			return err
		}
		lineage := dir.Stable.Record().Lineage
		fork := membership.Fork{Generation: max(now.UnixMilli(), lineage.Generation()+1), End: end, Committed: committed, Members: members}
		fork.LastMessage, _, _ = state.Last()
		return enter(dir, append(slices.Clip(lineage), fork), func(r *stable.Record) {
			r.Term, r.Founding = max(r.Term, end.Term)+1, true
		})
	}
}

// Resume writes the first entries of a generation, unless that is done. The stable record comes before them,
// so that a node which dies in between never takes them back into the old generation.
func Resume(dir *datadir.Dir) error {
	record := dir.Stable.Record()
	if !record.Founding {
		return nil
	}
	fork := record.Lineage.Latest()
	if err := dir.Journal.DeleteRange(fork.End.Index+1, math.MaxUint64); err != nil {
		return err
	}
	state, _, err := replay(dir)
	if err != nil {
		return err
	}
	batches := markAll(state, record.Term, fork.Generation)
	first := journal.Position{Term: record.Term, Index: fork.End.Index + 1}
	if err := raftx.Found(dir.Journal, first, fork.Members, batches...); err != nil {
		return err
	}
	return enter(dir, record.Lineage, func(r *stable.Record) { r.Founding, r.Joined = false, first.Index+uint64(len(batches)) })
}

// markAll returns batches that mark every waiting message, since the lost site may have delivered any.
// The next leader's first batch turns the marks into redelivery flags.
func markAll(state *fsm.State, term uint64, now int64) (batches [][]byte) {
	last, _, _ := state.Last()
	batch := fsm.NewBatch(term, 1, nil)
	for _, queue := range state.Queues() {
		for priority := range message.MaxPriority + 1 {
			if queue.LenAt(priority) == 0 {
				continue
			}
			if batch.Len()+markSize > fsm.MaxEntrySize {
				batches, batch = append(batches, batch.Seal(now)), fsm.NewBatch(term, batch.Number()+1, nil)
			}
			batch.Mark(queue.ID, fsm.MessageID(0).Next(0, priority), last.Next(0, priority))
		}
	}
	return append(batches, batch.Seal(now))
}

// Yield answers the news of a later generation. The node goes with it if it was named for that and holds nothing
// that the founder lacked. Otherwise it is superseded, and keeps its files as they are.
func Yield(later membership.Lineage) Change {
	return func(dir *datadir.Dir) error {
		term, index, err := dir.LastEntry()
		if err != nil {
			return err
		}
		record, fork := dir.Stable.Record(), later.Latest()
		if later.Follows(record.Lineage) && fork.Members.Has(record.ID) && (journal.Position{Term: term, Index: index}).Compare(fork.End) <= 0 {
			return enter(dir, later, func(*stable.Record) {})
		}
		return dir.Stable.Update(func(r *stable.Record) { r.Successor = later })
	}
}

// enter moves a node into a generation, in which it has confirmed nothing, and so can have lost nothing.
func enter(dir *datadir.Dir, lineage membership.Lineage, also func(*stable.Record)) error {
	return dir.Enrol(func(r *stable.Record) {
		r.Lineage, r.Held, r.Quota = lineage, nil, 0
		also(r)
	})
}

// replay returns the state that the whole log adds up to, committed or not.
func replay(dir *datadir.Dir) (state *fsm.State, end journal.Position, err error) {
	if end.Term, end.Index, err = dir.LastEntry(); err != nil {
		return nil, end, err
	}
	if state, err = dir.Snapshots.Load(); err != nil {
		return nil, end, err
	}
	err = raftx.EachBatch(dir.Journal, dir.Snapshots.Current().Index+1, end.Index, func(entry fsm.Entry) error {
		_, err := state.Apply(entry, nil)
		return err
	})
	return state, end, err
}
