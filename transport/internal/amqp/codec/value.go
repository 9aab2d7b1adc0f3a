// Package codec reads and writes AMQP 1.0: its type system, its frames and its messages.
// Decoding copies nothing, so what it returns points into the input, and it allocates
// nothing on the word of a size or count alone.
package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"unicode/utf8"
	"unsafe"
)

// Format codes. The high four bits give the width.
const (
	codeDescribed  = 0x00
	codeNull       = 0x40
	codeTrue       = 0x41
	codeFalse      = 0x42
	codeUint0      = 0x43
	codeUlong0     = 0x44
	codeList0      = 0x45
	codeUbyte      = 0x50
	codeByte       = 0x51
	codeSmallUint  = 0x52
	codeSmallUlong = 0x53
	codeSmallInt   = 0x54
	codeSmallLong  = 0x55
	codeBool       = 0x56
	codeUshort     = 0x60
	codeShort      = 0x61
	codeUint       = 0x70
	codeInt        = 0x71
	codeFloat      = 0x72
	codeChar       = 0x73
	codeDecimal32  = 0x74
	codeUlong      = 0x80
	codeLong       = 0x81
	codeDouble     = 0x82
	codeTimestamp  = 0x83
	codeDecimal64  = 0x84
	codeDecimal128 = 0x94
	codeUUID       = 0x98
	codeBinary8    = 0xa0
	codeString8    = 0xa1
	codeSymbol8    = 0xa3
	codeList8      = 0xc0
	codeMap8       = 0xc1
	codeArray8     = 0xe0

	wide = 0x10 // turns the code of a one-byte size into that of a four-byte size
)

const maxDepth = 100

var (
	errTruncated = errors.New("a value is cut short")
	errTooDeep   = fmt.Errorf("values are nested more than %d deep", maxDepth)
)

// value is a view of one encoded value. The zero value is null.
type value struct {
	descriptor Descriptor // zero unless the value is described
	code       byte
	data       []byte // what follows the constructor and the size
	raw        []byte // the whole encoding, except for an element of an array
}

// cut splits the first value from data, without looking inside it.
func cut(data []byte) (v value, rest []byte, err error) {
	if v.descriptor, v.code, rest, err = cutConstructor(data); err != nil {
		return value{}, nil, err
	}
	if v.data, rest, err = cutData(v.code, rest); err != nil {
		return value{}, nil, err
	}
	v.raw = data[:len(data)-len(rest)]
	return v, rest, nil
}

// cutConstructor returns the outermost descriptor, if any, and the format code.
func cutConstructor(data []byte) (descriptor Descriptor, code byte, rest []byte, err error) {
	for len(data) > 1 && data[0] == codeDescribed {
		name := value{code: data[1]}
		if name.data, data, err = cutData(name.code, data[2:]); err != nil {
			return 0, 0, nil, err
		}
		if descriptor == 0 {
			descriptor = descriptorOf(name)
		}
	}
	if len(data) == 0 || data[0] == codeDescribed {
		return 0, 0, nil, errTruncated
	}
	return descriptor, data[0], data[1:], nil
}

func cutData(code byte, data []byte) (own, rest []byte, err error) {
	var size uint64
	switch {
	case code >= codeNull && code <= codeList0:
	case code >= codeUbyte && code <= codeBool:
		size = 1
	case code == codeUshort || code == codeShort:
		size = 2
	case code >= codeUint && code <= codeDecimal32:
		size = 4
	case code >= codeUlong && code <= codeDecimal64:
		size = 8
	case code == codeDecimal128 || code == codeUUID:
		size = 16
	case isSized(code):
		if size, data, err = cutSize(code, data); err != nil {
			return nil, nil, err
		}
	default:
		return nil, nil, fmt.Errorf("%#02x is not the code of an AMQP type", code)
	}
	if size > uint64(len(data)) {
		return nil, nil, errTruncated
	}
	return data[:size:size], data[size:], nil
}

func isSized(code byte) bool {
	switch code &^ wide {
	case codeBinary8, codeString8, codeSymbol8, codeList8, codeMap8, codeArray8:
		return true
	}
	return false
}

