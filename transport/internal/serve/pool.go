package serve

import (
	"sync"

	"github.com/ferrymq/ferry/broker/memory"
)

// pooledSize is the size of the buffers that busy connections borrow.
const pooledSize = 256 << 10

type pooledBuffer [pooledSize]byte

var buffers = sync.Pool{New: func() any { return new(pooledBuffer) }}

// loan is a buffer that is taken from the pool when it is first needed.
type loan struct {
	budget *memory.Pool
	buffer *pooledBuffer
}

// borrow returns nil if the budget has no room.
func (l *loan) borrow() []byte {
	if l.buffer == nil {
		if !l.budget.TryReserve(pooledSize) {
			return nil
		}
		l.buffer = buffers.Get().(*pooledBuffer)
	}
	return l.buffer[:]
}

func (l *loan) giveBack() {
	if l.buffer != nil {
		buffers.Put(l.buffer)
		l.budget.Release(pooledSize)
		l.buffer = nil
	}
}
