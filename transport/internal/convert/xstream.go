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

// tagged is a name or a value as XStream writes it.
type tagged struct {
	XMLName xml.Name
	Text    string `xml:",chardata"`
}

func tag(name, text string) tagged { return tagged{xml.Name{Local: name}, text} }

type xstreamEntry struct {
	Parts []tagged `xml:",any"`
}

var xmlEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&apos;", "\r", "&#xd;")

// MapToXML returns m's map as the transformation jms-map-xml has it.
func MapToXML(m *message.Message, limit int) ([]byte, error) {
	entries, err := taggedEntries(m, limit)
	if len(entries) == 0 {
		return []byte("<map/>"), err
	}
	out := []byte("<map>\n")
	for _, entry := range entries {
		out = append(out, "  <entry>\n"...)
		for _, part := range entry.Parts {
			if name := part.XMLName.Local; name == "null" {
				out = append(out, "    <null/>\n"...)
			} else {
				out = fmt.Appendf(out, "    <%s>%s</%s>\n", name, xmlEscaper.Replace(part.Text), name)
			}
		}
		out = append(out, "  </entry>\n"...)
	}
	return append(out, "</map>"...), nil
}

// MapToJSON returns m's map as the transformation jms-map-json has it.
func MapToJSON(m *message.Message, limit int) ([]byte, error) {
	entries, err := taggedEntries(m, limit)
	if len(entries) == 0 {
		return []byte(`{"map":""}`), err
	}
	var list []string
	for _, entry := range entries {
		name, value := jsonScalar(entry.Parts[0].Text), jsonScalar(entry.Parts[1].Text)
		if kind := entry.Parts[1].XMLName.Local; kind == "string" {
			list = append(list, fmt.Sprintf(`{"string":[%s,%s]}`, name, value))
		} else {
			list = append(list, fmt.Sprintf(`{"string":%s,"%s":%s}`, name, kind, value))
		}
	}
	if len(list) == 1 {
		return fmt.Appendf(nil, `{"map":{"entry":%s}}`, list[0]), nil
	}
	return fmt.Appendf(nil, `{"map":{"entry":[%s]}}`, strings.Join(list, ",")), nil
}

// jsonScalar leaves the quotes off whatever reads as a number or a boolean, as XStream does. The tag has the type.
func jsonScalar(text string) string {
	if _, err := strconv.ParseFloat(text, 64); text == "true" || text == "false" || err == nil && json.Valid([]byte(text)) {
		return text
	}
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // Every string has an encoding.
	return strings.TrimSpace(quoted.String())
}

func taggedEntries(m *message.Message, limit int) (entries []xstreamEntry, err error) {
	body, err := Body(m, limit)
	if err != nil || len(body) == 0 {
		return nil, err
	}
	properties, err := message.DecodeProperties(body)
	if err != nil {
		return nil, err
	}
	for _, p := range properties {
		value := tag(xstreamTags[p.Value.Kind()], p.Value.String())
		switch p.Value.Kind() {
		case message.MapKind, message.ListKind:
			return nil, fmt.Errorf("the entry %.100q holds a map or a list", p.Name)
		case message.BytesKind:
			value.Text = base64.StdEncoding.EncodeToString(p.Value.Bytes())
		case message.NullKind:
			value.Text = ""
		}
		entries = append(entries, xstreamEntry{[]tagged{tag("string", p.Name), value}})
	}
	return entries, nil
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
