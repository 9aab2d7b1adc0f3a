package selector

import (
	"cmp"
	"hash/maphash"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/fsm/message"
)

// maxKeys bounds how many alternatives of a selector are worth an index.
const maxKeys = 256

// Key is a hash of the values that a message has in some Fields. It means nothing to another process.
type Key uint64

// Fields is some headers and properties, which a selector compares with constants.
type Fields struct {
	fields []field // by name
}

type field struct {
	*identifier
	// numeric means that the constant is a number, which equals any way of writing it.
	numeric bool
}

// Equality returns fields such that the selector can only match a message whose key for them is among keys. That is so
// of comparisons with = and IN, and of what AND and OR make of them. If there are no such fields, keys is empty.
func (s *Selector) Equality() (fields Fields, keys []Key) {
	if s == nil {
		return fields, nil
	}
	fields, keys = equalityOf(s.root)
	slices.Sort(keys)
	return fields, slices.Compact(keys)
}

// String returns a text that is equal for equal Fields.
func (f Fields) String() string {
	var names []string
	for _, field := range f.fields {
		names = append(names, strconv.Quote(field.name)+strconv.FormatBool(field.numeric))
	}
	return strings.Join(names, ",")
}

// KeyOf returns a message's key, or false if it lacks a field, and so matches no selector that has these.
func (f Fields) KeyOf(m *message.Message) (key Key, ok bool) {
	for _, field := range f.fields {
		v := field.evaluate(subject{Message: m})
		v.untyped = true // Selectors differ in that, and a key that is too generous does no harm.
		part, ok := field.keyOf(v)
		if !ok {
			return 0, false
		}
		key += part
	}
	return key, true
}

var seed = maphash.MakeSeed()

// keyOf returns a field's part of a key. The parts are added up.
func (f field) keyOf(v value) (Key, bool) {
	type named struct {
		name, text string
		number     uint64
	}
	if !f.numeric {
		return Key(maphash.Comparable(seed, named{name: f.name, text: v.text})), v.kind == stringKind
	}
	n, ok := v.number()
	return Key(maphash.Comparable(seed, named{name: f.name, number: math.Float64bits(n.promoted() + 0)})), ok // -0 + 0 is 0
}

func equalityOf(e expression) (Fields, []Key) {
	switch e := e.(type) {
	case *comparison:
		if constant, ok := e.right.(*value); ok && e.accepts == equal {
			return oneOf(e.left, *constant)
		} else if constant, ok := e.left.(*value); ok && e.accepts == equal {
			return oneOf(e.right, *constant)
		}
	case *membership:
		var constants []value
		for text := range e.members {
			constants = append(constants, value{kind: stringKind, text: text})
		}
		return oneOf(e.operand, constants...)
	case *junction:
		if e.decisive == yes {
			return anyOf(e.terms)
		}
		return allOf(e.terms)
	}
	return Fields{}, nil
}

// oneOf is for an operand that equals one of some constants of one kind.
func oneOf(operand expression, constants ...value) (fields Fields, keys []Key) {
	name, ok := operand.(*identifier)
	// These two change while a message waits.
	if !ok || name.name == "JMSXDeliveryCount" || name.name == "JMSRedelivered" || len(constants) > maxKeys {
		return Fields{}, nil
	}
	f := field{name, constants[0].kind != stringKind}
	for _, constant := range constants {
		key, ok := f.keyOf(constant)
		if !ok {
			return Fields{}, nil
		}
		keys = append(keys, key)
	}
	return Fields{[]field{f}}, keys
}

func anyOf(terms []expression) (fields Fields, keys []Key) {
	for i, term := range terms {
		its, more := equalityOf(term)
		if len(more) == 0 || len(keys)+len(more) > maxKeys || i > 0 && its.String() != fields.String() {
			return Fields{}, nil
		}
		fields, keys = its, append(keys, more...)
	}
	return fields, keys
}

// allOf takes as many of the terms as it can, since which of them tells messages apart is not known.
func allOf(terms []expression) (fields Fields, keys []Key) {
	const maxFields = 8
	for _, term := range terms {
		its, more := equalityOf(term)
		switch {
		case len(more) == 0 || len(keys)*len(more) > maxKeys || len(fields.fields) >= maxFields:
			continue
		case len(keys) == 0:
			keys = []Key{0}
		}
		var sums []Key
		for _, key := range keys {
			for _, other := range more {
				sums = append(sums, key+other)
			}
		}
		fields.fields, keys = append(fields.fields, its.fields...), sums
	}
	slices.SortStableFunc(fields.fields, func(a, b field) int { return cmp.Compare(a.name, b.name) })
	return fields, keys
}
