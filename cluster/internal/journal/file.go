package journal

import (
	"fmt"
	"hash/crc32"
	"path/filepath"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/cluster/internal/disk"
	"github.com/ferrymq/ferry/fsm"
)

const (
	formatVersion = 1
	checksumSize  = 4

	segmentSuffix = ".segment"
	packSuffix    = ".pack"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum depends on the generation, so that what a reused file held before never passes.
func checksum(generation uint64, data []byte) uint32 {
	return crc32.Update(uint32(generation)^uint32(generation>>32), castagnoli, data)
}

type fileFlags uint32

const (
	isPack    fileFlags = 1 << iota
	isSealed            // it will not grow, and the manifest says what it holds
	isIndexed           // a segment whose index was written
)

// file is a segment or a pack. A segment's fields are guarded by Journal.mu; a pack's never change.
type file struct {
	flags       fileFlags
	id          uint64 // names it
	generation  uint64 // random, and new each time that it is reused
	first, last uint64 // a segment's entry indexes, or a pack's addresses
	count       uint32 // of records in its index; truncation lowers last, but not this
	end         int64  // of the entries or blobs

	size    int64    // on disk, with whatever lies beyond end
	offsets []uint32 // of a segment's entries, until its index is written
}

func (f *file) is(flag fileFlags) bool { return f.flags&flag != 0 }

func (f *file) name() string {
	if f.is(isPack) {
		return fmt.Sprintf("%010d%s", f.id, packSuffix)
	}
	return fmt.Sprintf("%010d%s", f.id, segmentSuffix)
}

// parseName is the inverse of name.
func parseName(name string) (f file, ok bool) {
	number, _, _ := strings.Cut(name, ".")
	f.id, _ = strconv.ParseUint(number, 10, 64)
	if strings.HasSuffix(name, packSuffix) {
		f.flags = isPack
	}
	return f, f.name() == name
}

// span returns the lowest and the highest address that f may hold.
func (f *file) span() (low, high fsm.Address) {
	if f.is(isPack) {
		return fsm.Address(f.first), fsm.Address(f.last)
	}
	return fsm.NewAddress(f.first, 0), fsm.NewAddress(f.last, fsm.MaxEntrySize-1)
}

// leastSize returns the size below which a sealed file is known to have been cut short.
func (f *file) leastSize() int64 {
	switch {
	case f.is(isPack):
		return f.fencesAt() + f.fencesSize()
	case f.is(isIndexed):
		return f.indexAt() + f.indexSize()
	}
	return 0
}

func (j *Journal) path(f *file) string { return filepath.Join(j.dir, f.name()) }

func (j *Journal) damage(f *file, offset int64, reason string) *Damage {
	return &Damage{Path: j.path(f), Offset: offset, Reason: reason}
}

func roundUp(size int64) int64 { return (size + disk.BlockSize - 1) &^ (disk.BlockSize - 1) }

// findSegment returns the segment that holds an entry, or nil.
func findSegment(segments []*file, index uint64) *file {
	i := sort.Search(len(segments), func(i int) bool { return segments[i].last >= index })
	if i < len(segments) && segments[i].first <= index {
		return segments[i]
	}
	return nil
}

// packSet finds the packs that may hold an address. It is immutable.
type packSet struct {
	all    []*file       // oldest first
	bounds []fsm.Address // where a pack starts or ends, sorted
	covers [][]*file     // from each bound to the next, newest first
}

func newPackSet(packs []*file) packSet {
	s := packSet{all: packs}
	for _, pack := range packs {
		low, high := pack.span()
		s.bounds = append(s.bounds, low, high+1)
	}
	slices.Sort(s.bounds)
	s.bounds = slices.Compact(s.bounds)
	s.covers = make([][]*file, len(s.bounds))
	for _, pack := range slices.Backward(packs) {
		low, high := pack.span()
		for i, _ := slices.BinarySearch(s.bounds, low); i < len(s.bounds) && s.bounds[i] <= high; i++ {
			s.covers[i] = append(s.covers[i], pack)
		}
	}
	return s
}

func (s *packSet) covering(at fsm.Address) []*file {
	i, exact := slices.BinarySearch(s.bounds, at)
	if !exact {
		i--
	}
	if i < 0 {
		return nil
	}
	return s.covers[i]
}

// catalog is a private copy of the list of files, for sorting millions of blobs without a lock.
type catalog struct {
	segments []*file
	packs    packSet
	recent   *file
}

func (j *Journal) catalog() *catalog {
	j.mu.Lock()
	defer j.mu.Unlock()
	c := &catalog{segments: make([]*file, len(j.segments)), packs: j.packs}
	for i, segment := range j.segments {
		c.segments[i] = new(*segment)
	}
	return c
}

func (c *catalog) segment(index uint64) *file {
	if c.recent == nil || index < c.recent.first || index > c.recent.last {
		c.recent = findSegment(c.segments, index)
	}
	return c.recent
}
