package fsm

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/ferrymq/ferry/fsm/internal/wire"
)

// Copy returns the data of a sealed batch in memory of its own.
//
// A backlog is read back one priority at a time. So where that changes nothing else, Copy puts
// the sends of each priority side by side, and a drain reads each page of the disk once, not ten times.
func (b *Batch) Copy() []byte {
	if b.ordered || bits.OnesCount16(b.priorities) < 2 {
		return bytes.Clone(b.data)
	}
	// Rank 0 is the records that are not sends. next starts as the offset of each rank.
	var next [priorities + 2]int
	b.eachRecord(func(rank int, record []byte, _ int) { next[rank+1] += len(record) })
	next[0] = entryHeaderSize
	for rank := range priorities + 1 {
		next[rank+1] += next[rank]
	}
	data := make([]byte, len(b.data))
	copy(data, b.data[:entryHeaderSize])
	b.eachRecord(func(rank int, record []byte, blobSize int) {
		next[rank] += copy(data[next[rank]:], record)
		if offset := next[rank] - blobSize; blobSize > 0 {
			binary.LittleEndian.PutUint32(data[offset:], blobChecksum(offset, Payload(data[offset:next[rank]])))
		}
	})
	return data
}

// eachRecord walks a batch that has nothing staged.
func (b *Batch) eachRecord(visit func(rank int, record []byte, blobSize int)) {
	records := b.data[entryHeaderSize:]
	for r := wire.NewReader(records); r.Len() > 0; {
		start, rank, blobSize := r.Offset(), 0, 0
		flags := r.Byte()
		if flags&kindMask == 0 {
			r.Byte() // a kind of version 2
		}
		if fields := r.Bytes(); flags&withBlob != 0 {
			rank, blobSize = 1+int(fields[0]), len(r.Bytes()) // A send's fields start with its priority.
		}
		visit(rank, records[start:r.Offset()], blobSize)
	}
}

// competes reports whether it matters if this send or one of another priority comes first.
func (s *Send) competes() bool {
	return s.Identity.Duplicate != DuplicateID{} || slices.ContainsFunc(s.Routes, func(r Route) bool { return r.Retain })
}
