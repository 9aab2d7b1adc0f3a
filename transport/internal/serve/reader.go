package serve

import (
	"errors"
	"io"
	"net"
	"time"
)

// idleSize is the size of the buffer in which a connection waits for its next frame.
const idleSize = 4 << 10

// Reader buffers a connection's input so that frames can be parsed in place. It waits in a small
// buffer, borrows a larger one while input is plentiful, and grows past that only as bytes really
// arrive. It sets no limit of its own: check a frame's size before asking for it.
//
// The bytes it returns may be changed, and stay valid until the next call that reads.
type Reader struct {
	// Timeout, if positive, is the longest that one read waits for the client.
	Timeout time.Duration
	// BeforeRead, if set, runs each time the buffered input is not enough, and its error ends the
	// read. It is the place to act on what was gathered from several frames.
	BeforeRead func() error

	conn       net.Conn
	buffer     []byte
	start, end int
	loan       loan
	idle       [idleSize]byte
}

// NewReader returns a Reader of conn.
func NewReader(conn net.Conn) *Reader { return &Reader{conn: conn} }

// Buffered returns the input that has arrived and is not yet discarded.
func (r *Reader) Buffered() []byte { return r.buffer[r.start:r.end:r.end] }

// Discard drops the first n bytes of Buffered.
func (r *Reader) Discard(n int) { r.start += n }

// Fill waits until Buffered is longer.
func (r *Reader) Fill() error { return r.fill(0) }

// Peek waits for n bytes, and returns them without discarding them.
func (r *Reader) Peek(n int) ([]byte, error) {
	for r.end-r.start < n {
		if err := r.fill(n); err != nil {
			return nil, err
		}
	}
	return r.buffer[r.start : r.start+n : r.start+n], nil
}

// Next waits for n bytes, and returns and discards them.
func (r *Reader) Next(n int) ([]byte, error) {
	data, err := r.Peek(n)
	r.start += len(data)
	return data, err
}

// Release gives up the buffer and whatever is in it.
func (r *Reader) Release() {
	r.buffer, r.start, r.end = r.idle[:], 0, 0
	r.loan.giveBack()
}

// fill reads once. If it is known, want is the size of the frame being read.
func (r *Reader) fill(want int) error {
	if r.BeforeRead != nil {
		if err := r.BeforeRead(); err != nil {
			return err
		}
	}
	r.makeRoom(want)
	if r.Timeout > 0 {
		if err := r.conn.SetReadDeadline(time.Now().Add(r.Timeout)); err != nil {
			return err
		}
	}
	for {
		n, err := r.conn.Read(r.buffer[r.end:])
		r.end += n
		switch {
		case n > 0:
			return nil // An error that came with the bytes comes again at the next read.
		case errors.Is(err, io.EOF) && r.start < r.end:
			return io.ErrUnexpectedEOF
		case err != nil:
			return err
		}
	}
}

func (r *Reader) makeRoom(want int) {
	held := r.Buffered()
	switch size := len(r.buffer); {
	case len(held) == 0:
		r.Release()
	case size < pooledSize && r.end == size, size > pooledSize && r.start > 0 && len(held) < pooledSize/2:
		r.moveTo(r.loan.borrow())
	case len(held) == size:
		grown := 4 * size
		if want > 0 && want <= 2*grown {
			grown = want + idleSize // The slack takes the start of the next frame.
		}
		r.moveTo(make([]byte, grown))
		r.loan.giveBack()
	case r.start > 0:
		r.moveTo(r.buffer)
	}
}

func (r *Reader) moveTo(buffer []byte) {
	n := copy(buffer, r.Buffered())
	r.buffer, r.start, r.end = buffer, 0, n
}