// cutSize reads a size or a count, whose width depends on code.
func cutSize(code byte, data []byte) (size uint64, rest []byte, err error) {
	switch {
	case code&wide == 0 && len(data) >= 1:
		return uint64(data[0]), data[1:], nil
	case code&wide != 0 && len(data) >= 4:
		return uint64(binary.BigEndian.Uint32(data)), data[4:], nil
	}
	return 0, nil, errTruncated
}

func (v value) isNull() bool   { return v.code == codeNull || v.code == 0 }
func (v value) isBinary() bool { return v.code&^wide == codeBinary8 }
func (v value) isText() bool   { return v.code&^wide == codeString8 || v.code&^wide == codeSymbol8 }
func (v value) isList() bool   { return v.code&^wide == codeList8 || v.code == codeList0 }
func (v value) isMap() bool    { return v.code&^wide == codeMap8 }
func (v value) isArray() bool  { return v.code&^wide == codeArray8 }

func (v value) isUnsigned() bool {
	switch v.code {
	case codeUint0, codeUlong0, codeUbyte, codeSmallUint, codeSmallUlong, codeUshort, codeUint, codeUlong:
		return true
	}
	return false
}

func (v value) isSigned() bool {
	switch v.code {
	case codeByte, codeSmallInt, codeSmallLong, codeShort, codeInt, codeLong, codeTimestamp:
		return true
	}
	return false
}

func (v value) text() string { return unsafe.String(unsafe.SliceData(v.data), len(v.data)) }

func (v value) unsigned() (n uint64) {
	for _, b := range v.data {
		n = n<<8 | uint64(b)
	}
	return n
}

// integer returns a number of either sign.
func (v value) integer() (n int64, ok bool) {
	if v.isSigned() {
		unused := 64 - 8*len(v.data)
		return int64(v.unsigned()) << unused >> unused, true
	}
	if !v.isUnsigned() {
		return 0, false
	}
	n = int64(v.unsigned())
	return n, n >= 0
}

func (v value) boolean() (truth, ok bool) {
	if v.code == codeBool {
		return v.data[0] != 0, true
	}
	return v.code == codeTrue, v.code == codeTrue || v.code == codeFalse
}

// elements steps through a list, map or array, and remembers its first failure.
type elements struct {
	left uint64
	rest []byte
	each value // an array's constructor
	err  error
}

func (v value) elements() (e elements) {
	if v.isNull() || v.code == codeList0 {
		return e
	}
	e.left, e.rest, e.err = cutSize(v.code, v.data)
	if e.err == nil && v.isArray() && e.left > 0 {
		e.each.descriptor, e.each.code, e.rest, e.err = cutConstructor(e.rest)
	}
	return e
}

func (e *elements) more() bool { return e.left > 0 && e.err == nil }

// next returns null after the last element.
func (e *elements) next() (v value) {
	if !e.more() {
		return v
	}
	e.left--
	if e.each.code == 0 {
		v, e.rest, e.err = cut(e.rest)
		return v
	}
	v = e.each
	if v.data, e.rest, e.err = cutData(v.code, e.rest); e.err != nil {
		return value{}
	}
	return v
}

// entries yields the keys and values of a map that has been checked.
func (v value) entries() iter.Seq2[value, value] {
	return func(yield func(value, value) bool) {
		for e := v.elements(); e.more(); {
			if !yield(e.next(), e.next()) {
				return
			}
		}
	}
}

// check looks through all of v, so that no consumer is ever given what it cannot decode.
func (v value) check(depth int) error {
	switch {
	case v.code&^wide == codeString8 && !utf8.Valid(v.data):
		return errors.New("a string is not UTF-8")
	case v.code < codeList8:
		return nil
	case depth >= maxDepth:
		return errTooDeep
	}
	e := v.elements()
	if v.isMap() && e.left%2 != 0 {
		return errors.New("a map has a key without a value")
	}
	if e.each.code >= codeNull && e.each.code <= codeList0 && e.left > maxEmptyElements {
		return fmt.Errorf("an array has more than %d elements that take no room", maxEmptyElements)
	}
	for e.more() {
		if err := e.next().check(depth + 1); err != nil {
			return err
		}
	}
	return e.err
}

// maxEmptyElements keeps the work that an array causes in proportion to its size.
const maxEmptyElements = 255
