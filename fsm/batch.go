package fsm

import (
	"encoding/binary"

	"github.com/ferrymq/ferry/fsm/internal/wire"
)

// Batch gathers the records of one log entry. Its user keeps it within MaxEntrySize.
type Batch struct {
	data   []byte
	number uint64
	stage  StageID
	// priorities has a bit for that of each send. ordered is set by a record whose place among them matters.
	priorities uint16
	ordered    bool
	// cause is the last that was written outside a stage, if explained is set.
	cause     Cause
	explained bool
}

// NewBatch starts a batch in buffer. Numbers run from 1 while one node leads without a break.
// Batch 1 tells the state that what the last leader kept in memory is gone.
func NewBatch(term, number uint64, buffer []byte) *Batch {
	data := append(buffer[:0], entryFormat)
	for _, n := range [...]uint64{term, number, 0} {
		data = binary.LittleEndian.AppendUint64(data, n)
	}
	return &Batch{data: data, number: number}
}

// Number returns the batch's number.
func (b *Batch) Number() uint64 { return b.number }

// Len returns the size of the entry so far.
func (b *Batch) Len() int { return len(b.data) }

// Empty reports whether there is no record yet.
func (b *Batch) Empty() bool { return len(b.data) == entryHeaderSize }

// Seal stamps the batch with the time in Unix milliseconds, and returns the entry's data.
func (b *Batch) Seal(now int64) []byte {
	binary.LittleEndian.PutUint64(b.data[entryHeaderSize-8:], uint64(now))
	return b.data
}

// In makes the next record part of a stage, so that it takes effect only when that commits.
// Stage zero means at once. Send, Remove, Fail, Move, SetNote and ClearRetained can be staged.
func (b *Batch) In(stage StageID) *Batch {
	b.stage = stage
	return b
}

// begin starts a record, and returns the offset of its fields for end.
func (b *Batch) begin(k kind) int { return b.beginWith(k, 0, 0) }

// beginWithBlob is begin for a record whose end is followed by addBlob.
func (b *Batch) beginWithBlob(k kind, upload StageID) int { return b.beginWith(k, withBlob, upload) }

func (b *Batch) beginWith(k kind, flags byte, upload StageID) int {
	flags |= bitIf[byte](b.stage != 0, inStage) | bitIf[byte](upload != 0, withUpload)
	if k < firstExtended {
		b.data = append(b.data, byte(k)|flags)
	} else {
		b.data = append(b.data, flags, byte(k))
	}
	if b.stage != 0 {
		b.data = binary.AppendUvarint(b.data, uint64(b.stage))
	}
	if upload != 0 {
		b.data = binary.AppendUvarint(b.data, uint64(upload))
	}
	b.ordered = b.ordered || b.stage != 0 || upload != 0 || k != sendRecord && k != removeRecord && k != markRecord && !k.isCause()
	b.stage = 0
	b.data = append(b.data, 0)
	return len(b.data)
}

// end takes the data with the fields appended, and fills in their length.
func (b *Batch) end(fields int, data []byte) {
	var room [binary.MaxVarintLen64]byte
	length := binary.AppendUvarint(room[:0], uint64(len(data)-fields))
	if extra := len(length) - 1; extra > 0 {
		data = append(data, length[1:]...)
		copy(data[fields+extra:], data[fields:])
	}
	copy(data[fields-1:], length)
	b.data = data
}

func (b *Batch) addBlob(header, body []byte) {
	b.data = binary.AppendUvarint(b.data, uint64(checksumSize+len(header)+len(body)))
	offset := len(b.data)
	b.data = append(append(append(b.data, 0, 0, 0, 0), header...), body...)
	binary.LittleEndian.PutUint32(b.data[offset:], blobChecksum(offset, Payload(b.data[offset:])))
}

func (b *Batch) addNumbers(k kind, numbers ...uint64) {
	at := b.begin(k)
	b.end(at, appendNumbers(b.data, numbers...))
}

