package fsm

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/fsm/internal/wire"
)

// StageID names records that are to take effect together, or the parts of a large message.
type StageID uint64

// stage lasts until it commits or aborts or, unless it is prepared, until its leader is gone.
// Its slices are only appended to, so a View can share them.
type stage struct {
	records   []record
	parts     []Blob
	xid, user string // set once prepared
}

func (s *State) stageOf(id StageID) *stage {
	st := s.stages[id]
	if st == nil {
		st = new(stage)
		s.stages[id] = st
		s.lastStage = max(s.lastStage, id)
	}
	return st
}

func (s *State) takeParts(upload StageID) []Blob {
	parts := s.stageOf(upload).parts
	delete(s.stages, upload)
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
	rec.fields, rec.head = bytes.Clone(rec.fields), nil
	st := s.stageOf(id)
	st.records = append(st.records, rec)
	return nil
}

func (s *State) commit(id StageID) error {
	records := s.stageOf(id).records
	delete(s.stages, id)
	for i := range records {
		if err := s.perform(&records[i]); err != nil {
			return fmt.Errorf("stage %d: %w", id, err)
		}
	}
	return nil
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
	for _, id := range slices.Sorted(maps.Keys(s.stages)) {
		st := s.stages[id]
		if st.xid == "" {
			continue
		}
		branch := Branch{Stage: id, XID: st.xid, User: st.user}
		for _, rec := range st.records {
			switch rec.kind {
			case sendRecord:
				branch.Sends++
				branch.Arrivals = rec.appendArrivals(branch.Arrivals)
			case removeRecord, failRecord, moveRecord:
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
