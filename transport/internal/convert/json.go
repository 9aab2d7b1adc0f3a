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
	err     error
}

func toJSON(kind message.BodyKind, body []byte, limit int) ([]byte, error) {
	w := &jsonWriter{limit: limit}
	w.scalars = json.NewEncoder(&w.out)
	w.scalars.SetEscapeHTML(false)
	if kind == message.MapBody {
		w.object(body, 0)
	} else {
		w.array(body, 0)
	}
	w.within(0)
	return w.out.Bytes(), w.err
}

// within reports whether writing may go on.
func (w *jsonWriter) within(depth int) bool {
	switch {
	case w.err != nil:
	case depth > maxDepth:
		w.err = fmt.Errorf("it is nested more than %d deep", maxDepth)
	case w.out.Len() > w.limit:
		w.err = fmt.Errorf("it would be over the limit of %d bytes", w.limit)
	}
	return w.err == nil
}

func (w *jsonWriter) object(encoded []byte, depth int) {
	var entries message.Properties
	if len(encoded) > 0 {
		entries, w.err = message.DecodeProperties(encoded)
	}
	w.out.WriteByte('{')
	for i := 0; i < len(entries) && w.within(depth); i++ {
		if i > 0 {
			w.out.WriteByte(',')
		}
		w.scalar(entries[i].Name)
		w.out.WriteByte(':')
		w.value(entries[i].Value, depth)
	}
	w.out.WriteByte('}')
}

func (w *jsonWriter) array(encoded []byte, depth int) {
	var elements []message.Value
	if len(encoded) > 0 {
		elements, w.err = message.DecodeValues(encoded)
	}
	w.out.WriteByte('[')
	for i := 0; i < len(elements) && w.within(depth); i++ {
		if i > 0 {
			w.out.WriteByte(',')
		}
		w.value(elements[i], depth)
	}
	w.out.WriteByte(']')
}

func (w *jsonWriter) value(v message.Value, depth int) {
	switch v.Kind() {
	case message.NullKind:
		w.out.WriteString("null")
	case message.StringKind, message.CharKind:
		w.scalar(v.String())
	case message.BytesKind:
		w.scalar(v.Bytes())
	case message.MapKind:
		w.object(v.Bytes(), depth+1)
	case message.ListKind:
		w.array(v.Bytes(), depth+1)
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
