package fsm

import (
	"maps"
	"slices"
	"sync"
)

// View is the state as it was at one index. It may be read while the state moves on.
//
// Taking one copies next to nothing. It shares the state's trees and chunks, which a writer copies as it comes to them,
// and a queue is copied when it is first changed or read.
type View struct {
	frozen *State // whose queues are still the live ones
	share  *sharing
	epoch  uint64

	mu       sync.Mutex
	copies   map[QueueID]*Queue
	released bool
}

// View returns the present state. Release it when done.
func (s *State) View() *View {
	view := s.QueueView()
	frozen := view.frozen
	frozen.retained, frozen.notes, frozen.producers = s.retained.Clone(), s.notes.Clone(), s.producers.freeze()
	frozen.duplicateIDs.byLastUse = s.duplicateIDs.byLastUse.Clone()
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
	frozen.byID, frozen.stages = s.byID.Clone(), s.stages.Clone()
	view := &View{frozen: frozen, share: &s.share, epoch: s.share.epoch, copies: map[QueueID]*Queue{}}
	s.share.mu.Lock()
	defer s.share.mu.Unlock()
	s.share.open = append(s.share.open, view)
	return view
}

// touch comes before each change to a queue.
func (s *State) touch(q *Queue) {
	if q.epoch != s.share.epoch {
		s.share.preserve(q)
	}
}

// preserve gives a copy of a queue to the views that still rely on the live one.
func (share *sharing) preserve(q *Queue) {
	if share.views.Load() > 0 {
		share.mu.Lock()
		defer share.mu.Unlock()
		for _, v := range share.open {
			if q.epoch < v.epoch {
				v.queue(q.ID, q, true)
			}
		}
	}
	q.epoch = share.epoch
}

// queue returns the view's copy of a live queue. One that is not kept is only for a reader that passes it once.
func (v *View) queue(id QueueID, live *Queue, keep bool) *Queue {
	v.mu.Lock()
	defer v.mu.Unlock()
	q := v.copies[id]
	switch {
	case q != nil:
	case v.released:
		q = &Queue{Declaration: Declaration{ID: id}}
	default:
		if q = live.freeze(); keep {
			v.copies[id] = q
		}
	}
	return q
}

// eachQueue yields the queues, oldest first.
func (v *View) eachQueue(yield func(*Queue) bool) {
	v.frozen.byID.All(func(id QueueID, live *Queue) bool { return yield(v.queue(id, live, false)) })
}

// Release ends the use of v, after which the state changes its queues in place again.
func (v *View) Release() {
	v.share.mu.Lock()
	defer v.share.mu.Unlock()
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.released {
		v.released = true
		v.share.open = slices.DeleteFunc(v.share.open, func(other *View) bool { return other == v })
		v.share.views.Add(-1)
	}
}

// Index returns the index of the last entry that v includes.
func (v *View) Index() uint64 { return v.frozen.index }

// Queue returns the queue with that id, or nil.
func (v *View) Queue(id QueueID) *Queue {
	if live, ok := v.frozen.byID.Get(id); ok {
		return v.queue(id, live, true)
	}
	return nil
}

// Queues returns all queues, oldest first.
func (v *View) Queues() []*Queue {
	queues := make([]*Queue, 0, v.frozen.byID.Len())
	for id, live := range v.frozen.byID.All {
		queues = append(queues, v.queue(id, live, true))
	}
	return queues
}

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
	for q := range v.eachQueue {
		for ref := range q.From(0) {
			if reason, stored := ref.Reason(); !yield(ref.Blob) || stored && !yield(reason) {
				return
			}
		}
	}
	for _, ref := range v.frozen.Retained() {
		if !yield(ref.Blob) {
			return
		}
	}
	for _, body := range v.frozen.large {
		if !all(body.parts...) {
			return
		}
	}
	for _, st := range v.frozen.stages.All {
		if !all(st.parts...) {
			return
		}
		for rec := range st.records.all {
			if !all(rec.blob) || !all(rec.parts...) {
				return
			}
		}
	}
}
