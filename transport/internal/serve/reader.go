package serve

import (
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"github.com/ferrymq/ferry/broker/memory"
)

// idleSize is the size of the buffer in which a connection waits for its next frame.
const idleSize = 4 << 10

// Reader buffers a connection's input so that frames can be parsed in place. It waits in a small
// buffer, borrows a larger one while input is plentiful, and grows past that as far as the node's
// memory budget allows. Check a frame's size against the listener's limits before asking for it.
//
// The bytes it returns may be changed, and stay valid until the next call that reads.
type Reader struct {
	// Timeout, if positive, is the longest that one read waits for the client.
	Timeout time.Duration
	// BeforeRead, if set, runs each time the buffered input is not enough, and its error ends the
	// read. It is the place to act on what was gathered from several frames.
	BeforeRead func() error

	conn net.Conn
	// client is conn, if that is a client's, and then the budget and frameTimeout are its.
	client       *Conn
	budget       *memory.Budget
	frameTimeout time.Duration
	midFrame     bool // the read deadline is that of a frame

	owned      int64 // of the budget, for a buffer that is not a loan
	buffer     []byte
	start, end int
	loan       loan
	idle       [idleSize]byte
}

// NewReader returns a Reader of conn.
func NewReader(conn net.Conn) *Reader {
	r := &Reader{conn: conn, frameTimeout: defaultFrameTimeout}
	if client, ok := conn.(*Conn); ok {
		r.client, r.budget, r.loan.budget = client, client.Memory, client.Memory.Input()
		r.frameTimeout = cmp.Or(client.Options.FrameTimeout, defaultFrameTimeout)
	}
	return r
}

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
	r.disown()
}

// fill reads once. If it is known, want is the size of the frame being read.
func (r *Reader) fill(want int) error {
	if r.BeforeRead != nil {
		if err := r.BeforeRead(); err != nil {
			return err
		}
	}
	if err := r.makeRoom(want); err != nil {
		return err
	}
	if err := r.setDeadline(); err != nil {
		return err
	}
	for {
		n, err := r.conn.Read(r.buffer[r.end:])
		r.end += n
		switch {
		case n > 0:
			return nil // An error that came with the bytes comes again at the next read.
		case errors.Is(err, io.EOF) && r.start < r.end:
			return io.ErrUnexpectedEOF
		case r.midFrame && errors.Is(err, os.ErrDeadlineExceeded) && !r.client.Interrupted():
			return limitReached("a frame stopped arriving: nothing came for %s", r.frameTimeout)
		case err != nil:
			return err
		}
	}
}

// setDeadline gives a frame that has begun a deadline even if the client may otherwise be silent for ever.
// Until the client has logged in, the deadline for that stands.
func (r *Reader) setDeadline() error {
	wasMidFrame := r.midFrame
	r.midFrame = r.start < r.end && r.client != nil && r.client.unhurried.Load() && (r.Timeout <= 0 || r.frameTimeout < r.Timeout)
	switch {
	case r.midFrame:
		return r.conn.SetReadDeadline(time.Now().Add(r.frameTimeout))
	case r.Timeout > 0:
		return r.conn.SetReadDeadline(time.Now().Add(r.Timeout))
	case wasMidFrame:
		return r.conn.SetReadDeadline(time.Time{})
	}
	return nil
}
