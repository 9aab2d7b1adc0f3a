package serve

import "sync"

// pooledSize is the size of the buffers that busy connections borrow.
const pooledSize = 256 << 10

type pooledBuffer [pooledSize]byte

var buffers = sync.Pool{New: func() any { return new(pooledBuffer) }}

// loan is a buffer that is taken from the pool when it is first needed.
type loan struct{ buffer *pooledBuffer }

func (l *loan) borrow() []byte {
	if l.buffer == nil {
		l.buffer = buffers.Get().(*pooledBuffer)
	}
	return l.buffer[:]
}

func (l *loan) giveBack() {
	if l.buffer != nil {
		buffers.Put(l.buffer)
		l.buffer = nil
	}
}
