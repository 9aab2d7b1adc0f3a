package fsm

import (
	"maps"
	"sync"
)

// View is the state as it was at one index. It may be read while the state moves on.
type View struct {
	frozen  *State
	release func()
}

// View returns the present state without copying any queue's messages. Release it when done.
func (s *State) View() *View {
	view := s.QueueView()
	frozen := view.frozen
	frozen.retained = maps.Clone(s.retained)
	for space, notes := range s.notes {
		frozen.notes[space] = maps.Clone(notes)
	}
	for name, p := range s.producers {
		frozen.producers[name] = p.clone()
	}
	for d, recent := range s.duplicateIDs.lists {
		frozen.duplicateIDs.lists[d] = &recentIDs{order: recent.order, lastUse: recent.lastUse}
	}
	for block, x := range s.extended {
		frozen.extensions[block] = x.freeze()
	}
	return view
}

// QueueView is a cheaper View that holds only the queues and the transactions, and so is no snapshot.
func (s *State) QueueView() *View {
	s.share.epoch++
	s.share.views.Add(1)
	frozen := New()
	frozen.progress, frozen.large = s.progress, maps.Clone(s.large)
	for id, q := range s.queues {
		frozen.queues[id] = q.freeze()
	}
	for id, st := range s.stages {
		frozen.stages[id] = new(*st)
	}
	return &View{frozen, sync.OnceFunc(func() { s.share.views.Add(-1) })}
}

// Release ends the use of v, after which the state changes its queues in place again.
func (v *View) Release() { v.release() }

// Index returns the index of the last entry that v includes.
func (v *View) Index() uint64 { return v.frozen.index }

// Queues returns all queues, oldest first.
func (v *View) Queues() []*Queue { return v.frozen.Queues() }

// Parts returns the blobs that follow ref's own, in order.
func (v *View) Parts(ref *Ref) []Blob { return v.frozen.Parts(ref) }

// Blobs yields every blob that the state refers to, in no fixed order and perhaps more than once.
// No later state refers to any other blob of the entries up to Index.
func (v *View) Blobs(yield func(Blob) bool) {
	all := func(blobs ...Blob) bool {
		for _, blob := range blobs {
			if blob.Size > 0 && !yield(blob) {
				return false
			}
		}
		return true
	}
	for _, q := range v.frozen.queues {
		for ref := range q.From(0) {
			if !yield(ref.Blob) {
				return
			}
		}
	}
	for _, ref := range v.frozen.retained {
		if !yield(ref.Blob) {
			return
		}
	}
	for _, body := range v.frozen.large {
		if !all(body.parts...) {
			return
		}
	}
	for _, x := range v.frozen.extended {
		if !x.blobs(yield) {
			return
		}
	}
	for _, st := range v.frozen.stages {
		if !all(st.parts...) {
			return
		}
		for _, rec := range st.records {
			if !all(rec.blob) || !all(rec.parts...) {
				return
			}
		}
	}
}
