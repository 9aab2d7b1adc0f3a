package serve

import (
	"bytes"
	"fmt"
	"runtime"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/memory"
)

// How a Reader finds room for a frame: in memory as far as the budget goes, and otherwise in a spool.

const (
	// SmallFrame is the size up to which a frame needs no leave from the budget. Acknowledgements never wait.
	SmallFrame = 16 << 10
	// LargeFrame is the size from which a body goes to a spool, however much memory is free.
	LargeFrame = 2 << 20
)

// Fits reports whether a frame of that size, which starts Buffered, has room in memory.
// If not, Spool should take its body.
func (r *Reader) Fits(size int) bool {
	switch {
	case size <= SmallFrame || size <= len(r.buffer):
		return true
	case size <= pooledSize:
		return r.moveToLoan()
	}
	size += idleSize // The slack takes the start of the next frame.
	if size > LargeFrame+idleSize || !r.loan.budget.TryReserve(int64(size)) {
		return false
	}
	r.moveToOwn(size)
	return true
}

// Spool takes size bytes out of the input, from an offset in Buffered on, and waits for those
// that have not arrived. What follows them closes the gap. The caller releases the body.
func (r *Reader) Spool(offset, size int) (*memory.Body, error) {
	return r.spool(offset, func(data []byte, taken int) (int, bool) {
		n := min(len(data), size-taken)
		return n, taken+n == size
	})
}

// SpoolUntil is Spool for the bytes before a delimiter. It stops early once it has more than limit.
func (r *Reader) SpoolUntil(offset int, delimiter byte, limit int) (*memory.Body, error) {
	return r.spool(offset, func(data []byte, taken int) (int, bool) {
		if n := bytes.IndexByte(data, delimiter); n >= 0 {
			return n, true
		}
		return len(data), taken+len(data) > limit
	})
}

func (r *Reader) spool(offset int, measure func(data []byte, taken int) (n int, last bool)) (*memory.Body, error) {
	spool := r.budget.NewSpool()
	for {
		data := r.Buffered()[offset:]
		n, last := measure(data, spool.Size())
		spool.Add(data[:n])
		copy(data, data[n:])
		if r.end -= n; last {
			return spool.Body(), nil
		}
		if offset <= SmallFrame/2 && r.owned > 0 { // It grew for a body that it no longer holds.
			r.moveTo(make([]byte, SmallFrame))
			r.disown()
		}
		if len(r.buffer) < pooledSize && !r.moveToLoan() && len(r.buffer) < SmallFrame {
			r.moveTo(make([]byte, SmallFrame))
		}
		runtime.Gosched() // as memory.Body.Each does
		if err := r.fill(0); err != nil {
			spool.Body().Release()
			return nil, err
		}
	}
}

// makeRoom leaves room for a read. If it is known, want is the size of the frame being read.
func (r *Reader) makeRoom(want int) error {
	held, size := r.end-r.start, len(r.buffer)
	switch {
	case held == 0:
		r.Release()
	case size < pooledSize && r.end == size && r.moveToLoan():
	case size > pooledSize && r.start > 0 && held < pooledSize/2 && want <= pooledSize && r.moveToLoan():
	case held == size && size < SmallFrame:
		r.moveTo(make([]byte, SmallFrame))
	case held == size:
		return r.grow(want)
	case r.start > 0:
		r.moveTo(r.buffer)
	}
	return nil
}

// grow is for a frame that is long and cannot be spooled, as one with many headers is. It waits for the budget.
func (r *Reader) grow(want int) error {
	size := 4 * len(r.buffer)
	if want > 0 && want <= 2*size {
		size = want + idleSize
	}
	// Whoever waits must hold nothing, so the buffer goes uncounted until it is replaced.
	if r.loan.buffer != nil {
		r.moveTo(bytes.Clone(r.Buffered()))
		r.loan.giveBack()
	}
	r.disown()
	if !r.loan.budget.Holds(int64(size)) || !r.loan.budget.Reserve(int64(size), time.After(r.frameTimeout)) {
		return limitReached("there is no memory for a frame of over %d bytes: max_memory is %s", r.end-r.start, memory.Size(r.budget.Limit()))
	}
	r.moveToOwn(size)
	return nil
}

func (r *Reader) moveToLoan() bool {
	buffer := r.loan.borrow()
	if buffer != nil {
		r.moveTo(buffer)
		r.disown()
	}
	return buffer != nil
}

// moveToOwn moves to a new buffer, whose size has been reserved.
func (r *Reader) moveToOwn(size int) {
	r.moveTo(make([]byte, size))
	r.loan.giveBack()
	r.disown()
	r.owned = int64(size)
}

func (r *Reader) disown() {
	r.loan.budget.Release(r.owned)
	r.owned = 0
}

func (r *Reader) moveTo(buffer []byte) {
	n := copy(buffer, r.Buffered())
	r.buffer, r.start, r.end = buffer, 0, n
}

func limitReached(format string, args ...any) error {
	return &broker.Error{Code: broker.LimitReached, Text: fmt.Sprintf(format, args...)}
}
