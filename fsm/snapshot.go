package fsm

import (
	"bufio"
	"encoding/binary"
	"io"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/fsm/internal/wire"
)

// A snapshot is its format byte and then sections: a kind byte, and fields behind their length.
// Its bytes depend on the state alone, not on how a replica happens to lay that out in memory.
//
// Format 2 adds the sections of the extensions and more flags, and a section that is longer than its fields is an error.
// A state writes format 1 until version 2 of the rules is in force, so that every member can read it.
const snapshotFormat = 2

// section is the kind of a part of a snapshot. The values are stored.
type section uint8

const (
	progressSection section = iota + 1
	largeSection
	queueSection
	refsSection // of the queue before
	retainedSection
	stageSection
	stagedSection // of the stage before
	noteSection
	producerSection
	windowSection       // of the producer before
	duplicateIDsSection // in the order of their destinations' last use
	endSection
)

// sectionTarget is the size at which a section of references or ids is cut.
const sectionTarget = 32 << 10

// A reference starts with a number: its first flags, the bits that announce its rarer fields, and its other flags.
const (
	refFlagBits      = 6
	refMoreFlagsFrom = 16
)

// The bits, above a reference's flags, that announce its rarer fields.
const (
	refHasDeliveries = 1 << (refFlagBits + iota)
	refHasGroup
	refHasDeadline
	refHasRepeats
	refHasNotBefore
	refHasNewDeath
	refHasReason
)

type snapshotWriter struct {
	out     *bufio.Writer // keeps its first error
	written int64
	fields  []byte
}

// emit writes a section whose fields were appended to w.fields[:0].
func (w *snapshotWriter) emit(kind section, fields []byte) {
	head, _ := w.out.Write(appendNumbers(append(w.out.AvailableBuffer(), byte(kind)), uint64(len(fields))))
	body, _ := w.out.Write(fields)
	w.written += int64(head + body)
	w.fields = fields[:0]
}

// WriteTo writes the snapshot that Restore reads. Replicas write equal bytes at equal index.
func (v *View) WriteTo(out io.Writer) (int64, error) {
	s := v.frozen
	w := &snapshotWriter{out: bufio.NewWriterSize(out, 2*sectionTarget), written: 1}
	_ = w.out.WriteByte(byte(min(s.rules, snapshotFormat)))
	w.emit(progressSection, appendNumbers(nil,
		s.index, s.rules, s.term, s.number, uint64(s.lastID), uint64(s.lastQueue), uint64(s.lastStage)))
	for _, at := range slices.Sorted(maps.Keys(s.large)) {
		w.emit(largeSection, appendBlobs(appendNumbers(w.fields, uint64(at)), s.large[at].parts...))
	}
	for q := range v.eachQueue {
		w.writeQueue(q)
	}
	for topic, ref := range s.Retained() {
		w.emit(retainedSection, appendRef(appendStrings(w.fields, topic), &ref, new(Ref)))
	}
	for id, st := range s.stages.All {
		w.writeStage(id, st)
	}
	for name, value := range s.notes.All {
		w.emit(noteSection, appendStrings(w.fields, name.space, name.key, value))
	}
	w.writeResends(s)
	for _, x := range s.extended {
		x.write(w)
	}
	w.emit(endSection, nil)
	return w.written, w.out.Flush()
}

func (w *snapshotWriter) writeQueue(q *Queue) {
	w.emit(queueSection, q.append(w.fields))
	var previous Ref
	for ref := range q.From(0) {
		w.fields, previous = appendRef(w.fields, &ref, &previous), ref
		if len(w.fields) >= sectionTarget {
			w.emit(refsSection, w.fields)
			previous = Ref{}
		}
	}
	if len(w.fields) > 0 {
		w.emit(refsSection, w.fields)
	}
}

func (w *snapshotWriter) writeStage(id StageID, st *stage) {
	w.emit(stageSection, appendBlobs(appendStrings(appendNumbers(w.fields, uint64(id)), st.xid, st.user), st.parts...))
	if st.committing {
		w.emit(committingSection, w.fields)
	}
	for rec := range st.records.all {
		fields := wire.AppendString(append(w.fields, byte(rec.kind)), rec.fields)
		w.emit(stagedSection, appendBlobs(appendNumbers(fields, uint64(rec.blob.At), uint64(rec.blob.Size)), rec.parts...))
	}
}

func (w *snapshotWriter) writeResends(s *State) {
	for name, p := range s.producers.all {
		w.emit(producerSection, wire.AppendBool(appendNumbers(appendStrings(w.fields, name), uint64(s.producers.now-p.heard)), p.closed))
		for _, window := range p.windows {
			w.emit(windowSection, window.appendRuns(appendDestination(w.fields, window.destination)))
		}
	}
	for _, list := range s.duplicateIDs.byLastUse.All {
		for ids := range slices.Chunk(list.order, sectionTarget/len(DuplicateID{})) {
			fields := appendDestination(w.fields, list.destination)
			for _, id := range ids {
				fields = append(fields, id[:]...)
			}
			w.emit(duplicateIDsSection, fields)
		}
	}
}

func appendBlobs(dst []byte, blobs ...Blob) []byte {
	for _, blob := range blobs {
		dst = appendNumbers(dst, uint64(blob.At), uint64(blob.Size))
	}
	return dst
}

// appendRef encodes ref by how it differs from the one before.
func appendRef(dst []byte, ref, previous *Ref) []byte {
	present := bitIf[uint64](ref.Deliveries != 0, refHasDeliveries) | bitIf[uint64](ref.Group != 0, refHasGroup) |
		bitIf[uint64](ref.Deadline != 0, refHasDeadline) | bitIf[uint64](ref.Repeats != 0, refHasRepeats) |
		bitIf[uint64](ref.NotBefore != 0, refHasNotBefore) | bitIf[uint64](ref.death != previous.death, refHasNewDeath) |
		bitIf[uint64](ref.reasonSize != 0, refHasReason)
	dst = binary.AppendUvarint(dst, uint64(ref.Flags%(1<<refFlagBits))|present|uint64(ref.Flags>>refFlagBits)<<refMoreFlagsFrom)
	dst = binary.AppendVarint(dst, int64(ref.ID-previous.ID))
	dst = binary.AppendVarint(dst, int64(ref.Blob.At-previous.Blob.At))
	dst = binary.AppendUvarint(dst, uint64(ref.Blob.Size))
	if present == 0 {
		return dst
	}
	for _, n := range [...]int64{int64(ref.Deliveries), int64(ref.Group), ref.Deadline, int64(ref.Repeats), ref.NotBefore} {
		if n != 0 {
			dst = binary.AppendVarint(dst, n)
		}
	}
	if present&refHasNewDeath != 0 {
		death, _ := ref.Death()
		dst = appendDeath(dst, death)
	}
	if reason, stored := ref.Reason(); stored {
		dst = appendBlobs(dst, reason)
	}
	return dst
}
