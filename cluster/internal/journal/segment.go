package journal

import (
	"encoding/binary"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/fsm"
)

// A segment is a row of writes. Each starts on a block boundary with a mark, so that tearing it
// cannot harm an earlier one, and is followed by a block with an end mark, which the next replaces.
const (
	segmentMagic    = "FRYS"
	markSize        = 28
	entryHeaderSize = 36
	sectorSize      = 512

	maxExtensionsSize = 1<<16 - 1
	maxIndex          = (1<<64-1)/fsm.MaxEntrySize - 1 // the last whose addresses fit
	maxWriteSize      = 4 << 20
	// maxSegmentBytes bounds how much of a file can matter, however large it is found to be.
	maxSegmentBytes = maxSegmentSize + 2*maxWriteSize
)

var le = binary.LittleEndian

type markKind uint16

const (
	noMark markKind = iota
	writeMark
	endMark
)

// putMark fills the start of block. length is that of the entries which follow.
func putMark(block []byte, kind markKind, generation uint64, offset int64, length int) {
	copy(block, segmentMagic)
	le.PutUint16(block[4:], formatVersion)
	le.PutUint16(block[6:], uint16(kind))
	le.PutUint64(block[8:], generation)
	le.PutUint32(block[16:], uint32(offset))
	le.PutUint32(block[20:], uint32(length))
	le.PutUint32(block[24:], checksum(generation, block[:24]))
}

func parseMark(segment []byte, generation uint64, offset int64) (kind markKind, length int64) {
	if offset+markSize > int64(len(segment)) {
		return noMark, 0
	}
	b := segment[offset:]
	if le.Uint64(b[8:]) != generation || int64(le.Uint32(b[16:])) != offset ||
		le.Uint32(b[24:]) != checksum(generation, b[:24]) {
		return noMark, 0
	}
	return markKind(le.Uint16(b[6:])), int64(le.Uint32(b[20:]))
}

func entrySize(log *raft.Log) int { return entryHeaderSize + len(log.Data) + len(log.Extensions) }

// putEntry fills b, which has the entry's size.
func putEntry(b []byte, generation uint64, log *raft.Log) {
	var appendedAt int64
	if !log.AppendedAt.IsZero() {
		appendedAt = log.AppendedAt.UnixNano()
	}
	le.PutUint32(b[4:], uint32(len(log.Data)))
	le.PutUint16(b[8:], uint16(len(log.Extensions)))
	le.PutUint16(b[10:], uint16(log.Type))
	le.PutUint64(b[12:], log.Index)
	le.PutUint64(b[20:], log.Term)
	le.PutUint64(b[28:], uint64(appendedAt))
	copy(b[entryHeaderSize:], log.Data)
	copy(b[entryHeaderSize+len(log.Data):], log.Extensions)
	le.PutUint32(b, checksum(generation, b[checksumSize:]))
}

// claimedSize returns the size that an unchecked header gives its entry, or 0 if none can have it.
func claimedSize(header []byte) int {
	if len(header) < entryHeaderSize || le.Uint32(header[4:]) > fsm.MaxEntrySize {
		return 0
	}
	return entryHeaderSize + int(le.Uint32(header[4:])) + int(le.Uint16(header[8:]))
}

// parseEntry checks the entry at the start of b and returns its size, or 0. log points into b.
func parseEntry(b []byte, generation uint64, log *raft.Log) int {
	size := claimedSize(b)
	if size == 0 || size > len(b) || le.Uint32(b) != checksum(generation, b[checksumSize:size]) {
		return 0
	}
	*log = raft.Log{Type: raft.LogType(le.Uint16(b[10:])), Index: le.Uint64(b[12:]), Term: le.Uint64(b[20:])}
	if appendedAt := int64(le.Uint64(b[28:])); appendedAt != 0 {
		log.AppendedAt = time.Unix(0, appendedAt)
	}
	dataEnd := size - int(le.Uint16(b[8:]))
	if dataEnd > entryHeaderSize {
		log.Data = b[entryHeaderSize:dataEnd:dataEnd]
	}
	if size > dataEnd {
		log.Extensions = b[dataEnd:size:size]
	}
	return size
}

