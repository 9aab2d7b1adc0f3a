package selector

import (
	"strings"

	"github.com/ferrymq/ferry/fsm/message"
)

type kind uint8

const (
	nullKind kind = iota // also the unknown of three-valued logic
	boolKind
	integerKind
	floatKind
	stringKind
	opaqueKind // present, but equal to nothing: bytes, maps and lists
)

// value is what an expression evaluates to.
type value struct {
	kind    kind
	untyped bool // a string that may stand for a number or a boolean
	integer int64
	float   float64
	text    string
}

func integer(n int64) value { return value{kind: integerKind, integer: n} }
func float(f float64) value { return value{kind: floatKind, float: f} }

func boolean(b bool) value {
	if b {
		return yes.value()
	}
	return no.value()
}

// optional is a header that is absent when empty.
func optional(text string) value {
	if text == "" {
		return value{}
	}
	return value{kind: stringKind, text: text}
}

func fromProperty(v message.Value) value {
	switch v.Kind() {
	case message.NullKind:
		return value{}
	case message.BoolKind:
		return boolean(v.Bool())
	case message.ByteKind, message.ShortKind, message.IntKind, message.LongKind:
		return integer(v.Int())
	case message.FloatKind, message.DoubleKind:
		return float(v.Float())
	case message.StringKind:
		return value{kind: stringKind, text: v.String()}
	default:
		return value{kind: opaqueKind}
	}
}

// number returns v as an integer or a float, if it is one or may stand for one.
func (v value) number() (value, bool) {
	if v.kind == stringKind && v.untyped {
		return readNumber(v.text)
	}
	return v, v.kind == integerKind || v.kind == floatKind
}

func (v value) promoted() float64 {
	if v.kind == integerKind {
		return float64(v.integer)
	}
	return v.float
}

// truth is a value of three-valued logic.
type truth int8

const (
	no truth = iota - 1
	unknown
	yes
)

func (t truth) value() value {
	if t == unknown {
		return value{}
	}
	return value{kind: boolKind, integer: int64(t)}
}

func (v value) truth() truth {
	switch {
	case v.kind == boolKind:
		return truth(v.integer)
	case v.untyped && strings.EqualFold(v.text, "true"):
		return yes
	case v.untyped && strings.EqualFold(v.text, "false"):
		return no
	default:
		return unknown
	}
}

// relation is how one value stands to another. A comparison operator is a set of them.
type relation uint8

const (
	less relation = 1 << iota
	equal
	greater
	unrelated // of unlike types, or not a number
)

func order[T int64 | float64 | string](a, b T) relation {
	switch {
	case a < b:
		return less
	case a == b:
		return equal
	case a > b:
		return greater
	default:
		return unrelated
	}
}

// relate compares two values that are not null. Two strings are equal only as text, but when
// ordering they count as numbers if both may.
func relate(a, b value, ordering bool) relation {
	bothStrings := a.kind == stringKind && b.kind == stringKind
	if bothStrings && !ordering {
		return order(a.text, b.text)
	}
	x, xIsNumber := a.number()
	y, yIsNumber := b.number()
	switch {
	case xIsNumber && yIsNumber && x.kind == integerKind && y.kind == integerKind:
		return order(x.integer, y.integer)
	case xIsNumber && yIsNumber:
		return order(x.promoted(), y.promoted())
	case bothStrings:
		return order(a.text, b.text)
	case !ordering && a.truth() != unknown && a.truth() == b.truth():
		return equal
	default:
		return unrelated
	}
}
