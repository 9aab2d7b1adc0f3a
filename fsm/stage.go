package fsm

import (
	"fmt"

	"github.com/ferrymq/ferry/fsm/internal/wire"
)

// StageID names records that are to take effect together, or the parts of a large message.
type StageID uint64

// stage lasts until it commits or aborts or, unless it is prepared, until its leader is gone.
// Its slices are only appended to, so a copy for a View can share them.
type stage struct {
	records    stagedRecords
	parts      []Blob
	xid, user  string // set once prepared
	committing bool   // some of the records have been performed
	epoch      uint64 // of the last change
}

func (st *stage) footprint() (overhead, text int) {
	return stageOverhead, st.records.size + len(st.xid) + len(st.user)
}

// stageOf returns a stage for changing it.
func (s *State) stageOf(id StageID) *stage {
	st, ok := s.stages.Get(id)
	switch {
	case !ok:
		st, s.lastStage = new(stage), max(s.lastStage, id)
		s.footprint.add(st.footprint())
	case st.epoch != s.share.epoch:
		st = new(*st)
	default:
		return st
	}
	st.epoch = s.share.epoch
	s.stages.Set(id, st)
	return st
}

func (s *State) dropStage(id StageID) {
	if st, ok := s.stages.Delete(id); ok {
		s.footprint.remove(st.footprint())
	}
}

func (s *State) prepare(id StageID, xid, user string) {
	st := s.stageOf(id)
	s.footprint.remove(st.footprint())
	st.xid, st.user = xid, user
	s.footprint.add(st.footprint())
}

func (s *State) takeParts(upload StageID) []Blob {
	parts := s.stageOf(upload).parts
	s.dropStage(upload)
	return parts
}

func (s *State) addToStage(id StageID, rec record) error {
	switch rec.kind {
	case sendRecord, removeRecord, failRecord, moveRecord, noteRecord, clearRetainedRecord:
	default:
		if x, err := s.extensionFor(rec.kind); err != nil || !x.stageable(rec.kind) {
			return fmt.Errorf("a record of kind %d cannot be staged", rec.kind)
		}
	}
	s.appendStaged(s.stageOf(id), &rec)
	return nil
}

func (s *State) appendStaged(st *stage, rec *record) {
	before := st.records.size
	st.records.add(rec)
	s.footprint.text += int64(st.records.size - before)
}

// Branch is a prepared XA branch.
type Branch struct {
	Stage     StageID
	XID, User string
	// Sends is the number of messages that a commit stores, and Arrivals says where.
	Sends    int
	Arrivals []Arrival
	// Settles lists the messages that a commit settles. Until then nobody else may have them.
	Settles []Settlement
}

// Arrival is a message of that stored size on its way to a queue.
type Arrival struct {
	Queue QueueID
	Size  int64
}

// Settlement names a message in a queue.
type Settlement struct {
	Queue QueueID
	ID    MessageID
}

// Branches returns the prepared XA branches, oldest first.
func (s *State) Branches() []Branch {
	var branches []Branch
	for id, st := range s.stages.All {
		if st.xid == "" {
			continue
		}
		branch := Branch{Stage: id, XID: st.xid, User: st.user}
		for rec := range st.records.all {
			switch rec.kind {
			case sendRecord:
				branch.Sends++
				branch.Arrivals = rec.appendArrivals(branch.Arrivals)
			case removeRecord, failRecord, moveRecord, deadLetterRecord:
				r := wire.NewReader(rec.fields)
				queue, settled := readMessage(&r)
				branch.Settles = append(branch.Settles, Settlement{queue, settled})
			default:
			}
		}
		branches = append(branches, branch)
	}
	return branches
}

func (rec *record) appendArrivals(arrivals []Arrival) []Arrival {
	var send Send
	send.read(new(wire.NewReader(rec.fields)))
	size := int64(rec.blob.Size) + newLargeBody(rec.parts).size
	for _, route := range send.Routes {
		for _, target := range route.Targets {
			arrivals = append(arrivals, Arrival{target.Queue, size})
		}
	}
	return arrivals
}
