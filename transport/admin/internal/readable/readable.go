// Package readable prepares a message's body for a person to read.
package readable

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

const (
	indent = "  "
	// maxDepth keeps a deeply nested body from growing by the square of its size when it is laid out.
	maxDepth = 40
)

// Start returns up to size bytes of a body, as text if it is that.
func Start(body []byte, size int) (text string, binary []byte) {
	end := min(len(body), size)
	for end < len(body) && end > size-utf8.UTFMax && !utf8.RuneStart(body[end]) {
		end--
	}
	if utf8.Valid(body[:end]) {
		return string(body[:end]), nil
	}
	return "", slices.Clone(body[:end])
}

// Inflate returns up to size bytes of what a sender has compressed with gzip, and any other body as it is.
func Inflate(body []byte, size int) (_ []byte, compression string) {
	reader, err := gzip.NewReader(bytes.NewReader(body))
	if err != nil {
		return body, ""
	}
	plain, err := io.ReadAll(io.LimitReader(reader, int64(size)))
	if err != nil {
		return body, ""
	}
	return plain, "gzip"
}

// LayOut returns JSON or XML with one item a line, and nothing for other text. Values keep every character.
func LayOut(text string) string {
	switch text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")); {
	case strings.HasPrefix(text, "<"):
		return layOutXML(text)
	case (strings.HasPrefix(text, "{") || strings.HasPrefix(text, "[")) && !nestsDeeply(text):
		var out bytes.Buffer
		if json.Indent(&out, []byte(text), "", indent) == nil {
			return out.String()
		}
	}
	return ""
}

func nestsDeeply(text string) bool {
	for decoder, depth := json.NewDecoder(strings.NewReader(text)), 0; depth <= maxDepth; {
		switch token, err := decoder.Token(); {
		case err != nil:
			return false
		case token == json.Delim('{') || token == json.Delim('['):
			depth++
		case token == json.Delim('}') || token == json.Delim(']'):
			depth--
		}
	}
	return true
}

// layOutXML copies each token from the text, because encoding it again would rewrite its namespaces.
func layOutXML(text string) string {
	var out strings.Builder
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.CharsetReader = func(_ string, r io.Reader) (io.Reader, error) { return r, nil } // It is UTF-8 by now, whatever it says.
	for depth, start, inLeaf := 0, int64(0), false; depth <= maxDepth; start = decoder.InputOffset() {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return strings.TrimSpace(out.String())
		} else if err != nil {
			return ""
		}
		source := text[start:decoder.InputOffset()]
		newLine := func() { out.WriteString("\n" + strings.Repeat(indent, depth)) }
		switch token.(type) {
		case xml.StartElement:
			newLine()
			depth, inLeaf = depth+1, true
		case xml.EndElement:
			if depth--; !inLeaf {
				newLine()
			}
			inLeaf = false
		case xml.CharData:
			if strings.TrimSpace(source) == "" {
				continue
			}
		default:
			newLine()
			inLeaf = false
		}
		out.WriteString(source)
	}
	return ""
}
