// Package chunks frames a stream so that its reader never sees a byte that was not written,
// and notices if the end is missing. Snapshots and backups use it.
//
// A chunk is a length, a checksum and that many bytes. Each checksum continues the one before,
// so chunks cannot be lost or swapped. An empty chunk ends the stream.
package chunks

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
)

const (
	headerSize = 8
	maxSize    = 256 << 10
	firstSum   = 0x66657272 // not zero, so that zeros do not pass for an end
)

// ErrDamaged means that a stream is not what was written.
var ErrDamaged = errors.New("damaged")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func nextSum(sum uint32, length, payload []byte) uint32 {
	return crc32.Update(crc32.Update(sum, castagnoli, length), castagnoli, payload)
}

// Writer writes a stream.
type Writer struct {
	out   io.Writer
	chunk []byte
	sum   uint32
}

// NewWriter starts a stream on out.
func NewWriter(out io.Writer) *Writer {
	return &Writer{out: out, chunk: make([]byte, headerSize), sum: firstSum}
}

func (w *Writer) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), headerSize+maxSize-len(w.chunk))
		w.chunk, rest = append(w.chunk, rest[:n]...), rest[n:]
		if len(w.chunk) == headerSize+maxSize {
			if err := w.flush(); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

func (w *Writer) flush() error {
	chunk := w.chunk
	w.chunk = chunk[:headerSize]
	binary.LittleEndian.PutUint32(chunk, uint32(len(chunk)-headerSize))
	w.sum = nextSum(w.sum, chunk[:4], chunk[headerSize:])
	binary.LittleEndian.PutUint32(chunk[4:], w.sum)
	_, err := w.out.Write(chunk)
	return err
}

// Close ends the stream, and leaves the underlying writer open.
func (w *Writer) Close() error {
	if len(w.chunk) > headerSize {
		if err := w.flush(); err != nil {
			return err
		}
	}
	return w.flush()
}

// Reader reads a stream, and nothing beyond its end.
type Reader struct {
	in     io.Reader
	buffer []byte
	rest   []byte
	offset int64
	sum    uint32
	err    error
}

// NewReader reads the stream that starts in in.
func NewReader(in io.Reader) *Reader { return &Reader{in: in, sum: firstSum} }

func (r *Reader) Read(p []byte) (int, error) {
	if len(r.rest) == 0 && r.err == nil {
		r.err = r.next()
	}
	if r.err != nil {
		return 0, r.err
	}
	n := copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, nil
}

// Finish checks the rest of the stream. It also returns any earlier failure.
func (r *Reader) Finish() error {
	_, err := io.Copy(io.Discard, r)
	return err
}

func (r *Reader) next() error {
	var header [headerSize]byte
	if err := r.fill(header[:]); err != nil {
		return err
	}
	size := binary.LittleEndian.Uint32(header[:])
	if size > maxSize {
		return fmt.Errorf("%w: impossible length at byte %d", ErrDamaged, r.offset)
	}
	if int(size) > len(r.buffer) {
		r.buffer = make([]byte, size)
	}
	payload := r.buffer[:size]
	if err := r.fill(payload); err != nil {
		return err
	}
	if r.sum = nextSum(r.sum, header[:4], payload); r.sum != binary.LittleEndian.Uint32(header[4:]) {
		return fmt.Errorf("%w: wrong checksum at byte %d", ErrDamaged, r.offset)
	}
	if size == 0 {
		return io.EOF
	}
	r.rest, r.offset = payload, r.offset+headerSize+int64(size)
	return nil
}

func (r *Reader) fill(p []byte) error {
	_, err := io.ReadFull(r.in, p)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%w: it ends early, after byte %d", ErrDamaged, r.offset)
	}
	return err
}
