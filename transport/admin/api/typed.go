package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/ferrymq/ferry/fsm/message"
)

const maxNesting = 32

var errTooDeep = fmt.Errorf("it is nested more than %d deep", maxNesting)

// Typed is a value with its JMS type. A property or an entry of a map also has a name.
type Typed struct {
	Name string `json:"name,omitempty"`
	// Type is null, boolean, byte, short, int, long, char, float, double, string, bytes, map or list.
	Type string `json:"type"`
	// Value has a map or a list as an array of Typed, and NaN and the infinities as text.
	Value json.RawMessage `json:"value,omitempty"`
	// Binary holds bytes, and a string that is not UTF-8.
	Binary []byte `json:"base64,omitempty"`
}

func typedEntries(entries message.Properties, depth int) ([]Typed, error) {
	typed := make([]Typed, len(entries))
	for i, entry := range entries {
		typed[i].Name = entry.Name
		if err := typed[i].set(entry.Value, depth); err != nil {
			return nil, err
		}
	}
	return typed, nil
}

func typedList(values []message.Value, depth int) ([]Typed, error) {
	entries := make(message.Properties, len(values))
	for i, v := range values {
		entries[i].Value = v
	}
	return typedEntries(entries, depth)
}

func (t *Typed) set(v message.Value, depth int) (err error) {
	var plain any
	switch t.Type = v.Kind().String(); {
	case depth > maxNesting:
		return errTooDeep
	case v.Kind() == message.NullKind:
		return nil
	case v.Kind() == message.BytesKind || !utf8.ValidString(v.String()):
		t.Binary = v.Bytes()
		return nil
	case v.Kind() == message.MapKind:
		entries, unreadable := v.Map()
		plain, err = typedEntries(entries, depth+1)
		err = errors.Join(unreadable, err)
	case v.Kind() == message.ListKind:
		values, unreadable := v.List()
		plain, err = typedList(values, depth+1)
		err = errors.Join(unreadable, err)
	case v.Kind() == message.StringKind || v.Kind() == message.CharKind || math.IsNaN(v.Float()) || math.IsInf(v.Float(), 0):
		plain = v.String()
	default:
		plain = json.RawMessage(v.String())
	}
	if err == nil {
		t.Value, err = json.Marshal(plain)
	}
	return err
}

func entriesOf(typed []Typed, depth int) (entries message.Properties, err error) {
	values, err := listOf(typed, depth)
	for i, v := range values {
		entries = append(entries, message.Property{Name: typed[i].Name, Value: v})
	}
	return entries, err
}

func listOf(typed []Typed, depth int) (values []message.Value, err error) {
	for i := range typed {
		v, err := typed[i].value(depth)
		if err != nil {
			return nil, fmt.Errorf("the %.40s %.100q: %w", typed[i].Type, typed[i].Name, err)
		}
		values = append(values, v)
	}
	return values, nil
}

// decoded reads t's Value as a T, and makes a message's value of that.
func decoded[T any](t *Typed, value func(T) message.Value) (message.Value, error) {
	var plain *T
	if err := json.Unmarshal(t.Value, &plain); err != nil || plain == nil {
		return message.Value{}, fmt.Errorf("its value %.40q is not of that type", t.Value)
	}
	return value(*plain), nil
}

func (t *Typed) value(depth int) (message.Value, error) {
	switch t.Type {
	case "null":
		return message.Value{}, nil
	case "boolean":
		return decoded(t, message.Bool)
	case "byte":
		return decoded(t, message.Byte)
	case "short":
		return decoded(t, message.Short)
	case "int":
		return decoded(t, message.Int)
	case "long":
		return decoded(t, message.Long)
	case "float", "double":
		return t.fraction()
	case "bytes":
		if t.Value != nil {
			return message.Value{}, errors.New(`bytes are given as "base64"`)
		}
		return message.Bytes(t.Binary), nil
	case "string", "char":
		return t.text()
	case "map", "list":
		return t.nested(depth)
	default:
		return message.Value{}, errors.New("the type is none of null, boolean, byte, short, int, long, char, float, double, string, bytes, map and list")
	}
}

func (t *Typed) fraction() (message.Value, error) {
	text := string(t.Value)
	if unquoted, err := strconv.Unquote(text); err == nil {
		text = unquoted
	}
	bits := map[string]int{"float": 32, "double": 64}[t.Type]
	switch f, err := strconv.ParseFloat(text, bits); {
	case err != nil:
		return message.Value{}, fmt.Errorf("its value %.40q is not of that type", t.Value)
	case bits == 32:
		return message.Float(float32(f)), nil
	default:
		return message.Double(f), nil
	}
}

func (t *Typed) text() (message.Value, error) {
	if t.Binary != nil && t.Type == "string" {
		return message.String(string(t.Binary)), nil
	}
	v, err := decoded(t, message.String)
	if err != nil || t.Type == "string" {
		return v, err
	}
	if runes := []rune(v.String()); len(runes) == 1 {
		return message.Char(runes[0]), nil
	}
	return v, errors.New("its value is not one character")
}

func (t *Typed) nested(depth int) (message.Value, error) {
	var inner []Typed
	if depth >= maxNesting {
		return message.Value{}, errTooDeep
	}
	if err := json.Unmarshal(t.Value, &inner); err != nil {
		return message.Value{}, errors.New("its value is not an array of typed values")
	}
	if t.Type == "map" {
		entries, err := entriesOf(inner, depth+1)
		return message.Map(entries), err
	}
	values, err := listOf(inner, depth+1)
	return message.List(values), err
}
