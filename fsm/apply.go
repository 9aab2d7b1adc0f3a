package fsm

import (
	"fmt"

	"github.com/ferrymq/ferry/fsm/internal/wire"
)

// Entry is a committed entry of the log.
type Entry struct {
	Index, Term uint64
	Data        []byte
}

// EffectKind says what happened to a message.
type EffectKind uint8

// The kinds of Effect.
const (
	Stored EffectKind = iota
	Removed
	Repeated // a resend, which was not stored again
)

// Effect tells the leader of one change to a queue.
type Effect struct {
	Kind     EffectKind
	Queue    QueueID
	ID       MessageID
	Deadline int64
	// Head is the payload of a Stored message's first blob, if the entry holds it.
	Head []byte
}

// application is what one call of Apply works with.
type application struct {
	now     int64
	effects *[]Effect
	issued  uint64 // see State.Issued
	// These keep their room from one record to the next.
	send        Send
	move        Move
	wideTargets []*Queue

	witness func(*Event)
	event   Event
	// cause explains the next record.
	cause, lastCause *Cause
}

// record is a record as framed in an entry, or as kept in a stage.
type record struct {
	kind   kind
	fields []byte
	blob   Blob
	parts  []Blob
	head   []byte // the blob's payload, while the entry is at hand
}

// Apply applies an entry, appends what changed to effects unless that is nil, and returns the batch's number.
//
// It returns zero, and changes nothing but Index, if the batch was made for another term or follows a gap:
// its leader built it on records that were never stored. After an error the state must not be used.
func (s *State) Apply(e Entry, effects *[]Effect) (number uint64, err error) {
	r := wire.NewReader(e.Data)
	format, term, number, now := r.Byte(), r.Uint64(), r.Uint64(), int64(r.Uint64())
	switch {
	case format > entryFormat:
		return 0, fmt.Errorf("entry %d has format %d: it was written by a newer ferry", e.Index, format)
	case r.Err() != nil || format == 0 || len(e.Data) > MaxEntrySize:
		return 0, fmt.Errorf("entry %d of %d bytes: %w", e.Index, len(e.Data), wire.ErrMalformed)
	}
	s.index = e.Index
	if term != e.Term || number != 1 && (term != s.term || number != s.number+1) {
		return 0, nil
	}
	s.term, s.number = term, number
	s.applying.now, s.applying.effects = now, effects
	if number == 1 {
		if err := s.forgetLeader(); err != nil {
			return 0, fmt.Errorf("entry %d: %w", e.Index, err)
		}
	}
	for r.Len() > 0 {
		offset := r.Offset()
		if err := s.applyNext(&r, e.Index); err != nil {
			return 0, fmt.Errorf("entry %d, record at byte %d: %w", e.Index, offset, err)
		}
	}
	s.history().pass(now)
	return number, nil
}

// forgetLeader accounts for the loss of what only the last leader knew.
func (s *State) forgetLeader() error {
	for id, st := range s.stages.Clone().All {
		if st.committing {
			if err := s.commit(id); err != nil {
				return err
			}
		} else if st.xid == "" {
			s.dropStage(id)
		}
	}
	for _, q := range s.queues {
		for _, l := range q.lanes {
			if l != nil && l.hasMarks() {
				s.touch(q)
				l.suspectMarked(&s.share)
			}
		}
	}
	return nil
}

func (s *State) applyNext(r *wire.Reader, index uint64) error {
	var stage StageID
	flags := r.Byte()
	rec := record{kind: kind(flags & kindMask)}
	if rec.kind == 0 {
		if rec.kind = kind(r.Byte()); rec.kind < firstExtended {
			return wire.ErrMalformed
		}
	}
	if flags&inStage != 0 {
		stage = StageID(r.Uvarint())
	}
	if flags&withUpload != 0 {
		rec.parts = s.takeParts(StageID(r.Uvarint()))
	}
	rec.fields = r.Bytes()
	if flags&withBlob != 0 {
		stored := r.Bytes()
		if len(stored) < checksumSize {
			return wire.ErrMalformed
		}
		rec.blob, rec.head = Blob{NewAddress(index, r.Offset()-len(stored)), uint32(len(stored))}, Payload(stored)
	}
	switch {
	case r.Err() != nil:
		return r.Err()
	case stage != 0:
		return s.addToStage(stage, rec)
	default:
		return s.perform(&rec)
	}
}

func (s *State) perform(rec *record) (err error) {
	r := wire.NewReader(rec.fields)
	switch rec.kind {
	case sendRecord:
		if s.applying.send.read(&r); r.Err() == nil {
			s.send(&s.applying.send, rec)
		}
	case removeRecord:
		s.remove(readMessage(&r))
	case markRecord:
		queue, first := readMessage(&r)
		s.mark(queue, first, first+MessageID(r.Uvarint()))
	case failRecord:
		queue, id := readMessage(&r)
		s.fail(queue, id, r.Varint())
	case moveRecord:
		s.applying.move.read(&r)
		s.move(&s.applying.move, Blob{})
	case declareRecord:
		s.declare(readDeclaration(&r))
	case dropRecord:
		s.drop(QueueID(r.Uvarint()))
	case partRecord:
		st := s.stageOf(StageID(r.Uvarint()))
		st.parts = append(st.parts, rec.blob)
	case prepareRecord:
		s.prepare(StageID(r.Uvarint()), r.OwnString(), r.OwnString())
	case commitRecord:
		err = s.commit(StageID(r.Uvarint()))
	case abortRecord:
		s.dropStage(StageID(r.Uvarint()))
	case noteRecord:
		s.setNote(r.OwnString(), r.OwnString(), r.OwnString())
	case dropNotesRecord:
		s.dropNotes(r.String())
	case copyRetainedRecord:
		s.copyRetained(r.String(), QueueID(r.Uvarint()))
	case clearRetainedRecord:
		s.clearRetained(r.String())
	case closeProducerRecord:
		if p := s.producers.find(r.String()); p != nil {
			p.closed, p.heard = true, s.producers.now
		}
	case tickRecord:
		s.producers.tick(r.Uvarint())
	case upgradeRecord:
		s.rules = max(s.rules, r.Uvarint())
		err = checkRules(s.rules)
	default:
		return s.performExtended(*rec)
	}
	return s.checkRead(rec.kind, &r, err)
}

// performExtended takes a copy, so that the records of version 1 stay off the heap.
func (s *State) performExtended(rec record) error {
	x, err := s.extensionFor(rec.kind)
	if err != nil {
		return err
	}
	r := wire.NewReader(rec.fields)
	return s.checkRead(rec.kind, &r, x.apply(s, &rec, &r))
}

// checkRead ends a record that was read from r, and returns what went wrong with it.
func (s *State) checkRead(k kind, r *wire.Reader, err error) error {
	if !k.isCause() {
		s.applying.cause = nil
	}
	switch {
	case err != nil:
		return err
	case r.Len() > 0 && s.rules >= 2:
		return fmt.Errorf("record of kind %d has %d bytes of unknown fields: it was written by a newer ferry", k, r.Len())
	default:
		return r.Err()
	}
}

func checkRules(rules uint64) error {
	if rules > newestRules {
		return fmt.Errorf("the cluster uses version %d of the apply rules and this build has only %d: upgrade ferry", rules, newestRules)
	}
	return nil
}

func (s *State) report(e Effect) {
	if effects := s.applying.effects; effects != nil {
		*effects = append(*effects, e)
	}
}
