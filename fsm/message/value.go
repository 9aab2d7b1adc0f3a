package message

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"unsafe"
)

// ValueKind is the type of a Value. The values are stored.
type ValueKind uint8

// The types that JMS knows, and ActiveMQ's nested maps and lists.
const (
	NullKind ValueKind = iota
	BoolKind
	ByteKind
	ShortKind
	IntKind
	LongKind
	CharKind
	FloatKind
	DoubleKind
	StringKind
	BytesKind
	MapKind
	ListKind
)

func (k ValueKind) String() string {
	return nameOf(k, "null", "boolean", "byte", "short", "int", "long", "char", "float", "double",
		"string", "bytes", "map", "list")
}

// Value is a typed property value, or an element of a map or stream body. The zero Value is null.
type Value struct {
	kind   ValueKind
	number int64  // floats as their bits, so that no NaN changes on the way
	text   string // maps and lists in their encoding, so that nesting is only ever decoded on request
}

// Bool returns a boolean Value.
func Bool(v bool) Value {
	if v {
		return Value{kind: BoolKind, number: 1}
	}
	return Value{kind: BoolKind}
}

// Byte returns an 8-bit Value.
func Byte(v int8) Value { return Value{kind: ByteKind, number: int64(v)} }

// Short returns a 16-bit Value.
func Short(v int16) Value { return Value{kind: ShortKind, number: int64(v)} }

// Int returns a 32-bit Value.
func Int(v int32) Value { return Value{kind: IntKind, number: int64(v)} }

// Long returns a 64-bit Value.
func Long(v int64) Value { return Value{kind: LongKind, number: v} }

// Char returns a character Value.
func Char(v rune) Value { return Value{kind: CharKind, number: int64(v)} }

// Float returns a single-precision Value.
func Float(v float32) Value { return Value{kind: FloatKind, number: int64(math.Float32bits(v))} }

// Double returns a double-precision Value.
func Double(v float64) Value { return Value{kind: DoubleKind, number: int64(math.Float64bits(v))} }

// String returns a text Value.
func String(v string) Value { return Value{kind: StringKind, text: v} }

// Bytes returns a Value that holds a copy of v.
func Bytes(v []byte) Value { return Value{kind: BytesKind, text: string(v)} }

// Map returns a Value that holds a copy of entries.
func Map(entries Properties) Value {
	return Value{kind: MapKind, text: string(AppendProperties(nil, entries))}
}

// List returns a Value that holds a copy of elements.
func List(elements []Value) Value {
	return Value{kind: ListKind, text: string(AppendValues(nil, elements))}
}

// Kind returns v's type.
func (v Value) Kind() ValueKind { return v.kind }

// IsInteger reports whether v is a byte, short, int or long.
func (v Value) IsInteger() bool { return v.kind >= ByteKind && v.kind <= LongKind }

// Bool returns a boolean.
func (v Value) Bool() bool { return v.number != 0 }

// Int returns an integer of any width, or a character.
func (v Value) Int() int64 { return v.number }

// Float32 returns a float.
func (v Value) Float32() float32 { return math.Float32frombits(uint32(v.number)) }

// Float returns any number as a double.
func (v Value) Float() float64 {
	switch v.kind {
	case FloatKind:
		return float64(v.Float32())
	case DoubleKind:
		return math.Float64frombits(uint64(v.number))
	default:
		return float64(v.number)
	}
}

// Bytes returns a copy of a string or of bytes.
func (v Value) Bytes() []byte { return []byte(v.text) }

// Map returns the entries of a map.
func (v Value) Map() (Properties, error) { return DecodeProperties(v.encoded()) }

// List returns the elements of a list.
func (v Value) List() ([]Value, error) { return DecodeValues(v.encoded()) }

// encoded does not copy, or walking nested values would copy their bytes once for each level.
func (v Value) encoded() []byte { return unsafe.Slice(unsafe.StringData(v.text), len(v.text)) }

// String returns v as text, for protocols that have no types. Bytes are hexadecimal,
// and a map or list is only named.
func (v Value) String() string {
	switch v.kind {
	case NullKind:
		return ""
	case BoolKind:
		return strconv.FormatBool(v.Bool())
	case CharKind:
		return string(rune(v.number))
	case FloatKind:
		return strconv.FormatFloat(v.Float(), 'g', -1, 32)
	case DoubleKind:
		return strconv.FormatFloat(v.Float(), 'g', -1, 64)
	case StringKind:
		return v.text
	case BytesKind:
		return fmt.Sprintf("%x", v.text)
	case MapKind, ListKind:
		return "(" + v.kind.String() + ")"
	default:
		return strconv.FormatInt(v.number, 10)
	}
}

// Property is a named Value.
type Property struct {
	Name  string
	Value Value
}

// Properties keeps the order in which a sender gave them.
type Properties []Property

// Get returns the first value with that name.
func (p Properties) Get(name string) (Value, bool) {
	for i := range p {
		if p[i].Name == name {
			return p[i].Value, true
		}
	}
	return Value{}, false
}

// Set replaces the value with that name, or adds it.
func (p *Properties) Set(name string, value Value) {
	for i := range *p {
		if (*p)[i].Name == name {
			(*p)[i].Value = value
			return
		}
	}
	*p = append(*p, Property{name, value})
}

// Delete removes the values with that name.
func (p *Properties) Delete(name string) {
	*p = slices.DeleteFunc(*p, func(property Property) bool { return property.Name == name })
}
