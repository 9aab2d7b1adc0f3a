package convert

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// element is a part of a Java object as the library XStream sees it, which writes it as XML or JSON.
// One without a name stands for a field that is null, and is left out.
type element struct {
	name, class string
	text        string
	isLeaf      bool
	children    []element
	// isCollection puts brackets round it in JSON.
	isCollection bool
}

func leaf(name string, value any) element {
	return element{name: name, text: fmt.Sprint(value), isLeaf: true}
}

// optional is a leaf for text that Java has as null when it is empty.
func optional(name, text string) element {
	if text == "" {
		return element{}
	}
	return leaf(name, text)
}

func branch(name string, children ...element) element {
	return element{name: name, children: slices.DeleteFunc(children, func(e element) bool { return e.name == "" })}
}

// as names the class of an element whose field could hold several.
func (e element) as(class string) element {
	e.class = class
	return e
}

var xmlEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&apos;", "\r", "&#xd;")

func (e element) xml() []byte { return e.appendXML(nil, "") }

func (e element) appendXML(out []byte, indent string) []byte {
	if out = fmt.Appendf(out, "%s<%s", indent, e.name); e.class != "" {
		out = fmt.Appendf(out, ` class="%s"`, e.class)
	}
	switch {
	case e.isLeaf:
		return fmt.Appendf(out, ">%s</%s>", xmlEscaper.Replace(e.text), e.name)
	case len(e.children) == 0:
		return append(out, "/>"...)
	}
	out = append(out, ">\n"...)
	for _, child := range e.children {
		out = append(child.appendXML(out, indent+"  "), '\n')
	}
	return fmt.Appendf(out, "%s</%s>", indent, e.name)
}

func (e element) json() []byte { return branch("", e).appendJSON(nil) }

// appendJSON writes the element's value, in which neighbours of one name are an array.
func (e element) appendJSON(out []byte) []byte {
	if len(e.children) == 0 {
		return append(out, jsonScalar(e.text)...)
	}
	if out = append(out, '{'); e.class != "" {
		out = fmt.Appendf(out, `"@class":"%s",`, e.class)
	}
	for rest := e.children; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].name == rest[0].name {
			n++
		}
		isArray := n > 1 || rest[0].isCollection
		if out = fmt.Appendf(out, `"%s":`, rest[0].name); isArray {
			out = append(out, '[')
		}
		for _, child := range rest[:n] {
			out = append(child.appendJSON(out), ',')
		}
		if rest = rest[n:]; isArray {
			out = append(out[:len(out)-1], "],"...)
		}
	}
	return append(out[:len(out)-1], '}')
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
