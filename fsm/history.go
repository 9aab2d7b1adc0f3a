package fsm

import (
	"encoding/binary"

	"github.com/ferrymq/ferry/fsm/internal/ordered"
	"github.com/ferrymq/ferry/fsm/internal/wire"
)

const historyBlock = 17

const (
	keepHistoryRecord kind = historyBlock*blockSize + iota
	historySizeRecord
	causeRecord
	sameCauseRecord // as the last causeRecord of its entry
	stagedCauseRecord
	noticeRecord
)

const (
	placeSection section = historyBlock*blockSize + iota
	historySizeSection
	historyTimeSection
)

// These records need version 2 of the rules.

// KeepHistory has the events of a queue kept under a name for so many milliseconds. Zero ends that.
func (b *Batch) KeepHistory(queue QueueID, name string, keep int64) {
	at := b.begin(keepHistoryRecord)
	b.end(at, appendStrings(appendNumbers(b.data, uint64(queue), uint64(keep)), name))
}

// LimitHistory says how many bytes of history each node may keep.
func (b *Batch) LimitHistory(size int64) { b.addNumbers(historySizeRecord, uint64(size)) }

// Because explains the next Remove, Fail, Move or Drop. It can be staged.
func (b *Batch) Because(c Cause) {
	k := stagedCauseRecord
	if b.stage == 0 {
		if b.explained && c == b.cause {
			b.addNumbers(sameCauseRecord)
			return
		}
		k, b.cause, b.explained = causeRecord, c, true
	}
	at := b.begin(k)
	b.end(at, c.append(b.data))
}

// Notice is an Event that changes no queue.
type Notice struct {
	Kind  EventKind
	Place Place
	Cause Cause
	ID    MessageID
}

// Notice adds an Event about the message with that header, which may be empty. It can be staged.
func (b *Batch) Notice(n *Notice, header []byte) {
	at := b.beginWithBlob(noticeRecord, 0)
	fields := appendNumbers(b.data, uint64(n.Kind), uint64(n.ID), uint64(n.Place.Keep))
	b.end(at, n.Cause.append(wire.AppendString(fields, n.Place.Name)))
	b.addBlob(nil, header)
}

func (c *Cause) append(dst []byte) []byte {
	return appendStrings(append(dst, byte(c.Why)), c.By, c.Detail)
}

func readCause(r *wire.Reader) *Cause { return &Cause{Why(r.Byte()), r.OwnString(), r.OwnString()} }

func (k kind) isCause() bool {
	return k == causeRecord || k == sameCauseRecord || k == stagedCauseRecord
}

// Place returns the queue's history settings, or nil if it has none.
func (q *Queue) Place() *Place { return q.place }

// HistorySize returns how many bytes of history each node may keep, and whether any queue has one.
func (s *State) HistorySize() (size int64, kept bool) {
	h := s.history()
	return h.size, h.places.Len() > 0
}

// HistoryTime returns the highest time of any entry while a queue had a history. It outlasts a clock that goes back.
func (s *State) HistoryTime() int64 { return s.history().latest }

// history knows which queues have one.
type history struct {
	places ordered.Map[QueueID, *Place]
	size   int64
	latest int64
}

func newHistory() *history { return &history{places: ordered.New[QueueID, *Place]()} }

func (s *State) history() *history { return s.extensions[historyBlock].(*history) }

func (h *history) pass(now int64) {
	if h.places.Len() > 0 {
		h.latest = max(h.latest, now)
	}
}

func (h *history) stageable(k kind) bool { return k == stagedCauseRecord || k == noticeRecord }

func (h *history) apply(s *State, rec *record, r *wire.Reader) error {
	a := &s.applying
	switch rec.kind {
	case keepHistoryRecord:
		queue, keep, name := QueueID(r.Uvarint()), int64(r.Uvarint()), r.OwnString()
		h.keep(s, s.queues[queue], Place{name, keep, a.now})
	case historySizeRecord:
		h.size = int64(r.Uvarint())
	case causeRecord:
		a.lastCause = readCause(r)
		a.cause = a.lastCause
	case sameCauseRecord:
		a.cause = a.lastCause
	case stagedCauseRecord:
		a.cause = readCause(r)
	case noticeRecord:
		kind, id, keep, name := EventKind(r.Uvarint()), MessageID(r.Uvarint()), int64(r.Uvarint()), r.OwnString()
		if cause := readCause(r); a.witness != nil && r.Err() == nil {
			s.tell(&Event{Kind: kind, Place: &Place{Name: name, Keep: keep}, Cause: cause, ID: id, Blob: rec.blob, Payload: rec.head})
		}
	default:
		return unknownRecord(rec.kind)
	}
	return nil
}

func (h *history) keep(s *State, q *Queue, p Place) {
	if q == nil {
		return
	}
	s.touch(q)
	if p.Keep == 0 {
		q.place = nil
		h.places.Delete(q.ID)
		return
	}
	if q.place != nil {
		p.Since = q.place.Since
	}
	q.place = &p
	h.places.Set(q.ID, q.place)
	if s.witnessed(q) {
		s.tell(&Event{Kind: HistoryBegan, Place: q.place})
	}
}

// dropping is called before a queue that has a history is deleted with its messages.
func (h *history) dropping(s *State, q *Queue) {
	h.places.Delete(q.ID)
	if s.witnessed(q) {
		for ref := range q.From(0) {
			s.tellLeft(q, &ref, nil)
		}
	}
}

func (h *history) freeze() extension {
	return &history{places: h.places.Clone(), size: h.size, latest: h.latest}
}

func (h *history) write(w *snapshotWriter) {
	if h.size != 0 {
		w.emit(historySizeSection, appendNumbers(w.fields, uint64(h.size)))
	}
	if h.latest != 0 {
		w.emit(historyTimeSection, appendNumbers(w.fields, uint64(h.latest)))
	}
	for id, p := range h.places.All {
		w.emit(placeSection, binary.AppendVarint(appendStrings(appendNumbers(w.fields, uint64(id), uint64(p.Keep)), p.Name), p.Since))
	}
}

func (h *history) restore(x *restorer, kind section, r *wire.Reader) {
	switch kind {
	case historySizeSection:
		h.size = int64(r.Uvarint())
	case historyTimeSection:
		h.latest = int64(r.Uvarint())
	case placeSection:
		id, p := QueueID(r.Uvarint()), &Place{Keep: int64(r.Uvarint()), Name: r.OwnString(), Since: r.Varint()}
		if q := x.state.queues[id]; q != nil {
			q.place = p
			h.places.Set(id, p)
		} else if x.skim == nil { // which reads no queues
			r.Fail()
		}
	default:
		r.Fail()
	}
}

func (h *history) memory() int64 {
	const perPlace = 128
	return int64(h.places.Len()) * perPlace
}
