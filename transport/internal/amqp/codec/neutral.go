package codec

import (
	"encoding/binary"
	"errors"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/ferrymq/ferry/fsm/message"
)

var errTooLarge = errors.New("it would be over the size limit")

// elementCost is the memory that an element takes while it is converted, however short its encoding.
const elementCost = 32

// converter turns AMQP values into the model's within a budget of bytes, and remembers its first failure.
type converter struct {
	budget int
	err    error
}

// newConverter allows for the copies that are made on the way to a result of limit bytes.
func newConverter(limit int) converter { return converter{budget: 4 * min(limit, math.MaxInt/4)} }

func (c *converter) neutral(v value, depth int) message.Value {
	c.budget -= len(v.data)
	switch {
	case v.isMap():
		return message.Map(c.entries(v, depth+1))
	case v.isList() || v.isArray():
		return message.List(c.elements(nil, v, depth+1))
	}
	return v.scalar()
}

// more charges for the next element of e, and reports whether there is one.
func (c *converter) more(e *elements, depth int) bool {
	switch {
	case c.err != nil:
	case !e.more():
		c.err = e.err
		return false
	case depth > maxDepth:
		c.err = errTooDeep
	case c.budget < elementCost:
		c.err = errTooLarge
	}
	c.budget -= elementCost
	return c.err == nil
}

func (c *converter) entries(v value, depth int) (entries message.Properties) {
	for e := v.elements(); c.more(&e, depth); {
		name := c.neutral(e.next(), depth).String()
		entries = append(entries, message.Property{Name: name, Value: c.neutral(e.next(), depth)})
	}
	return entries
}

func (c *converter) elements(values []message.Value, v value, depth int) []message.Value {
	for e := v.elements(); c.more(&e, depth); {
		values = append(values, c.neutral(e.next(), depth))
	}
	return values
}

// scalar gives a type that JMS lacks the narrowest one that holds all its values.
func (v value) scalar() message.Value {
	if truth, ok := v.boolean(); ok {
		return message.Bool(truth)
	}
	switch {
	case v.isNull():
		return message.Value{}
	case v.isText():
		return message.String(v.text())
	case v.isSigned() || v.isUnsigned():
		return v.wholeNumber()
	case v.code == codeFloat:
		return message.Float(math.Float32frombits(uint32(v.unsigned())))
	case v.code == codeDouble:
		return message.Double(math.Float64frombits(v.unsigned()))
	case v.code == codeChar:
		return message.Char(rune(v.unsigned()))
	case v.code == codeUUID:
		return message.String(formatUUID(v.data))
	default:
		return message.Bytes(v.data)
	}
}

func (v value) wholeNumber() message.Value {
	n, fits := v.integer()
	if !fits {
		return message.String(strconv.FormatUint(v.unsigned(), 10))
	}
	switch v.code {
	case codeByte:
		return message.Byte(int8(n))
	case codeUbyte, codeShort:
		return message.Short(int16(n))
	case codeUshort, codeSmallInt, codeInt:
		return message.Int(int32(n))
	default:
		return message.Long(n)
	}
}

func appendValue(dst []byte, v message.Value, depth int) ([]byte, error) {
	switch v.Kind() {
	case message.MapKind:
		entries, err := v.Map()
		if err != nil {
			return nil, err
		}
		return appendMap(dst, entries, depth+1)
	case message.ListKind:
		values, err := v.List()
		if err != nil {
			return nil, err
		}
		return appendList(dst, values, depth+1)
	default:
		return appendScalar(dst, v), nil
	}
}

func appendScalar(dst []byte, v message.Value) []byte {
	switch v.Kind() {
	case message.BoolKind:
		return appendBool(dst, v.Bool())
	case message.ByteKind:
		return append(dst, codeByte, byte(v.Int()))
	case message.ShortKind:
		return binary.BigEndian.AppendUint16(append(dst, codeShort), uint16(v.Int()))
	case message.IntKind:
		return binary.BigEndian.AppendUint32(append(dst, codeInt), uint32(v.Int()))
	case message.LongKind:
		return binary.BigEndian.AppendUint64(append(dst, codeLong), uint64(v.Int()))
	case message.CharKind:
		return binary.BigEndian.AppendUint32(append(dst, codeChar), uint32(v.Int()))
	case message.FloatKind:
		return binary.BigEndian.AppendUint32(append(dst, codeFloat), math.Float32bits(v.Float32()))
	case message.DoubleKind:
		return binary.BigEndian.AppendUint64(append(dst, codeDouble), math.Float64bits(v.Float()))
	case message.StringKind:
		if utf8.ValidString(v.String()) {
			return appendSized(dst, codeString8, v.String())
		}
		return appendSized(dst, codeBinary8, v.String())
	case message.BytesKind:
		return appendSized(dst, codeBinary8, v.Bytes())
	default:
		return append(dst, codeNull)
	}
}

// appendMap keeps the first of several values with one name, since a key may appear only once.
func appendMap(dst []byte, entries message.Properties, depth int) (_ []byte, err error) {
	if depth >= maxDepth {
		return nil, errTooDeep
	}
	dst, start := openCompound(dst)
	seen := make(map[string]struct{})
	for _, entry := range entries {
		if _, repeated := seen[entry.Name]; repeated {
			continue
		}
		seen[entry.Name] = struct{}{}
		if dst, err = appendValue(appendString(dst, entry.Name), entry.Value, depth); err != nil {
			return nil, err
		}
	}
	return closeCompound(dst, start, codeMap8, 2*len(seen)), nil
}

func appendList(dst []byte, values []message.Value, depth int) (_ []byte, err error) {
	if depth >= maxDepth {
		return nil, errTooDeep
	}
	dst, start := openCompound(dst)
	for _, v := range values {
		if dst, err = appendValue(dst, v, depth); err != nil {
			return nil, err
		}
	}
	return closeCompound(dst, start, codeList8, len(values)), nil
}
