package convert

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/ferrymq/ferry/fsm/message"
)

// ActiveMQ's STOMP transformation writes a map as the library XStream does, in XML or JSON.
// Each entry is its name, tagged string, and then its value, tagged with its type.

// xstreamTags are the tags by kind of value.
var xstreamTags = map[message.ValueKind]string{
	message.NullKind: "null", message.BoolKind: "boolean", message.ByteKind: "byte", message.ShortKind: "short",
	message.CharKind: "char", message.IntKind: "int", message.LongKind: "long", message.FloatKind: "float",
	message.DoubleKind: "double", message.StringKind: "string", message.BytesKind: "byte-array",
}

// tagged is a name or a value that XStream has written.
type tagged struct {
	XMLName xml.Name
	Text    string `xml:",chardata"`
}

func tag(name, text string) tagged { return tagged{xml.Name{Local: name}, text} }

type xstreamEntry struct {
	Parts []tagged `xml:",any"`
}

// MapToXML returns m's map as the transformation jms-map-xml has it.
func MapToXML(m *message.Message, limit int) ([]byte, error) {
	root, err := mapElement(m, limit)
	return root.xml(), err
}

// MapToJSON returns m's map as the transformation jms-map-json has it.
func MapToJSON(m *message.Message, limit int) ([]byte, error) {
	root, err := mapElement(m, limit)
	return root.json(), err
}

func mapElement(m *message.Message, limit int) (root element, err error) {
	root.name = "map"
	body, err := Body(m, limit)
	if err != nil || len(body) == 0 {
		return root, err
	}
	properties, err := message.DecodeProperties(body)
	for _, p := range properties {
		entry, plain := entryElement(p)
		if !plain {
			return element{}, fmt.Errorf("the entry %.100q holds a map or a list", p.Name)
		}
		root.children = append(root.children, entry)
	}
	return root, err
}

// entryElement reports false for a value that holds others.
func entryElement(p message.Property) (entry element, plain bool) {
	name, plain := xstreamTags[p.Value.Kind()]
	value := leaf(name, p.Value.String())
	if kind := p.Value.Kind(); kind == message.BytesKind {
		value.text = base64.StdEncoding.EncodeToString(p.Value.Bytes())
	} else if kind == message.NullKind {
		value = branch(name)
	}
	return branch("entry", leaf("string", p.Name), value), plain
}

// MapFromXML turns what MapToXML writes into the neutral body of a map.
func MapFromXML(text []byte) ([]byte, error) {
	var document struct {
		XMLName xml.Name       `xml:"map"`
		Entries []xstreamEntry `xml:",any"`
	}
	if err := xml.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	return neutralMap(document.Entries)
}

// MapFromJSON turns what MapToJSON writes into the neutral body of a map.
func MapFromJSON(text []byte) ([]byte, error) {
	var document map[string]any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&document); err != nil {
		return nil, err
	}
	if document["map"] == nil || len(document) > 1 || decoder.More() {
		return nil, errors.New(`want one object with the single key "map"`)
	}
	var entries []xstreamEntry
	for _, content := range oneOrMany(document["map"]) {
		holder, _ := content.(map[string]any)
		if content != "" && (len(holder) != 1 || holder["entry"] == nil) {
			return nil, errors.New(`want "map" to hold the single key "entry"`)
		}
		for _, item := range oneOrMany(holder["entry"]) {
			fields, _ := item.(map[string]any)
			var parts []tagged
			for name, values := range fields {
				for _, value := range oneOrMany(values) {
					switch value.(type) {
					case map[string]any, []any, nil:
						return nil, fmt.Errorf("the %.100q of an entry is not a plain value", name)
					}
					parts = append(parts, tag(name, fmt.Sprint(value)))
				}
			}
			if len(parts) > 0 && parts[0].XMLName.Local != "string" {
				slices.Reverse(parts)
			}
			entries = append(entries, xstreamEntry{parts})
		}
	}
	return neutralMap(entries)
}

// oneOrMany undoes XStream's habit of writing a list of one as that element.
func oneOrMany(v any) []any {
	if list, ok := v.([]any); ok || v == nil {
		return list
	}
	return []any{v}
}

func neutralMap(entries []xstreamEntry) ([]byte, error) {
	var properties message.Properties
	for _, entry := range entries {
		if len(entry.Parts) != 2 || entry.Parts[0].XMLName.Local != "string" {
			return nil, errors.New("an entry is not a string and a value")
		}
		value, err := entry.Parts[1].value()
		if err != nil {
			return nil, fmt.Errorf("the entry %.100q: %w", entry.Parts[0].Text, err)
		}
		properties = append(properties, message.Property{Name: entry.Parts[0].Text, Value: value})
	}
	return message.AppendProperties(nil, properties), nil
}

func (t tagged) value() (message.Value, error) {
	text := strings.TrimSpace(t.Text)
	switch t.XMLName.Local {
	case "null":
		return message.Value{}, nil
	case "string":
		return message.String(t.Text), nil
	case "boolean":
		truth, err := strconv.ParseBool(text)
		return message.Bool(truth), err
	case "char":
		r, _ := utf8.DecodeRuneInString(t.Text)
		return message.Char(r), nil
	case "byte":
		n, err := strconv.ParseInt(text, 10, 8)
		return message.Byte(int8(n)), err
	case "short":
		n, err := strconv.ParseInt(text, 10, 16)
		return message.Short(int16(n)), err
	case "int":
		n, err := strconv.ParseInt(text, 10, 32)
		return message.Int(int32(n)), err
	case "long":
		n, err := strconv.ParseInt(text, 10, 64)
		return message.Long(n), err
	case "float":
		f, err := strconv.ParseFloat(text, 32)
		return message.Float(float32(f)), err
	case "double":
		f, err := strconv.ParseFloat(text, 64)
		return message.Double(f), err
	case "byte-array":
		data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
		return message.Bytes(data), err
	}
	return message.Value{}, fmt.Errorf("%.100q is not a type that a map can hold", t.XMLName.Local)
}
