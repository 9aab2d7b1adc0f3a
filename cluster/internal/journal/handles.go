package journal

import (
	"sync"

	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/fsm"
)

// maxOpenFiles bounds the files kept open for reading. Each read in progress may hold one more.
const maxOpenFiles = 128

// handle is a file that is open for reading, with its index once that has been needed.
type handle struct {
	disk.File
	generation uint64
	users      int // guarded by handles.mu, as is lastUse
	lastUse    uint64

	mu      sync.Mutex
	loaded  bool
	offsets []uint32      // a segment's
	fences  []fsm.Address // a pack's
}

// handles keeps the most recently read files open.
type handles struct {
	mu     sync.Mutex
	open   map[uint64]*handle // by generation
	uses   uint64
	closed bool
}

func (hs *handles) acquire(j *Journal, f *file) (*handle, error) {
	if h, err := hs.use(f.generation, nil); h != nil || err != nil {
		return h, err
	}
	opened, err := j.fs.Open(j.path(f), disk.Read)
	if err != nil {
		return nil, j.readError(f, 0, err)
	}
	h, err := hs.use(f.generation, opened)
	if h == nil || h.File != opened {
		_ = opened.Close()
	}
	hs.trim(maxOpenFiles)
	return h, err
}

// use returns the generation's handle. If there is none, it makes one from opened, unless that is nil.
func (hs *handles) use(generation uint64, opened disk.File) (*handle, error) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if hs.closed {
		return nil, ErrClosed
	}
	h := hs.open[generation]
	if h == nil && opened != nil {
		if hs.open == nil {
			hs.open = map[uint64]*handle{}
		}
		h = &handle{File: opened, generation: generation}
		hs.open[generation] = h
	}
	if h != nil {
		hs.uses++
		h.users, h.lastUse = h.users+1, hs.uses
	}
	return h, nil
}

func (hs *handles) release(h *handle) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	h.users--
}

// trim closes idle files, the least recently used first, until at most limit are open.
func (hs *handles) trim(limit int) {
	for h := hs.takeOldest(limit); h != nil; h = hs.takeOldest(limit) {
		_ = h.Close()
	}
}

func (hs *handles) takeOldest(limit int) (oldest *handle) {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if len(hs.open) <= limit {
		return nil
	}
	for _, h := range hs.open {
		if h.users == 0 && (oldest == nil || h.lastUse < oldest.lastUse) {
			oldest = h
		}
	}
	if oldest != nil {
		delete(hs.open, oldest.generation)
	}
	return oldest
}

// forget closes a file that nobody is reading.
func (hs *handles) forget(f *file) {
	hs.mu.Lock()
	h := hs.open[f.generation]
	delete(hs.open, f.generation)
	hs.mu.Unlock()
	if h != nil {
		_ = h.Close()
	}
}

// shut closes all files for good. Nobody is reading.
func (hs *handles) shut() {
	hs.mu.Lock()
	hs.closed = true
	hs.mu.Unlock()
	hs.trim(0)
}
