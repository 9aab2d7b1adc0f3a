package codec

import (
	"errors"
	"fmt"
	"math"
)

// Optional is a field that may be absent.
type Optional[T any] struct {
	Value T
	Set   bool
}

// Some returns a field that is present.
func Some[T any](v T) Optional[T] { return Optional[T]{v, true} }

// Or returns the field's value, or fallback if it is absent.
func (o Optional[T]) Or(fallback T) T {
	if o.Set {
		return o.Value
	}
	return fallback
}

// fields reads a described list in order. After a failure every field is null, and finish reports it.
type fields struct {
	elements
	of Descriptor
}

func fieldsOf(v value) fields {
	if !v.isList() {
		return fields{elements{err: errors.New("it is not a list")}, v.descriptor}
	}
	return fields{v.elements(), v.descriptor}
}

func (f *fields) finish() error {
	if f.err != nil {
		return fmt.Errorf("malformed %s: %w", f.of, f.err)
	}
	return nil
}

func (f *fields) fail(err error) {
	if f.err == nil {
		f.err = err
	}
}

// expect reports whether v is present and, by ok, of the right type.
func (f *fields) expect(v value, ok bool, name, want string) bool {
	if v.isNull() {
		return false
	}
	if !ok {
		f.fail(fmt.Errorf("%s is not %s", name, want))
	}
	return ok
}

func (f *fields) require(present bool, name string) {
	if !present {
		f.fail(fmt.Errorf("%s is missing", name))
	}
}

func (f *fields) skip(n int) {
	for range n {
		f.next()
	}
}

func (f *fields) number(name string, limit uint64) Optional[uint64] {
	v := f.next()
	if !f.expect(v, v.isUnsigned() && v.unsigned() <= limit, name, "an unsigned number in range") {
		return Optional[uint64]{}
	}
	return Some(v.unsigned())
}

func (f *fields) uint(name string) Optional[uint32] {
	n := f.number(name, math.MaxUint32)
	return Optional[uint32]{uint32(n.Value), n.Set}
}

func (f *fields) requiredUint(name string) uint32 {
	n := f.uint(name)
	f.require(n.Set, name)
	return n.Value
}

func (f *fields) timestamp(name string) int64 {
	v := f.next()
	n, ok := v.integer()
	f.expect(v, ok, name, "a timestamp")
	return n
}

func (f *fields) bool(name string) bool {
	v := f.next()
	truth, ok := v.boolean()
	f.expect(v, ok, name, "a boolean")
	return truth
}

func (f *fields) text(name string) string {
	if v := f.next(); f.expect(v, v.isText() && v.check(0) == nil, name, "text") {
		return v.text()
	}
	return ""
}

func (f *fields) binary(name string) []byte {
	if v := f.next(); f.expect(v, v.isBinary(), name, "binary") {
		return v.data
	}
	return nil
}

// symbols reads a field that holds one symbol or an array of them.
func (f *fields) symbols(name string) (symbols []string) {
	v := f.next()
	if v.isText() {
		return []string{v.text()}
	}
	if !f.expect(v, v.isArray() || v.isList(), name, "an array of symbols") {
		return nil
	}
	e := v.elements()
	for e.more() {
		symbol := e.next()
		if !f.expect(symbol, symbol.isText(), name, "an array of symbols") {
			break
		}
		symbols = append(symbols, symbol.text())
	}
	f.fail(e.err)
	return symbols
}

// checkedMap returns a map that is safe to range over, or null.
func (f *fields) checkedMap(name string) value {
	v := f.next()
	if f.expect(v, v.isMap(), name, "a map") {
		if f.fail(v.check(0)); f.err == nil {
			return v
		}
	}
	return value{}
}

// Symbol is text that is encoded as a symbol.
type Symbol string

// Map holds the entries of a map with symbols for keys. Decoding keeps booleans, text (as string)
// and integers (as int64), and gives nil for anything else. Encoding also takes a Symbol.
type Map map[string]any

func (f *fields) simpleMap(name string) (m Map) {
	for key, v := range f.checkedMap(name).entries() {
		if m == nil {
			m = Map{}
		}
		var simple any
		if n, ok := v.integer(); ok {
			simple = n
		} else if truth, ok := v.boolean(); ok {
			simple = truth
		} else if v.isText() {
			simple = v.text()
		}
		m[key.text()] = simple
	}
	return m
}
