package codec

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

func appendDescriptor(dst []byte, d Descriptor) []byte {
	return appendUlong(append(dst, codeDescribed), uint64(d))
}

func appendBool(dst []byte, v bool) []byte {
	if v {
		return append(dst, codeTrue)
	}
	return append(dst, codeFalse)
}

func appendUint(dst []byte, n uint32) []byte {
	switch {
	case n == 0:
		return append(dst, codeUint0)
	case n <= math.MaxUint8:
		return append(dst, codeSmallUint, byte(n))
	}
	return binary.BigEndian.AppendUint32(append(dst, codeUint), n)
}

func appendUlong(dst []byte, n uint64) []byte {
	if n <= math.MaxUint8 {
		return append(dst, codeSmallUlong, byte(n))
	}
	return binary.BigEndian.AppendUint64(append(dst, codeUlong), n)
}

// appendSize starts a binary, string or symbol, given the code of its short form.
func appendSize(dst []byte, code byte, size int) []byte {
	if size <= math.MaxUint8 {
		return append(dst, code, byte(size))
	}
	return binary.BigEndian.AppendUint32(append(dst, code|wide), uint32(size))
}

func appendSized[T ~string | ~[]byte](dst []byte, code byte, data T) []byte {
	return append(appendSize(dst, code, len(data)), data...)
}

// appendString mends text that another protocol let in, since AMQP clients fail on bad UTF-8.
func appendString(dst []byte, text string) []byte {
	if !utf8.ValidString(text) {
		text = strings.ToValidUTF8(text, "\uFFFD")
	}
	return appendSized(dst, codeString8, text)
}

// compoundHead is the room for a code, a size and a count in their long forms.
const compoundHead = 9

func openCompound(dst []byte) (out []byte, start int) {
	return append(dst, make([]byte, compoundHead)...), len(dst)
}

// closeCompound finishes the list, map or array that was opened at start, in its short form if it fits.
func closeCompound(dst []byte, start int, code byte, count int) []byte {
	content := dst[start+compoundHead:]
	if len(content) < math.MaxUint8 && count <= math.MaxUint8 {
		return append(append(dst[:start], code, byte(len(content)+1), byte(count)), content...)
	}
	dst[start] = code | wide
	binary.BigEndian.PutUint32(dst[start+1:], uint32(len(content)+4))
	binary.BigEndian.PutUint32(dst[start+5:], uint32(count))
	return dst
}

// list writes the fields of a described list in order, and leaves off the nulls at its end.
type list struct {
	out          []byte
	start, count int
	nulls        int // owed before the next field that is present
}

func newList(dst []byte, d Descriptor) (l list) {
	l.out, l.start = openCompound(appendDescriptor(dst, d))
	return l
}

func (l *list) finish() []byte {
	if l.count == 0 {
		return append(l.out[:l.start], codeList0)
	}
	return closeCompound(l.out, l.start, codeList8, l.count)
}

func (l *list) skip(n int) { l.nulls += n }

// field accounts for the next field, and reports whether the caller is to append it to l.out.
func (l *list) field(present bool) bool {
	if !present {
		l.nulls++
		return false
	}
	l.count += l.nulls + 1
	for ; l.nulls > 0; l.nulls-- {
		l.out = append(l.out, codeNull)
	}
	return true
}

func (l *list) raw(encoded []byte) {
	if l.field(len(encoded) > 0) {
		l.out = append(l.out, encoded...)
	}
}

func (l *list) bool(v bool) {
	l.field(true)
	l.out = appendBool(l.out, v)
}

// flag writes a boolean whose default is false.
func (l *list) flag(v bool) {
	if l.field(v) {
		l.out = append(l.out, codeTrue)
	}
}

func (l *list) ubyte(n uint8) {
	l.field(true)
	l.out = append(l.out, codeUbyte, n)
}

func (l *list) ushort(n Optional[uint16]) {
	if l.field(n.Set) {
		l.out = binary.BigEndian.AppendUint16(append(l.out, codeUshort), n.Value)
	}
}

func (l *list) uint(n uint32) { l.optionalUint(Some(n)) }

func (l *list) optionalUint(n Optional[uint32]) {
	if l.field(n.Set) {
		l.out = appendUint(l.out, n.Value)
	}
}

func (l *list) nonZeroUint(n uint32) { l.optionalUint(Optional[uint32]{n, n != 0}) }

func (l *list) timestamp(millis int64) {
	if l.field(millis != 0) {
		l.out = binary.BigEndian.AppendUint64(append(l.out, codeTimestamp), uint64(millis))
	}
}

func (l *list) requiredString(text string) {
	l.field(true)
	l.out = appendString(l.out, text)
}

func (l *list) string(text string) {
	if l.field(text != "") {
		l.out = appendString(l.out, text)
	}
}

func (l *list) symbol(text string) {
	if l.field(text != "") {
		l.out = appendSized(l.out, codeSymbol8, text)
	}
}

func (l *list) binary(data []byte) {
	if l.field(data != nil) {
		l.out = appendSized(l.out, codeBinary8, data)
	}
}

func (l *list) symbols(symbols []string) {
	if !l.field(len(symbols) > 0) {
		return
	}
	out, start := openCompound(l.out)
	out = append(out, codeSymbol8|wide)
	for _, symbol := range symbols {
		out = append(binary.BigEndian.AppendUint32(out, uint32(len(symbol))), symbol...)
	}
	l.out = closeCompound(out, start, codeArray8, len(symbols))
}

func (l *list) simpleMap(m Map) {
	if !l.field(len(m) > 0) {
		return
	}
	out, start := openCompound(l.out)
	for _, key := range slices.Sorted(maps.Keys(m)) {
		out = appendSized(out, codeSymbol8, key)
		switch v := m[key].(type) {
		case bool:
			out = appendBool(out, v)
		case int64:
			out = binary.BigEndian.AppendUint64(append(out, codeLong), uint64(v))
		case string:
			out = appendString(out, v)
		case Symbol:
			out = appendSized(out, codeSymbol8, v)
		default:
			out = append(out, codeNull)
		}
	}
	l.out = closeCompound(out, start, codeMap8, 2*len(m))
}
