package memory

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Pool counts the bytes of one use against a limit. A nil Pool has none.
type Pool struct {
	limit int64
	used  atomic.Int64

	waiting atomic.Bool // spares Release the lock
	mu      sync.Mutex
	waiters []*waiter // in order of arrival
}

type waiter struct {
	size    int64
	granted chan struct{}
}

// TryReserve takes size bytes if they are free, and nobody waits for them.
func (p *Pool) TryReserve(size int64) bool {
	return p == nil || !p.waiting.Load() && p.take(size, false)
}

func (p *Pool) take(size int64, evenAlone bool) bool {
	for {
		used := p.used.Load()
		if used+size > p.limit && (!evenAlone || used > 0) {
			return false
		}
		if p.used.CompareAndSwap(used, used+size) {
			return true
		}
	}
}

// Count takes size bytes that are in memory already, even past the limit.
func (p *Pool) Count(size int64) {
	if p != nil {
		p.used.Add(size)
	}
}

// Holds reports whether size bytes are within the limit at all.
func (p *Pool) Holds(size int64) bool { return p == nil || size <= p.limit }

// Overdrawn reports whether more than the limit is counted.
func (p *Pool) Overdrawn() bool { return p != nil && p.used.Load() > p.limit }

// Reserve waits its turn for size bytes, and reports false if the timeout comes first. More than the
// limit is granted once the pool is unused. The caller must hold none of the pool, or two could wait for each other.
func (p *Pool) Reserve(size int64, timeout <-chan time.Time) bool {
	if p.TryReserve(size) {
		return true
	}
	w := &waiter{size, make(chan struct{})}
	p.mu.Lock()
	p.waiters = append(p.waiters, w)
	p.waiting.Store(true)
	p.grant()
	p.mu.Unlock()
	select {
	case <-w.granted:
		return true
	case <-timeout:
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.Index(p.waiters, w)
	if i >= 0 {
		p.waiters = slices.Delete(p.waiters, i, i+1)
		p.grant()
	}
	return i < 0
}

// Release gives bytes back.
func (p *Pool) Release(size int64) {
	if p == nil || size == 0 {
		return
	}
	if p.used.Add(-size); p.waiting.Load() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.grant()
	}
}

func (p *Pool) grant() {
	for len(p.waiters) > 0 && p.take(p.waiters[0].size, true) {
		close(p.waiters[0].granted)
		p.waiters = p.waiters[1:]
	}
	p.waiting.Store(len(p.waiters) > 0)
}
