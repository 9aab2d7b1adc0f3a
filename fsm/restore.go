package fsm

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm/internal/wire"
	"github.com/ferrymq/ferry/fsm/message"
)

const maxSectionSize = 4 * MaxEntrySize

// Restore reads a snapshot. It may read beyond the snapshot's end.
func Restore(in io.Reader) (*State, error) {
	r := restorer{state: New()}
	if err := r.read(in); err != nil {
		return nil, err
	}
	return r.state, nil
}

// ScanBlobs calls visit with the blobs that View.Blobs would yield for a snapshot, building next to nothing of its state.
func ScanBlobs(in io.Reader, visit func(Blob)) error {
	r := restorer{state: New(), skim: visit}
	if err := r.read(in); err != nil {
		return err
	}
	for blob := range (&View{frozen: r.state}).Blobs {
		visit(blob)
	}
	return nil
}

type restorer struct {
	state *State
	skim  func(Blob) // if set, it gets the blobs of messages, and the state gets only what holds other blobs

	queue    *Queue
	stage    *stage
	producer *producer // and its name, until all its windows have been read
	name     string
}

func (x *restorer) read(source io.Reader) error {
	in := bufio.NewReader(source)
	format, err := in.ReadByte()
	if err == nil && (format == 0 || format > snapshotFormat) {
		return fmt.Errorf("snapshot has format %d and this build reads up to %d: it was written by a newer ferry", format, snapshotFormat)
	}
	var fields []byte
	for kind := section(0); err == nil && kind != endSection; {
		if kind, fields, err = readSection(in, fields); err == nil {
			r := wire.NewReader(fields)
			if x.section(kind, &r); format >= 2 && r.Len() > 0 {
				r.Fail()
			}
			err = r.Err()
		}
	}
	if newer := checkRules(x.state.rules); newer != nil {
		return newer
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return fmt.Errorf("snapshot: %w", err)
	}
	return nil
}

func readSection(in *bufio.Reader, buffer []byte) (section, []byte, error) {
	kind, err := in.ReadByte()
	if err != nil {
		return 0, nil, err
	}
	size, err := binary.ReadUvarint(in)
	if err != nil {
		return 0, nil, err
	}
	if size > maxSectionSize {
		return 0, nil, wire.ErrMalformed
	}
	buffer = slices.Grow(buffer[:0], int(size))[:size]
	_, err = io.ReadFull(in, buffer)
	return section(kind), buffer, err
}

// section copies whatever it keeps, because the next section takes r's memory.
func (x *restorer) section(kind section, r *wire.Reader) {
	s := x.state
	if x.producer != nil && kind != windowSection {
		s.producers.pack(x.name, x.producer)
		x.producer = nil
	}
	switch {
	case x.skim != nil && slices.Contains([]section{queueSection, noteSection, producerSection, windowSection, duplicateIDsSection}, kind):
		r.Take(uint64(r.Len()))
	case kind == progressSection:
		s.progress = progress{
			r.Uvarint(), r.Uvarint(), r.Uvarint(), r.Uvarint(),
			MessageID(r.Uvarint()), QueueID(r.Uvarint()), StageID(r.Uvarint()),
		}
	case kind == largeSection:
		at := Address(r.Uvarint())
		s.large[at] = newLargeBody(readBlobs(r))
	case kind == queueSection:
		d := readDeclaration(r)
		s.declare(d)
		x.queue = s.queues[d.ID]
	case kind == refsSection && (x.queue != nil || x.skim != nil):
		x.readRefs(r)
	case kind == retainedSection:
		if topic, ref := r.String(), x.readRef(r, new(Ref)); r.Err() == nil && x.skim != nil {
			x.skim(ref.Blob)
		} else if r.Err() == nil {
			s.retain(strings.Clone(topic), &ref)
		}
	case kind == stageSection:
		id := StageID(r.Uvarint())
		s.prepare(id, r.OwnString(), r.OwnString())
		x.stage = s.stageOf(id)
		x.stage.parts = readBlobs(r)
	case kind == stagedSection && x.stage != nil:
		s.appendStaged(x.stage, new(readStaged(r)))
	case kind == noteSection:
		s.setNote(r.OwnString(), r.OwnString(), r.OwnString())
	case kind == producerSection:
		x.name = r.OwnString()
		x.producer = &producer{age: age{heard: -ticks(min(r.Uvarint(), math.MaxInt32/2)), closed: r.Bool()}}
	case kind == windowSection && x.producer != nil:
		w := readWindow(r)
		x.producer.windows = append(x.producer.windows, w)
		x.producer.count(w)
	case kind == duplicateIDsSection:
		for d := readDestination(r); r.Len() >= len(DuplicateID{}); {
			s.duplicateIDs.add(d, DuplicateID(r.Take(uint64(len(DuplicateID{})))), math.MaxInt)
		}
	case s.rules >= 2 && s.extensions[kind/blockSize] != nil:
		s.extensions[kind/blockSize].restore(x, kind, r)
	case kind != endSection:
		r.Fail()
	}
}

func (x *restorer) readRefs(r *wire.Reader) {
	for ref := (Ref{}); r.Len() > 0; {
		switch ref = x.readRef(r, &ref); {
		case r.Err() != nil:
		case x.skim != nil:
			x.skim(ref.Blob)
			if reason, stored := ref.Reason(); stored {
				x.skim(reason)
			}
		default:
			x.state.insert(x.queue, &ref, nil)
		}
	}
}

func (x *restorer) readRef(r *wire.Reader, previous *Ref) Ref {
	present := r.Uvarint()
	ref := Ref{
		Flags: Flags(present%(1<<refFlagBits)|present>>refMoreFlagsFrom<<refFlagBits) &^ removed,
		ID:    previous.ID + MessageID(r.Varint()),
		Blob:  Blob{previous.Blob.At + Address(r.Varint()), uint32(r.Uvarint())},
		death: previous.death,
	}
	optional := func(bit uint64) int64 {
		if present&bit == 0 {
			return 0
		}
		return r.Varint()
	}
	ref.Deliveries, ref.Group = uint16(optional(refHasDeliveries)), uint32(optional(refHasGroup))
	ref.Deadline, ref.Repeats, ref.NotBefore = optional(refHasDeadline), uint32(optional(refHasRepeats)), optional(refHasNotBefore)
	if present&refHasNewDeath != 0 {
		death := readDeath(r)
		ref.death = internDeath(death)
	}
	if present&refHasReason != 0 {
		ref.reasonAt, ref.reasonSize = Address(r.Uvarint()), uint32(r.Uvarint())
	}
	if ref.ID.Priority() > message.MaxPriority || ref.Is(Large) && x.state.large[ref.Blob.At] == nil {
		r.Fail()
	}
	return ref
}

func readBlobs(r *wire.Reader) (blobs []Blob) {
	for r.Len() > 0 {
		blobs = append(blobs, readBlob(r))
	}
	return blobs
}

func readBlob(r *wire.Reader) Blob { return Blob{Address(r.Uvarint()), uint32(r.Uvarint())} }

func readStaged(r *wire.Reader) record {
	return record{kind: kind(r.Byte()), fields: r.Bytes(), blob: readBlob(r), parts: readBlobs(r)}
}

func readWindow(r *wire.Reader) window {
	w := window{destination: readDestination(r).Clone()}
	for r.Len() > 0 {
		w.runs = append(w.runs, readRun(r))
	}
	return w
}
