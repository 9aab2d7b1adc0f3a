package main

import (
	"bufio"
	"fmt"
	"net"
	"time"
)

const (
	patience   = 30 * time.Second
	bufferSize = 256 << 10
)

// client is one protocol's producer or consumer. Failures are left in its wire.
type client interface {
	prepareToSend()
	send(n int)
	// confirmations reads one frame, and returns how many sends it confirms.
	confirmations() int

	subscribe()
	// consume reads one message and acknowledges it.
	consume()
	// finish returns once the acknowledgements are confirmed.
	finish()
}

// wire gathers output until it has to wait for input, and remembers its first failure.
type wire struct {
	conn net.Conn
	in   *bufio.Reader
	out  []byte
	err  error
}

func dial(address string) *wire {
	w := new(wire)
	w.conn, w.err = net.Dial("tcp", address)
	w.in = bufio.NewReaderSize(w, bufferSize)
	return w
}

func (w *wire) close() {
	if w.conn != nil {
		_ = w.conn.Close()
	}
}

func (w *wire) Read(p []byte) (n int, err error) {
	if w.err != nil {
		return 0, w.err
	}
	if err := w.conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}
	if len(w.out) > 0 {
		if _, err := w.conn.Write(w.out); err != nil {
			return 0, err
		}
		w.out = w.out[:0]
	}
	return w.conn.Read(p)
}

func (w *wire) fail(format string, args ...any) {
	if w.err == nil {
		w.err = fmt.Errorf(format, args...)
	}
}

// next returns n bytes, which are valid until the next read. After a failure they are zeros.
func (w *wire) next(n int) []byte {
	data, err := w.in.Peek(n)
	if err != nil {
		w.fail("reading: %w", err)
		return make([]byte, min(max(n, 0), bufferSize))
	}
	_, _ = w.in.Discard(n) // They are buffered.
	return data
}

// line returns the next line without its end.
func (w *wire) line() []byte {
	data, err := w.in.ReadSlice('\n')
	if err != nil {
		w.fail("reading: %w", err)
		return nil
	}
	return data[:len(data)-1]
}
