package convert

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"

	"github.com/ferrymq/ferry/fsm/message"
)

const maxDepth = 32

// jsonWriter keeps a map's order, which encoding/json would not, and remembers its first failure.
type jsonWriter struct {
	out     bytes.Buffer
	scalars *json.Encoder
	limit   int
	depth   int
	err     error
}

func toJSON(kind message.BodyKind, body []byte, limit int) ([]byte, error) {
	w := &jsonWriter{limit: limit}
	w.scalars = json.NewEncoder(&w.out)
	w.scalars.SetEscapeHTML(false)
	switch {
	case len(body) == 0 && kind == message.MapBody:
		w.value(message.Map(nil))
	case len(body) == 0:
		w.value(message.List(nil))
	case kind == message.MapBody:
		w.object(message.DecodeProperties(body))
	default:
		w.array(message.DecodeValues(body))
	}
	w.within()
	return w.out.Bytes(), w.err
}

// within reports whether writing may go on.
func (w *jsonWriter) within() bool {
	switch {
	case w.err != nil:
	case w.depth > maxDepth:
		w.err = fmt.Errorf("it is nested more than %d deep", maxDepth)
	case w.out.Len() > w.limit:
		w.err = fmt.Errorf("it would be over the limit of %d bytes", w.limit)
	}
	return w.err == nil
}

func (w *jsonWriter) object(entries message.Properties, err error) {
	w.open('{', err)
	for i := 0; i < len(entries) && w.within(); i++ {
		if i > 0 {
			w.out.WriteByte(',')
		}
		w.scalar(entries[i].Name)
		w.out.WriteByte(':')
		w.value(entries[i].Value)
	}
	w.close('}')
}

func (w *jsonWriter) array(elements []message.Value, err error) {
	w.open('[', err)
	for i := 0; i < len(elements) && w.within(); i++ {
		if i > 0 {
			w.out.WriteByte(',')
		}
		w.value(elements[i])
	}
	w.close(']')
}

func (w *jsonWriter) open(bracket byte, err error) {
	w.out.WriteByte(bracket)
	w.depth++
	if w.err == nil {
		w.err = err
	}
}

func (w *jsonWriter) close(bracket byte) {
	w.out.WriteByte(bracket)
	w.depth--
}

func (w *jsonWriter) value(v message.Value) {
	switch v.Kind() {
	case message.NullKind:
		w.out.WriteString("null")
	case message.StringKind, message.CharKind:
		w.scalar(v.String())
	case message.BytesKind:
		w.scalar(v.Bytes())
	case message.MapKind:
		w.object(v.Map())
	case message.ListKind:
		w.array(v.List())
	default:
		if f := v.Float(); math.IsNaN(f) || math.IsInf(f, 0) {
			w.scalar(v.String()) // JSON has no such numbers.
		} else {
			w.out.WriteString(v.String())
		}
	}
}

func (w *jsonWriter) scalar(v any) {
	if err := w.scalars.Encode(v); err != nil {
		w.err = err
		return
	}
	w.out.Truncate(w.out.Len() - len("\n"))
}
