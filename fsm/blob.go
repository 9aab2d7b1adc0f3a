package fsm

import (
	"encoding/binary"
	"hash/crc32"
)

const offsetBits = 20

// MaxEntrySize bounds a log entry, so that an offset into one fits an Address.
const MaxEntrySize = 1 << offsetBits

// Address names a byte of the log by its entry's index and its offset in that entry's data.
// Entries are the same on every node, so addresses are too, wherever a node keeps the bytes.
type Address uint64

// NewAddress returns the address of a byte of the entry at index.
func NewAddress(index uint64, offset int) Address { return Address(index<<offsetBits | uint64(offset)) }

// Index returns the index of the entry.
func (a Address) Index() uint64 { return uint64(a) >> offsetBits }

// Offset returns the offset in the entry's data.
func (a Address) Offset() int { return int(a % MaxEntrySize) }

// Blob is a stretch of one entry that can be read and checked by itself:
// a message, or a part of a large one, behind its checksum.
type Blob struct {
	At   Address
	Size uint32 // the checksum included
}

const checksumSize = 4

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// The offset seeds the checksum, so that a sound blob read from the wrong place does not pass.
func blobChecksum(offset int, payload []byte) uint32 {
	return crc32.Update(uint32(offset), castagnoli, payload)
}

// Intact reports whether stored, read from b's address, is what was written there.
func (b Blob) Intact(stored []byte) bool {
	return len(stored) == int(b.Size) && len(stored) >= checksumSize &&
		binary.LittleEndian.Uint32(stored) == blobChecksum(b.At.Offset(), Payload(stored))
}

// Payload returns a stored blob without its checksum.
func Payload(stored []byte) []byte { return stored[checksumSize:] }

// PayloadSize returns the blob's size without its checksum.
func (b Blob) PayloadSize() int { return int(b.Size) - checksumSize }
