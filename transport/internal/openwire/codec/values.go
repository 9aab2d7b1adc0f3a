package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/ferrymq/ferry/fsm/message"
)

// The tags of the typed values in properties, map bodies and stream bodies.
const (
	nullTag = iota
	boolTag
	byteTag
	charTag
	shortTag
	intTag
	longTag
	doubleTag
	floatTag
	stringTag
	bytesTag
	mapTag
	listTag
	bigStringTag
)

// A value may take one byte on the wire and dozens in memory, so their number has limits of its own.
const (
	maxProperties = 10_000
	maxBodyValues = 1 << 20
	maxValueDepth = 16
)

// bigString is the length from which Java writes a string with a 32-bit size.
const bigString = math.MaxInt16 / 4

type valueReader struct {
	coder
	limit int
}

func newValueReader(data []byte, limit int) valueReader {
	return valueReader{coder{reading: true, data: data}, limit}
}

// decodeMap appends the entries in data to entries. They point into data.
func decodeMap(entries message.Properties, data []byte, limit int) (message.Properties, error) {
	if len(data) == 0 {
		return entries, nil
	}
	r := newValueReader(data, limit)
	entries = r.entries(entries)
	return entries, r.err
}

func decodeStream(data []byte) ([]message.Value, error) {
	r := newValueReader(data, maxBodyValues)
	var values []message.Value
	for len(r.data) > 0 {
		values = append(values, r.value())
	}
	return values, r.err
}

func (r *valueReader) entries(entries message.Properties) message.Properties {
	for n := int32(r.readNumber(4)); n > 0 && r.err == nil; n-- {
		entries = append(entries, message.Property{Name: decodeText(r.take(r.readNumber(2))), Value: r.value()})
	}
	return entries
}

func (r *valueReader) value() message.Value {
	if r.objects++; r.objects > r.limit {
		r.fail("there are more than %d values", r.limit)
	}
	switch tag := r.readNumber(1); tag {
	case nullTag:
	case boolTag:
		return message.Bool(r.readNumber(1) != 0)
	case byteTag:
		return message.Byte(int8(r.readNumber(1)))
	case charTag:
		return message.Char(rune(r.readNumber(2)))
	case shortTag:
		return message.Short(int16(r.readNumber(2)))
	case intTag:
		return message.Int(int32(r.readNumber(4)))
	case longTag:
		return message.Long(int64(r.readNumber(8)))
	case doubleTag:
		return message.Double(math.Float64frombits(r.readNumber(8)))
	case floatTag:
		return message.Float(math.Float32frombits(uint32(r.readNumber(4))))
	case stringTag:
		return message.String(decodeText(r.take(r.readNumber(2))))
	case bigStringTag:
		return message.String(decodeText(r.take(r.readNumber(4))))
	case bytesTag:
		return message.Bytes(r.take(r.readNumber(4)))
	case mapTag, listTag:
		return r.container(tag)
	default:
		r.fail("a value has the unknown type %d", tag)
	}
	return message.Value{}
}

func (r *valueReader) container(tag uint64) message.Value {
	defer func() { r.depth-- }()
	if r.depth++; r.depth > maxValueDepth {
		r.fail("values nest more than %d deep", maxValueDepth)
	}
	if tag == mapTag {
		return message.Map(r.entries(nil))
	}
	var elements []message.Value
	for n := int32(r.readNumber(4)); n > 0 && r.err == nil; n-- {
		elements = append(elements, r.value())
	}
	return message.List(elements)
}

// outerEncoding is how to write the strings at the top of a map. Java clients write them as modified
// UTF-8 like all others, yet since 5.8 read them as standard, which garbles emoji. Only Java clients
// speak version 12, so those get what they can read. Anyone else gets what the format prescribes.
func outerEncoding(version int) textEncoding { return version >= 12 }

type valueWriter struct {
	data  []byte
	depth int
	err   error
}

func appendMap(dst []byte, entries message.Properties, encoding textEncoding) ([]byte, error) {
	w := valueWriter{data: dst}
	w.entries(entries, encoding)
	return w.data, w.err
}

