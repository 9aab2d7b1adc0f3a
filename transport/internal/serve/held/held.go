// Package held sets aside the sends that a limit holds back, so that a connection's reader can go on
// to the acknowledgements that will make room.
package held

import (
	"sync"
	"sync/atomic"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	// MaxBytes is how much one connection may have set aside. Past it the reader itself waits.
	MaxBytes = 16 << 20
	// frugalBytes takes its place while the node is short of memory for input.
	frugalBytes = 128 << 10
	// stepOverhead and lineOverhead stand for a step's closure and a line's goroutine.
	stepOverhead = 512
	lineOverhead = 8 << 10
)

// Sends are one connection's held sends, and the steps that must not overtake them. They wait in
// lines, such as one for each producer, and each line has a goroutine that takes its steps in order.
// Only the reader adds to them. The zero value is ready to use.
type Sends[Line comparable] struct {
	// Budget, if set, counts what is held.
	Budget *memory.Pool

	any atomic.Bool // spares the usual send the lock

	mu      sync.Mutex
	changed sync.Cond
	lines   map[Line][]step // the first step of each is running
	bytes   int
}

type step struct {
	run  func()
	size int
}

// Any reports whether anything is held.
func (s *Sends[Line]) Any() bool { return s.any.Load() }

// Has reports whether a step of that line has yet to finish.
func (s *Sends[Line]) Has(line Line) bool {
	if !s.Any() {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.lines[line]) > 0
}

// Add runs a step that keeps size bytes in memory, after the line's earlier ones.
// It then waits while the connection holds too much, so the caller must hold no lock that a step takes.
func (s *Sends[Line]) Add(line Line, size int, run func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lines == nil {
		s.lines, s.changed.L = map[Line][]step{}, &s.mu
	}
	size += stepOverhead
	if len(s.lines[line]) == 0 {
		size += lineOverhead
		go s.work(line)
	}
	s.lines[line] = append(s.lines[line], step{run, size})
	s.bytes += size
	s.Budget.Count(int64(size))
	s.any.Store(true)
	for s.bytes > MaxBytes || s.bytes > frugalBytes && s.Budget.Overdrawn() {
		s.changed.Wait()
	}
}

func (s *Sends[Line]) work(line Line) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.lines[line]) > 0 {
		next := s.lines[line][0]
		s.mu.Unlock()
		next.run()
		s.mu.Lock()
		s.lines[line][0] = step{}
		s.lines[line] = s.lines[line][1:]
		s.bytes -= next.size
		s.Budget.Release(int64(next.size))
		s.changed.Broadcast()
	}
	delete(s.lines, line)
	s.any.Store(len(s.lines) > 0)
}

// WaitFor returns once a line is empty.
func (s *Sends[Line]) WaitFor(line Line) { s.waitUntil(func() bool { return len(s.lines[line]) == 0 }) }

// Wait returns once nothing is held. Closing the broker's session ends every held send at once.
func (s *Sends[Line]) Wait() { s.waitUntil(func() bool { return len(s.lines) == 0 }) }

func (s *Sends[Line]) waitUntil(done func() bool) {
	if !s.Any() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for !done() {
		s.changed.Wait()
	}
}

// Keep copies a send out of the read buffer. It returns the function that makes it, once, and the size to Add it with.
func Keep(session *broker.Session, m *message.Message, options broker.SendOptions, frameSize int) (send func() error, size int) {
	kept := m.Clone()
	options.NoHold = false
	return func() error {
		defer options.Large.Release()
		return session.Send(kept, options)
	}, frameSize + CostOf(options.Large.Retain())
}

// CostOf returns the size that stands for a spooled body, which bounds a connection's open files.
func CostOf(large *memory.Body) int { return min(large.Size(), memory.PieceSize) }
