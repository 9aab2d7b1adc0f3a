package fsm

import (
	"fmt"
	"math"

	"github.com/ferrymq/ferry/fsm/internal/wire"
)

const (
	commitsBlock = 4

	commitSomeRecord  kind    = commitsBlock * blockSize
	committingSection section = commitsBlock * blockSize // of the stage before
)

// CommitSome commits a stage for good, and performs its next records until they have done that much work: one for each
// record, and one for each message that it stores or removes. Later calls, or Commit, or the next leader's first batch
// perform the rest. It needs version 2 of the rules.
func (b *Batch) CommitSome(stage StageID, work int) {
	b.addNumbers(commitSomeRecord, uint64(stage), uint64(work))
}

// Committing reports whether CommitSome has left some of a stage's records.
func (s *State) Committing(id StageID) bool {
	st, _ := s.stages.Get(id)
	return st != nil && st.committing
}

// commitsInTurns lets a large transaction take effect without keeping other clients waiting.
type commitsInTurns struct{ stateless }

func (commitsInTurns) apply(s *State, rec *record, r *wire.Reader) error {
	if rec.kind != commitSomeRecord {
		return unknownRecord(rec.kind)
	}
	return s.commitSome(StageID(r.Uvarint()), int64(min(r.Uvarint(), math.MaxInt64)))
}

func (commitsInTurns) restore(x *restorer, kind section, r *wire.Reader) {
	if kind != committingSection || x.stage == nil {
		r.Fail()
		return
	}
	x.stage.committing = true
}

func (s *State) commit(id StageID) error { return s.commitSome(id, math.MaxInt64) }

func (s *State) commitSome(id StageID, work int64) (err error) {
	st := s.stageOf(id)
	s.footprint.remove(st.footprint())
	st.committing, st.xid, st.user = true, "", ""
	more := st.records.take(func(rec *record) bool {
		if work <= 0 {
			return false
		}
		before := s.messages
		if err = s.perform(rec); !rec.kind.isCause() { // which stays in one turn with what it explains
			work -= 1 + max(s.messages-before, before-s.messages)
		}
		return err == nil
	})
	if s.footprint.add(st.footprint()); err != nil {
		return fmt.Errorf("stage %d: %w", id, err)
	}
	if !more {
		s.dropStage(id)
	}
	return nil
}