func (b *Batch) addStrings(k kind, texts ...string) {
	at := b.begin(k)
	b.end(at, appendStrings(b.data, texts...))
}

// Declare creates a queue, or changes the declaration of one that keeps its messages.
func (b *Batch) Declare(d Declaration) {
	at := b.begin(declareRecord)
	b.end(at, d.append(b.data))
}

// Drop deletes a queue with its messages.
func (b *Batch) Drop(queue QueueID) { b.addNumbers(dropRecord, uint64(queue)) }

// Send stores the message that header and body make up.
func (b *Batch) Send(s *Send, header, body []byte) {
	at := b.beginWithBlob(sendRecord, s.Upload)
	b.end(at, s.append(b.data))
	b.priorities |= 1 << s.Priority
	b.ordered = b.ordered || s.competes()
	b.addBlob(header, body)
}

// Part adds to the rest of a body, for a later Send that names upload. Abort discards the parts.
func (b *Batch) Part(upload StageID, part []byte) {
	at := b.beginWithBlob(partRecord, 0)
	b.end(at, appendNumbers(b.data, uint64(upload)))
	b.addBlob(nil, part)
}

// Remove settles a message.
func (b *Batch) Remove(queue QueueID, id MessageID) {
	at := b.begin(removeRecord)
	b.end(at, appendMessage(b.data, queue, id))
}

// Mark allows the delivery of the messages from first to last, which have one priority.
func (b *Batch) Mark(queue QueueID, first, last MessageID) {
	at := b.begin(markRecord)
	b.end(at, appendNumbers(appendMessage(b.data, queue, first), uint64(last-first)))
}

// Fail counts a failed delivery, and holds the next one back until notBefore.
func (b *Batch) Fail(queue QueueID, id MessageID, notBefore int64) {
	at := b.begin(failRecord)
	b.end(at, binary.AppendVarint(appendMessage(b.data, queue, id), notBefore))
}

// Move moves a message.
func (b *Batch) Move(m *Move) {
	at := b.begin(moveRecord)
	b.end(at, m.append(b.data))
}

// Prepare makes a stage outlive its leader, as the XA branch xid of that user.
func (b *Batch) Prepare(stage StageID, xid, user string) {
	at := b.begin(prepareRecord)
	b.end(at, appendStrings(appendNumbers(b.data, uint64(stage)), xid, user))
}

// Commit applies all records of a stage.
func (b *Batch) Commit(stage StageID) { b.addNumbers(commitRecord, uint64(stage)) }

// Abort discards a stage.
func (b *Batch) Abort(stage StageID) { b.addNumbers(abortRecord, uint64(stage)) }

// SetNote stores a value, or deletes the key if the value is empty.
func (b *Batch) SetNote(space, key, value string) { b.addStrings(noteRecord, space, key, value) }

// DropNotes deletes all notes of a space.
func (b *Batch) DropNotes(space string) { b.addStrings(dropNotesRecord, space) }

// CopyRetained adds a topic's retained message, if it has one, to a queue.
func (b *Batch) CopyRetained(topic string, queue QueueID) {
	at := b.begin(copyRetainedRecord)
	b.end(at, appendNumbers(wire.AppendString(b.data, topic), uint64(queue)))
}

// ClearRetained removes a topic's retained message.
func (b *Batch) ClearRetained(topic string) { b.addStrings(clearRetainedRecord, topic) }

// CloseProducer lets a producer be forgotten after a few ticks.
func (b *Batch) CloseProducer(producer string) { b.addStrings(closeProducerRecord, producer) }

// Tick ages the producers, and forgets those silent for more than keep ticks.
func (b *Batch) Tick(keep uint64) { b.addNumbers(tickRecord, keep) }

// Upgrade switches newer apply rules on. Every member must have them.
func (b *Batch) Upgrade(rules uint64) { b.addNumbers(upgradeRecord, rules) }