func appendStream(dst []byte, values []message.Value) ([]byte, error) {
	w := valueWriter{data: dst}
	for _, v := range values {
		w.value(v, modifiedUTF8)
	}
	return w.data, w.err
}

func (w *valueWriter) check(err error) bool {
	if w.err == nil {
		w.err = err
	}
	return w.err == nil
}

func (w *valueWriter) entries(entries message.Properties, encoding textEncoding) {
	w.data = binary.BigEndian.AppendUint32(w.data, uint32(len(entries)))
	for _, entry := range entries {
		w.entry(entry, encoding)
	}
}

func (w *valueWriter) entry(entry message.Property, encoding textEncoding) {
	if w.shortText(entry.Name, modifiedUTF8) > math.MaxUint16 {
		w.check(fmt.Errorf("the name %.40q... is longer than %d bytes", entry.Name, math.MaxUint16))
	}
	w.value(entry.Value, encoding)
}

func (w *valueWriter) shortText(s string, encoding textEncoding) (size int) {
	at := len(w.data)
	w.data = appendText(append(w.data, 0, 0), s, encoding)
	size = len(w.data) - at - 2
	binary.BigEndian.PutUint16(w.data[at:], uint16(size))
	return size
}

func appendLongText(dst []byte, s string, encoding textEncoding) []byte {
	at := len(dst)
	dst = appendText(append(dst, 0, 0, 0, 0), s, encoding)
	binary.BigEndian.PutUint32(dst[at:], uint32(len(dst)-at-4))
	return dst
}

func (w *valueWriter) number(tag byte, n uint64, size int) {
	w.data = append(w.data, tag)
	for shift := 8 * (size - 1); shift >= 0; shift -= 8 {
		w.data = append(w.data, byte(n>>shift))
	}
}

func (w *valueWriter) value(v message.Value, encoding textEncoding) {
	switch n := uint64(v.Int()); v.Kind() {
	case message.NullKind:
		w.data = append(w.data, nullTag)
	case message.BoolKind:
		w.number(boolTag, n, 1)
	case message.ByteKind:
		w.number(byteTag, n, 1)
	case message.ShortKind:
		w.number(shortTag, n, 2)
	case message.IntKind:
		w.number(intTag, n, 4)
	case message.LongKind:
		w.number(longTag, n, 8)
	case message.FloatKind:
		w.number(floatTag, uint64(math.Float32bits(v.Float32())), 4)
	case message.DoubleKind:
		w.number(doubleTag, math.Float64bits(v.Float()), 8)
	case message.CharKind:
		if n <= math.MaxUint16 {
			w.number(charTag, n, 2)
		} else { // too wide for a Java char
			w.string(v.String(), encoding)
		}
	case message.StringKind:
		w.string(v.String(), encoding)
	case message.BytesKind:
		b := v.Bytes()
		w.number(bytesTag, uint64(len(b)), 4)
		w.data = append(w.data, b...)
	case message.MapKind, message.ListKind:
		w.container(v)
	}
}

func (w *valueWriter) string(s string, encoding textEncoding) {
	if len(s) >= bigString {
		w.data = appendLongText(append(w.data, bigStringTag), s, encoding)
		return
	}
	w.data = append(w.data, stringTag)
	w.shortText(s, encoding)
}

var errTooDeep = errors.New("maps and lists nest too deeply for OpenWire")

func (w *valueWriter) container(v message.Value) {
	defer func() { w.depth-- }()
	if w.depth++; w.depth > maxValueDepth {
		w.check(errTooDeep)
		return
	}
	if v.Kind() == message.MapKind {
		if entries, err := v.Map(); w.check(err) {
			w.data = append(w.data, mapTag)
			w.entries(entries, modifiedUTF8)
		}
	} else if elements, err := v.List(); w.check(err) {
		w.number(listTag, uint64(len(elements)), 4)
		for _, element := range elements {
			w.value(element, modifiedUTF8)
		}
	}
}
