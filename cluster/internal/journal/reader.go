package journal

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
)

// reader finds things on disk. No file is taken away while one is open, so it must be short-lived.
type reader struct {
	j        *Journal
	packs    packSet
	uncached bool // read the disk itself, and leave the page cache alone

	segment *file   // a copy of the last one looked up
	handle  *handle // the last one used
	pages   map[*file]indexPage
}

// indexPage is the page of a pack's index that was searched last.
type indexPage struct {
	records   []byte
	low, high fsm.Address
}

// place is where a blob lies.
type place struct {
	file   *file
	offset int64
}

func (j *Journal) newReader() *reader {
	j.reuse.RLock()
	j.mu.Lock()
	defer j.mu.Unlock()
	return &reader{j: j, packs: j.packs}
}

func (r *reader) close() {
	r.releaseHandle()
	r.j.reuse.RUnlock()
}

func (r *reader) releaseHandle() {
	if r.handle != nil {
		r.j.handles.release(r.handle)
		r.handle = nil
	}
}

func (r *reader) open(f *file) (h *handle, err error) {
	if r.handle == nil || r.handle.generation != f.generation {
		r.releaseHandle()
		r.handle, err = r.j.handles.acquire(r.j, f)
	}
	return r.handle, err
}

func (r *reader) readAt(f *file, b []byte, offset int64) error {
	h, err := r.open(f)
	if err != nil {
		return err
	}
	if n, err := h.ReadAt(b, offset); n < len(b) {
		return r.j.readError(f, offset+int64(n), err)
	}
	return nil
}

func (r *reader) findSegment(index uint64) *file {
	if r.segment != nil && r.segment.first <= index && index <= r.segment.last {
		return r.segment
	}
	r.j.mu.Lock()
	defer r.j.mu.Unlock()
	found := findSegment(r.j.segments, index)
	if found == nil {
		return nil
	}
	r.segment = new(*found)
	return r.segment
}

// locate fails with ErrGone or a *Damage. The newest pack wins, as it may heal what the others hold.
func (r *reader) locate(blob fsm.Blob) (place, error) {
	if at, err := r.locateInPacks(blob); !errors.Is(err, ErrGone) {
		return at, err
	}
	segment := r.findSegment(blob.At.Index())
	if segment == nil {
		return place{}, ErrGone
	}
	offset, err := r.entryOffset(segment, blob.At.Index())
	return place{segment, offset + entryHeaderSize + int64(blob.At.Offset())}, err
}

func (r *reader) locateInPacks(blob fsm.Blob) (place, error) {
	for _, pack := range r.packs.covering(blob.At) {
		page, err := r.indexPage(pack, blob.At)
		if err != nil {
			return place{}, err
		}
		if offset, found := searchPage(page, blob); found {
			return place{pack, offset}, nil
		}
	}
	return place{}, ErrGone
}

// indexPage returns the records of the page that would list an address within the pack's span.
func (r *reader) indexPage(pack *file, at fsm.Address) ([]byte, error) {
	if page, ok := r.pages[pack]; ok && page.low <= at && at <= page.high {
		return page.records, nil
	}
	h, err := r.load(pack)
	if err != nil {
		return nil, err
	}
	n, exact := slices.BinarySearch(h.fences, at)
	if !exact {
		n--
	}
	offset, size := pack.pageExtent(n)
	stored := make([]byte, size)
	if err := r.readAt(pack, stored, offset); err != nil {
		return nil, err
	}
	records, ok := checked(stored, pack.pageSeed(n))
	if !ok {
		return nil, r.j.damage(pack, offset, "a page of its index fails its checksum")
	}
	page := indexPage{records: records, low: h.fences[n], high: fsm.Address(pack.last)}
	if n+1 < len(h.fences) {
		page.high = h.fences[n+1] - 1
	}
	if r.pages == nil {
		r.pages = map[*file]indexPage{}
	}
	r.pages[pack] = page
	return records, nil
}

func (r *reader) entryOffset(segment *file, index uint64) (int64, error) {
	offsets := segment.offsets
	if offsets == nil {
		h, err := r.load(segment)
		if err != nil {
			return 0, err
		}
		offsets = h.offsets
	}
	if n := index - segment.first; n < uint64(len(offsets)) {
		return int64(offsets[n]), nil
	}
	return 0, r.j.damage(segment, segment.indexAt(), fmt.Sprintf("neither its index nor a scan finds entry %d", index))
}

// load returns a sealed file's handle with its index.
func (r *reader) load(f *file) (*handle, error) {
	h, err := r.open(f)
	if err != nil {
		return nil, err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.loaded:
	case f.is(isPack):
		h.fences, err = r.readFences(f)
	default:
		h.offsets, err = r.readOffsets(f)
	}
	h.loaded = err == nil
	return h, err
}

func (r *reader) readFences(pack *file) ([]fsm.Address, error) {
	stored := make([]byte, pack.fencesSize())
	if err := r.readAt(pack, stored, pack.fencesAt()); err != nil {
		return nil, err
	}
	fences, ok := parseFences(stored, pack.generation)
	if !ok {
		return nil, r.j.damage(pack, pack.fencesAt(), "its index fails its checksum")
	}
	return fences, nil
}

// readOffsets falls back on a scan, because the index says nothing that the entries do not.
func (r *reader) readOffsets(segment *file) ([]uint32, error) {
	if segment.is(isIndexed) {
		stored := make([]byte, segment.indexSize())
		if r.readAt(segment, stored, segment.indexAt()) == nil {
			if offsets, ok := parseIndex(stored, segment.generation); ok {
				return offsets, nil
			}
		}
	}
	found, err := r.scan(segment)
	return found.offsets, err
}

func (r *reader) scan(segment *file) (scan, error) {
	h, err := r.open(segment)
	if err != nil {
		return scan{}, err
	}
	stored := make([]byte, min(segment.size, maxSegmentBytes))
	n, err := h.ReadAt(stored, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return scan{}, r.j.readError(segment, int64(n), err)
	}
	return scanSegment(stored[:n], segment.generation), nil
}

// entry reads a log entry into buffer, or into a larger one, which it returns.
func (r *reader) entry(index uint64, log *raft.Log, buffer []byte) ([]byte, error) {
	segment := r.findSegment(index)
	if segment == nil {
		return buffer, raft.ErrLogNotFound
	}
	buffer, err := r.entryIn(segment, index, log, buffer)
	if damage, ok := errors.AsType[*Damage](err); ok {
		damage.Index = index
	}
	return buffer, err
}

func (r *reader) entryIn(segment *file, index uint64, log *raft.Log, buffer []byte) ([]byte, error) {
	offset, err := r.entryOffset(segment, index)
	if err != nil {
		return buffer, err
	}
	var header [entryHeaderSize]byte
	if err := r.readAt(segment, header[:], offset); err != nil {
		return buffer, err
	}
	size := claimedSize(header[:])
	buffer = slices.Grow(buffer[:0], size)[:size]
	if err := r.readThrough(segment, buffer, offset); err != nil {
		return buffer, err
	}
	if parseEntry(buffer, segment.generation, log) == 0 || log.Index != index {
		return buffer, r.j.damage(segment, offset, fmt.Sprintf("entry %d fails its checksum", index))
	}
	return buffer, nil
}

// readThrough is readAt for the data itself, which a scrub must get from the disk.
func (r *reader) readThrough(f *file, b []byte, offset int64) error {
	if h, err := r.open(f); err == nil && r.uncached && len(b) > 0 {
		h.Evict(offset, int64(len(b)))
		defer h.Evict(offset, int64(len(b)))
	}
	return r.readAt(f, b, offset)
}
