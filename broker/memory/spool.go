package memory

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"sync/atomic"
)

// MaxSpooled bounds the bytes of all of a node's spools.
const MaxSpooled = 4 << 30

type spoolSpace struct {
	dir   string
	bytes Pool
	// shared weighs the spools that were left to the garbage collector since it was last called.
	shared atomic.Int64
}

// Spool takes a large body as it arrives, into a file that has no name and so outlasts no crash.
// It keeps its first failure for the Body to report, so that a caller can read its frame to the end.
type Spool struct {
	budget  *Budget
	file    *spoolFile
	size    int64
	err     error
	holders atomic.Int32
	cleanup runtime.Cleanup
}

// spoolFile is apart from its Spool so that it can be closed once that is garbage.
type spoolFile struct {
	*os.File
	space    *Pool
	reserved int64
	named    bool
}

// NewSpool returns an empty spool, which ends with the Release of its Body.
func (b *Budget) NewSpool() *Spool {
	s, dir := &Spool{budget: b, file: new(spoolFile)}, ""
	if b != nil {
		dir, s.file.space = b.spools.dir, &b.spools.bytes
	}
	if s.file.File, s.err = os.CreateTemp(dir, "spool-*"); s.err == nil {
		s.file.named = os.Remove(s.file.Name()) != nil // Windows removes no open file.
	}
	s.holders.Store(1)
	s.cleanup = runtime.AddCleanup(s, (*spoolFile).close, s.file) // for a shared one
	return s
}

// Add appends to the body.
func (s *Spool) Add(data []byte) {
	size := int64(len(data))
	switch s.size += size; {
	case s.err != nil:
	case !s.file.space.TryReserve(size):
		s.err = fmt.Errorf("large messages in transit have reached their limit of %s on disk", Size(MaxSpooled))
	default:
		s.file.reserved += size
		_, s.err = s.file.Write(data)
	}
}

// Size returns how many bytes were added.
func (s *Spool) Size() int { return int(s.size) }

// Body returns all that was added.
func (s *Spool) Body() *Body { return &Body{source: s, size: s.size, spool: s} }

// ReadAt implements io.ReaderAt.
func (s *Spool) ReadAt(p []byte, offset int64) (int, error) {
	if s.err != nil {
		return 0, s.err
	}
	defer runtime.KeepAlive(s)
	n, err := s.file.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return n, err
}

func (s *Spool) share() {
	// The collector does not see what a spool costs, so it is called after every few.
	const leastWeight, mostWeight = 4 << 20, 256 << 20
	if s.holders.Add(1); s.budget != nil && s.budget.spools.shared.Add(max(s.size, leastWeight)) >= mostWeight {
		s.budget.spools.shared.Store(0)
		go runtime.GC()
	}
}

func (s *Spool) release() {
	if s.holders.Add(-1) == 0 {
		s.cleanup.Stop()
		s.file.close()
	}
}

func (f *spoolFile) close() {
	f.space.Release(f.reserved)
	if f.File == nil {
		return
	}
	_ = f.Close() // Nothing in it is wanted any more.
	if f.named {
		_ = os.Remove(f.Name())
	}
}
