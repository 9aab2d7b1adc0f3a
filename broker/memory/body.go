package memory

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
)

// PieceSize is the size in which large bodies are stored and streamed.
const PieceSize = 64 << 10

// smallPiece is the size in which they are streamed while memory is short.
const smallPiece = 8 << 10

// ErrUnreadable is wrapped by the error of a Body that cannot be read. That is no fault of the message's.
var ErrUnreadable = errors.New("a large body is out of reach")

// Body is a message's body that is not in memory, but in a Spool or the journal.
// It never changes, and is safe for concurrent use. Size, Retain and Release take nil for none.
type Body struct {
	source       io.ReaderAt
	offset, size int64
	spool        *Spool
	held         []byte // all of source, if that is in memory after all
}

// NewBody returns the body that source holds.
func NewBody(source io.ReaderAt, size int) *Body { return &Body{source: source, size: int64(size)} }

// BodyOf returns bytes as a body, whose pieces need no copying.
func BodyOf(data []byte) *Body {
	return &Body{source: bytes.NewReader(data), size: int64(len(data)), held: data}
}

// Size returns its length in bytes.
func (b *Body) Size() int {
	if b == nil {
		return 0
	}
	return int(b.size)
}

// From returns the body without its first bytes. The two are retained and released as one.
func (b *Body) From(offset int) *Body {
	return &Body{b.source, b.offset + int64(offset), b.size - int64(offset), b.spool, b.held}
}

// Retain keeps the body readable until a matching Release, and returns it.
func (b *Body) Retain() *Body {
	if b != nil && b.spool != nil {
		b.spool.holders.Add(1)
	}
	return b
}

// Release undoes Retain, or the making of a Spool.
func (b *Body) Release() {
	if b != nil && b.spool != nil {
		b.spool.release()
	}
}

// Share keeps the body readable for as long as anything refers to it, and returns it.
// It is for topic messages, whose holders are too many to count.
func (b *Body) Share() *Body {
	if b != nil && b.spool != nil {
		b.spool.share()
	}
	return b
}

// Err says why the body cannot be read, if that is known already.
func (b *Body) Err() error {
	if b == nil {
		return nil
	}
	return b.Read(nil, 0)
}

// Read fills p with the bytes from offset on.
func (b *Body) Read(p []byte, offset int) error {
	if _, err := b.source.ReadAt(p, b.offset+int64(offset)); err != nil {
		return fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	return nil
}

// Bytes reads all of it into memory, for which the caller should have room from Budget.Work.
func (b *Body) Bytes() ([]byte, error) {
	data := make([]byte, b.size)
	return data, b.Read(data, 0)
}

var pieces = sync.Pool{New: func() any { return new([PieceSize]byte) }}

// Each shows the body to use, a piece at a time, in a buffer that pool pays for.
func (b *Body) Each(pool *Pool, use func(piece []byte) error) error {
	if b.Size() > 0 && b.held != nil {
		for piece := range slices.Chunk(b.held[b.offset:], PieceSize) {
			if err := use(piece); err != nil {
				return err
			}
			runtime.Gosched()
		}
		return nil
	}
	var buffer []byte
	if pool.TryReserve(PieceSize) {
		defer pool.Release(PieceSize)
		piece := pieces.Get().(*[PieceSize]byte)
		defer pieces.Put(piece)
		buffer = piece[:]
	} else {
		buffer = make([]byte, smallPiece)
	}
	for offset := 0; offset < b.Size(); offset += len(buffer) {
		piece := buffer[:min(len(buffer), b.Size()-offset)]
		if err := b.Read(piece, offset); err != nil {
			return err
		}
		if err := use(piece); err != nil {
			return err
		}
		runtime.Gosched() // A small message needs several goroutines in turn, and each would wait behind every stream.
	}
	return nil
}
