package memdisk

import (
	"bytes"
	"math/rand/v2"
)

// inode is a file's contents, as they read and as a power cut would leave them.
type inode struct {
	data, durable []byte
	dirty         []span // where the two may differ
	reserved      int64
}

type span struct{ start, end int }

func newInode(data []byte) *inode { return &inode{data: bytes.Clone(data), durable: bytes.Clone(data)} }

func (n *inode) footprint() int64 { return max(int64(len(n.data)), n.reserved) }

func resize(data []byte, size int) []byte {
	if size <= len(data) {
		return data[:size]
	}
	return append(data, make([]byte, size-len(data))...)
}

func (n *inode) write(b []byte, offset int) {
	n.data = resize(n.data, max(len(n.data), offset+len(b)))
	copy(n.data[offset:], b)
	n.dirty = append(n.dirty, span{offset, offset + len(b)})
}

func (n *inode) truncate(size int) {
	if size < len(n.data) {
		n.dirty = append(n.dirty, span{size, len(n.data)})
	}
	n.data = resize(n.data, size)
}

func (n *inode) sync() {
	n.durable = resize(n.durable, len(n.data))
	for _, s := range n.dirty {
		n.persist(s)
	}
	n.dirty = n.dirty[:0]
}

func (n *inode) persist(s span) {
	if end := min(s.end, len(n.data), len(n.durable)); s.start < end {
		copy(n.durable[s.start:end], n.data[s.start:end])
	}
}

func (n *inode) losePower(tears *rand.Rand) {
	if tears != nil {
		if tears.IntN(2) == 0 {
			n.durable = resize(n.durable, len(n.data))
		}
		for _, s := range n.dirty {
			n.tear(s, tears)
		}
	}
	n.data, n.dirty = append(n.data[:0], n.durable...), nil
}

// tear lets some of a write's sectors reach the disk: the first ones, the last ones, all but one, or any.
func (n *inode) tear(s span, random *rand.Rand) {
	first, end := s.start/sectorSize, (s.end+sectorSize-1)/sectorSize
	edge, pattern := first+random.IntN(end-first+1), random.IntN(4)
	for sector := first; sector < end; sector++ {
		if [...]bool{sector < edge, sector >= edge, sector != edge, random.IntN(2) == 0}[pattern] {
			n.persist(span{sector * sectorSize, (sector + 1) * sectorSize})
		}
	}
}