// A sealed segment's index follows its end mark: the offset of each entry, and a checksum.
func (f *file) indexAt() int64   { return f.end + disk.BlockSize }
func (f *file) indexSize() int64 { return 4*int64(f.count) + checksumSize }

func encodeIndex(f *file) []byte {
	b := make([]byte, 0, roundUp(f.indexSize()))
	for _, offset := range f.offsets {
		b = le.AppendUint32(b, offset)
	}
	return le.AppendUint32(b, checksum(f.generation, b))[:cap(b)]
}

func parseIndex(b []byte, generation uint64) (offsets []uint32, ok bool) {
	b, ok = checked(b, generation)
	offsets = make([]uint32, len(b)/4)
	for i := range offsets {
		offsets[i] = le.Uint32(b[4*i:])
	}
	return offsets, ok
}

// checked returns b without the checksum at its end, if that is right.
func checked(b []byte, generation uint64) ([]byte, bool) {
	body := len(b) - checksumSize
	if body < 0 || le.Uint32(b[body:]) != checksum(generation, b[:body]) {
		return nil, false
	}
	return b[:body], true
}

// ending says how a segment's valid entries end.
type ending int

const (
	cleanEnd   ending = iota // at an end mark
	tornEnd                  // in the last write: a power cut, or damage that looks just like one
	damagedEnd               // in a way that no power cut explains
)

// scan is what reading a segment from its start found.
type scan struct {
	first   uint64
	offsets []uint32
	end     int64 // of the last write that gave an entry, or was whole

	ending ending
	at     int64 // of the first bad byte's record
	reason string
}

func scanSegment(segment []byte, generation uint64) scan {
	var s scan
	for {
		start := s.end
		kind, length := parseMark(segment, generation, start)
		switch {
		case kind == endMark:
			s.stop(cleanEnd, start, "a write is missing")
		case kind != writeMark || length > maxWriteSize:
			s.stop(tornEnd, start, "the start of a write is not valid")
		case s.addEntries(segment, generation, start, length):
			continue
		}
		switch {
		case hasWriteAfter(segment, generation, start): // A write starts only once the last is synced.
			s.ending, s.reason = damagedEnd, s.reason+", and valid data follows"
		case s.ending == tornEnd && (len(segment) == 0 || len(segment)%sectorSize != 0): // No write leaves such a size.
			s.stop(damagedEnd, int64(len(segment)), "the file was cut short")
		}
		return s
	}
}

func (s *scan) stop(how ending, at int64, reason string) { s.ending, s.at, s.reason = how, at, reason }

// addEntries takes the entries of the write at start, and reports whether all were valid.
func (s *scan) addEntries(segment []byte, generation uint64, start, length int64) bool {
	end := start + markSize + length
	write := segment[:min(end, int64(len(segment)))]
	for at := start + markSize; at < end; {
		var log raft.Log
		size := parseEntry(write[at:], generation, &log)
		if len(s.offsets) == 0 && size > 0 {
			s.first = log.Index
		}
		if size == 0 || log.Index != s.first+uint64(len(s.offsets)) || log.Index == 0 || log.Index > maxIndex {
			s.stop(tornEnd, at, s.badEntry())
			return false
		}
		s.offsets, s.end = append(s.offsets, uint32(at)), roundUp(end)
		at += int64(size)
	}
	s.end = roundUp(end)
	return true
}

func (s *scan) badEntry() string {
	if len(s.offsets) == 0 {
		return "its first entry fails its checksum"
	}
	return fmt.Sprintf("entry %d fails its checksum", s.first+uint64(len(s.offsets)))
}

func hasWriteAfter(segment []byte, generation uint64, start int64) bool {
	for at := start + disk.BlockSize; at < int64(len(segment)); at += disk.BlockSize {
		if kind, _ := parseMark(segment, generation, at); kind == writeMark {
			return true
		}
	}
	return false
}
