package history

import (
	"bufio"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"slices"

	"github.com/ferrymq/ferry/fsm"
)

// A file is frames: a CRC-32C of the rest, the size of the content (four bytes each), a kind, and the content.
//
//	head, then events with the parts of their bodies, and marks; once it is sealed also zones, rows and a tail
const (
	frameOverhead = 9
	maxFrameSize  = 4 * fsm.MaxEntrySize
)

// frameKind says what a frame holds. The values are stored.
type frameKind byte

const (
	headFrame  frameKind = iota + 1 // the format, the first index, the time at which it begins, and the cluster's id
	eventFrame                      // an Event
	partFrame                       // more of the body of the event before
	markFrame                       // an index up to which all events are in the file
	zonesFrame                      // see index
	rowFrame                        // likewise
	tailFrame                       // a summary, of fixed size
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// beginFrame is followed by appending the content, and then by endFrame with the length that dst had before.
func beginFrame(dst []byte, kind frameKind) []byte {
	return append(dst, 0, 0, 0, 0, 0, 0, 0, 0, byte(kind))
}

func endFrame(dst []byte, start int) []byte {
	frame := dst[start:]
	binary.LittleEndian.PutUint32(frame[4:], uint32(len(frame)-frameOverhead))
	binary.LittleEndian.PutUint32(frame, crc32.Checksum(frame[4:], castagnoli))
	return dst
}

func appendNumbers(dst []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		dst = binary.LittleEndian.AppendUint64(dst, n)
	}
	return dst
}

// numberAt returns the ith of the numbers that appendNumbers wrote.
func numberAt(data []byte, i int) uint64 { return binary.LittleEndian.Uint64(data[8*i:]) }

// frames reads a stretch of a file.
type frames struct {
	in     *bufio.Reader
	offset int64 // of the next frame
	buffer []byte
}

func (f *frames) reset(file io.ReaderAt, start, end int64, bufferSize int) *frames {
	section := io.NewSectionReader(file, start, end-start)
	if f.offset = start; f.in == nil || f.in.Size() != bufferSize {
		f.in = bufio.NewReaderSize(section, bufferSize)
	} else {
		f.in.Reset(section)
	}
	return f
}

// next returns io.EOF at the end. The content is good until the next call.
func (f *frames) next() (frameKind, []byte, error) {
	f.buffer = slices.Grow(f.buffer[:0], frameOverhead)[:frameOverhead]
	if _, err := io.ReadFull(f.in, f.buffer); errors.Is(err, io.ErrUnexpectedEOF) {
		return 0, nil, errDamaged
	} else if err != nil {
		return 0, nil, err
	}
	size := binary.LittleEndian.Uint32(f.buffer[4:])
	if size > maxFrameSize {
		return 0, nil, errDamaged
	}
	f.buffer = slices.Grow(f.buffer, int(size))[:frameOverhead+size]
	_, err := io.ReadFull(f.in, f.buffer[frameOverhead:])
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return 0, nil, errDamaged
	case err != nil:
		return 0, nil, err
	case binary.LittleEndian.Uint32(f.buffer) != crc32.Checksum(f.buffer[4:], castagnoli):
		return 0, nil, errDamaged
	}
	f.offset += int64(len(f.buffer))
	return frameKind(f.buffer[frameOverhead-1]), f.buffer[frameOverhead:], nil
}

// readFrame reads a frame whose place, kind and size are known.
func readFrame(file io.ReaderAt, offset int64, kind frameKind, size int) ([]byte, error) {
	if offset < 0 {
		return nil, errDamaged
	}
	found, content, err := new(frames).reset(file, offset, offset+int64(frameOverhead+size), frameOverhead+size).next()
	if errors.Is(err, io.EOF) || err == nil && (found != kind || len(content) != size) {
		return nil, errDamaged
	}
	return content, err
}
