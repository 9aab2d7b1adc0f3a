package journal

import (
	"errors"
	"math"
	"slices"

	"github.com/ferrymq/ferry/fsm"
)

const (
	sketchBits = 13
	// lookupBatch bounds the work that one reader does, and so how long it can hold up a release.
	lookupBatch = 4 << 20
)

// usage is what a snapshot needs of one file. Whether it needs anything is exact; how much is an
// estimate, because a body shared by a hundred queues must count once, and a set would be too big.
type usage struct {
	file     *file
	bytes    int64 // repeats included
	sketch   [1 << sketchBits / 64]uint64
	bits     int   // set in the sketch
	bitBytes int64 // of the blobs that set them
}

func (u *usage) add(blob fsm.Blob) {
	u.bytes += int64(max(blob.Size, 1))
	hash := uint64(blob.At) * 0x9e3779b97f4a7c15
	hash = (hash ^ hash>>32) * 0x9e3779b97f4a7c15 >> (64 - sketchBits)
	if word, bit := &u.sketch[hash/64], uint64(1)<<(hash%64); *word&bit == 0 {
		*word |= bit
		u.bits++
		u.bitBytes += int64(blob.Size)
	}
}

// liveBytes counts distinct blobs by the share of the sketch that is still clear (linear counting).
func (u *usage) liveBytes() int64 {
	const size = 1 << sketchBits
	if u.bits == 0 || u.bits == size {
		return u.bytes
	}
	distinct := -size * math.Log(1-float64(u.bits)/size)
	return min(u.bytes, int64(distinct*float64(u.bitBytes)/float64(u.bits)))
}

// marker credits each live blob to the file that a read would take it from.
type marker struct {
	j       *Journal
	catalog *catalog
	usages  map[uint64]*usage // of the files that may be collected, by generation
	unsure  []fsm.Blob        // in the span of several files
	err     error
}

// mark returns the use of each file that neither the log nor a later snapshot can need.
func (j *Journal) mark(snapshotIndex uint64, blobs Blobs) ([]*usage, error) {
	m := marker{j: j, catalog: j.catalog(), usages: map[uint64]*usage{}}
	first, _ := j.FirstIndex()
	var usages []*usage
	for _, f := range slices.Concat(m.catalog.segments, m.catalog.packs.all) {
		_, high := f.span()
		inLog := !f.is(isPack) && first != 0 && f.last >= first
		if f.is(isSealed) && !inLog && high.Index() <= snapshotIndex {
			m.usages[f.generation] = &usage{file: f}
			usages = append(usages, m.usages[f.generation])
		}
	}
	if len(usages) == 0 {
		return nil, nil
	}
	err := blobs(m.visit)
	m.lookUp()
	return usages, errors.Join(err, m.err)
}

func (m *marker) visit(blob fsm.Blob) {
	packs, segment := m.catalog.packs.covering(blob.At), m.catalog.segment(blob.At.Index())
	switch {
	case len(packs) == 0:
		m.credit(segment, blob)
	case len(packs) == 1 && segment == nil:
		m.credit(packs[0], blob)
	default:
		if m.unsure = append(m.unsure, blob); len(m.unsure) >= sortWindow {
			m.lookUp()
		}
	}
}

func (m *marker) credit(f *file, blob fsm.Blob) {
	if f == nil {
		return
	}
	if u := m.usages[f.generation]; u != nil {
		u.add(blob)
	}
}

func (m *marker) lookUp() {
	if m.err == nil {
		m.err = inBatches(sortDistinct(m.unsure), lookupBatch, m.lookUpBatch)
	}
	m.unsure = m.unsure[:0]
}

func (m *marker) lookUpBatch(blobs []fsm.Blob) error {
	r := m.j.newReader()
	defer r.close()
	for _, blob := range blobs {
		at, err := r.locateInPacks(blob)
		if err == nil {
			m.credit(at.file, blob)
			continue
		}
		m.credit(m.catalog.segment(blob.At.Index()), blob)
		err = blame(blob, err, func(*Damage) { // Any of them may hold the only copy.
			for _, pack := range m.catalog.packs.covering(blob.At) {
				m.credit(pack, blob)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}
