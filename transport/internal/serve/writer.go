package serve

const (
	// flushSize leaves room in a pooled buffer for one more frame of ordinary size.
	flushSize = pooledSize - directSize - 16<<10
	// directSize is the size from which copying bytes costs more than a write of their own.
	directSize = 48 << 10
	// frugalSize takes the place of both while the budget has no buffer to lend.
	frugalSize = 8 << 10
)

// Writer gathers a round of output for one write, and holds no buffer between rounds.
// After an error every call returns that error. It is for one goroutine at a time.
type Writer struct {
	conn    *Conn
	pending []byte
	loan    loan
	err     error
}

// NewWriter returns a Writer to conn.
// Conn.Linger releases it, so that a round which failed midway keeps nothing of the budget.
func NewWriter(conn *Conn) *Writer {
	w := &Writer{conn: conn, loan: loan{budget: conn.Memory.Output()}}
	if earlier := conn.writer.Swap(w); earlier != nil { // of an OpenWire login that has ended
		earlier.Release()
	}
	return w
}

// Buffer returns the output gathered so far. Append to it, and give the result to Keep.
func (w *Writer) Buffer() []byte {
	if w.pending == nil {
		if w.pending = w.loan.borrow()[:0]; w.pending == nil {
			w.pending = make([]byte, 0, frugalSize/8)
		}
	}
	return w.pending
}

// Keep takes back what Buffer returned, with more appended. It writes if there is plenty.
func (w *Writer) Keep(buffer []byte) error {
	w.pending = buffer
	if len(buffer) >= flushSize || len(buffer) >= frugalSize && w.loan.buffer == nil {
		return w.Flush()
	}
	return w.err
}

// Write adds p to the output. A large p is not copied, but written at once.
func (w *Writer) Write(p []byte) (int, error) {
	if len(p) < frugalSize || len(p) < directSize && cap(w.Buffer()) == pooledSize {
		if err := w.Keep(append(w.Buffer(), p...)); err != nil {
			return 0, err
		}
		return len(p), nil
	}
	if err := w.Flush(); err != nil {
		return 0, err
	}
	var n int
	n, w.err = w.conn.Write(p)
	return n, w.err
}

// Release gives up the buffer, and whatever has not been written.
func (w *Writer) Release() {
	w.pending = nil
	w.loan.giveBack()
}

// Flush writes the output gathered so far.
func (w *Writer) Flush() error {
	if len(w.pending) > 0 && w.err == nil {
		_, w.err = w.conn.Write(w.pending)
	}
	w.Release()
	return w.err
}
