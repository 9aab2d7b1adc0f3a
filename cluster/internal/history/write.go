package history

import (
	"cmp"
	"errors"
	"slices"

	"github.com/ferrymq/ferry/fsm"
)

// One read of the journal is for at most so many events, and about so many bytes.
const (
	pageLength = 256
	pageBytes  = 1 << 20
)

// depth says how thoroughly a store catches up.
type depth int

const (
	written depth = iota
	marked        // even if there are no events, so that the files tell how far it has come
	synced
)

var errGone = errors.New("a message's body is no longer in the journal")

// write adds a store's share of the pending events, and marks how far it has come.
func (r *Recorder) write(s *Store, p *pending, now int64, depth depth) error {
	wanted := func(e *fsm.Event) bool { return (e.Kind == fsm.Audited) == (s == r.Audit) && !s.covers(e.Index) }
	if s == r.Messages && r.short.Load() {
		s.skipTo(p.through)
		return errors.Join(errShort, s.trim(0, now, false))
	}
	var page []*fsm.Event
	size, wrote := 0, false
	for i := range p.events {
		if e := &p.events[i]; wanted(e) {
			page, size, wrote = append(page, e), size+int(e.Blob.Size), true
		}
		if len(page) == pageLength || size >= pageBytes || i == len(p.events)-1 && len(page) > 0 {
			if err := r.writePage(s, page); err != nil {
				return err
			}
			page, size = page[:0], 0
		}
	}
	if wrote || depth >= marked {
		if err := s.mark(p.through, cmp.Or(p.latest, now)); err != nil {
			return err
		}
	}
	if err := s.erase(); err != nil {
		return err
	}
	if depth == synced {
		return s.sync()
	}
	return nil
}

func (r *Recorder) writePage(s *Store, page []*fsm.Event) error {
	var blobs []fsm.Blob
	for _, seen := range page {
		if seen.Payload == nil && seen.Blob.Size > 0 {
			blobs = append(blobs, seen.Blob)
		}
	}
	payloads, err := r.read(blobs)
	if err != nil {
		return err
	}
	return s.write(page[0].Time, func(w *writer) error {
		for _, seen := range page {
			payload := seen.Payload
			if payload == nil && seen.Blob.Size > 0 {
				payload, payloads = payloads[0], payloads[1:]
			}
			if err := r.writeEvent(w, seen, payload); err != nil {
				return err
			}
			s.mustErase = s.mustErase || seen.Kind == fsm.Erased
		}
		return nil
	})
}

func (r *Recorder) writeEvent(w *writer, seen *fsm.Event, payload []byte) error {
	e := &r.event
	if err := e.from(seen, payload); err != nil {
		return err
	}
	if err := w.add(e); err != nil || !e.HasBody {
		return err
	}
	for part := range slices.Chunk(seen.Parts, 1) {
		payloads, err := r.read(part)
		if err != nil {
			return err
		}
		if err := w.addPart(payloads[0]); err != nil {
			return err
		}
	}
	return nil
}

func (r *Recorder) read(blobs []fsm.Blob) ([][]byte, error) {
	if len(blobs) == 0 {
		return nil, nil
	}
	stored := make([][]byte, len(blobs))
	if err := r.options.ReadPage(blobs, stored); err != nil {
		return nil, err
	}
	for i := range stored {
		if stored[i] == nil {
			return nil, errGone
		}
		stored[i] = fsm.Payload(stored[i])
	}
	return stored, nil
}
