// Package wire holds the primitives that messages, records and snapshots are encoded with.
package wire

import (
	"encoding/binary"
	"errors"
	"unsafe"
)

// ErrMalformed means that the data ends early or holds an impossible value.
var ErrMalformed = errors.New("malformed encoding")

// AppendString appends s behind its length.
func AppendString[T string | []byte](dst []byte, s T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

// AppendBool appends one byte.
func AppendBool(dst []byte, v bool) []byte {
	if v {
		return append(dst, 1)
	}
	return append(dst, 0)
}

// Reader decodes from memory. After a failure it returns zero values and keeps the error.
// The strings and slices it returns point into its data, which must not change afterwards.
type Reader struct {
	data   []byte
	offset int
	err    error
}

// NewReader reads data from its start.
func NewReader(data []byte) Reader { return Reader{data: data} }

// Err returns the first failure.
func (r *Reader) Err() error { return r.err }

// Fail records that the data holds an impossible value.
func (r *Reader) Fail() { r.err, r.offset = ErrMalformed, len(r.data) }

// Offset returns how much has been read.
func (r *Reader) Offset() int { return r.offset }

// Len returns how much is left.
func (r *Reader) Len() int { return len(r.data) - r.offset }

// Take returns the next n bytes.
func (r *Reader) Take(n uint64) []byte {
	if n > uint64(r.Len()) {
		r.Fail()
		return nil
	}
	start := r.offset
	r.offset += int(n)
	return r.data[start:r.offset:r.offset]
}

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if r.offset >= len(r.data) {
		r.Fail()
		return 0
	}
	r.offset++
	return r.data[r.offset-1]
}

// Bool reads one byte.
func (r *Reader) Bool() bool { return r.Byte() != 0 }

// Uint64 reads eight little-endian bytes.
func (r *Reader) Uint64() uint64 {
	if b := r.Take(8); len(b) == 8 {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

// Uvarint reads an unsigned number of variable length.
func (r *Reader) Uvarint() uint64 {
	v, n := binary.Uvarint(r.data[r.offset:])
	if n <= 0 {
		r.Fail()
		return 0
	}
	r.offset += n
	return v
}

// Varint reads a signed number of variable length.
func (r *Reader) Varint() int64 {
	v := r.Uvarint()
	return int64(v>>1) ^ -int64(v&1)
}

// Count reads the length of a list whose elements take at least a byte each.
func (r *Reader) Count() int {
	n := r.Uvarint()
	if n > uint64(r.Len()) {
		r.Fail()
		return 0
	}
	return int(n)
}

// Bytes reads bytes behind their length.
func (r *Reader) Bytes() []byte { return r.Take(r.Uvarint()) }

// String reads a string behind its length, without copying it.
func (r *Reader) String() string {
	b := r.Bytes()
	if len(b) == 0 {
		return ""
	}
	return unsafe.String(&b[0], len(b))
}

// OwnString reads a string that is to outlive the data.
func (r *Reader) OwnString() string { return string(r.Bytes()) }
