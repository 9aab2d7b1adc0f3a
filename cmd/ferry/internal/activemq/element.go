package activemq

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

const maxDepth = 64

// An element remembers which parts of it were read, so that all the rest can be listed.
// Its methods accept a nil element, which has nothing.
type element struct {
	name       string
	line       int
	text       string
	attributes []*attribute
	children   []*element
	used       bool
}

type attribute struct {
	name, value string
	used        bool
	settled     bool // it was reported, or its value does not matter
}

func (a *attribute) settle() { a.used, a.settled = true, true }

func parseXML(text string) (*element, error) {
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.CharsetReader = func(_ string, decoded io.Reader) (io.Reader, error) { return decoded, nil }
	open := []*element{{used: true}}
	for {
		line, _ := decoder.InputPos()
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return open[0], nil
		} else if err != nil {
			return nil, err
		}
		parent := open[len(open)-1]
		switch token := token.(type) {
		case xml.StartElement:
			if len(open) > maxDepth {
				return nil, fmt.Errorf("line %d: elements nest more than %d deep", line, maxDepth)
			}
			e := newElement(token, line)
			parent.children = append(parent.children, e)
			open = append(open, e)
		case xml.EndElement:
			open = open[:len(open)-1]
		case xml.CharData:
			parent.text += strings.TrimSpace(string(token))
		}
	}
}

func newElement(start xml.StartElement, line int) *element {
	e := &element{name: start.Name.Local, line: line}
	for _, a := range start.Attr {
		if a.Name.Space != "xmlns" && a.Name.Local != "xmlns" && a.Name.Local != "schemaLocation" {
			e.attributes = append(e.attributes, &attribute{name: a.Name.Local, value: strings.TrimSpace(a.Value)})
		}
	}
	return e
}

// all follows a path of names, in which * is any, and marks what it passes as used.
func (e *element) all(path ...string) []*element {
	if e == nil {
		return nil
	}
	if len(path) == 0 {
		return []*element{e}
	}
	var found []*element
	for _, child := range e.children {
		if path[0] == "*" || child.name == path[0] {
			child.used = true
			found = append(found, child.all(path[1:]...)...)
		}
	}
	return found
}

func (e *element) first(path ...string) *element {
	if found := e.all(path...); len(found) > 0 {
		return found[0]
	}
	return nil
}

// find returns the descendants that match, and marks nothing.
func (e *element) find(match func(*element) bool) (found []*element) {
	for _, child := range e.children {
		if match(child) {
			found = append(found, child)
		}
		found = append(found, child.find(match)...)
	}
	return found
}

func (e *element) attribute(name string) *attribute {
	if e != nil {
		if i := slices.IndexFunc(e.attributes, func(a *attribute) bool { return a.name == name }); i >= 0 {
			return e.attributes[i]
		}
	}
	return &attribute{}
}

// peek returns an attribute and leaves it to be listed.
func (e *element) peek(name string) string { return e.attribute(name).value }

// peekChild reports whether there is an element at the end of a path, and marks nothing.
func (e *element) peekChild(path ...string) bool {
	return len(path) == 0 || slices.ContainsFunc(e.children, func(child *element) bool { return child.name == path[0] && child.peekChild(path[1:]...) })
}

// take returns an attribute, which then counts as carried over.
func (e *element) take(name string) string {
	a := e.attribute(name)
	a.used = true
	return a.value
}

// takeIf takes an attribute only if it has the value that describes ferry.
func (e *element) takeIf(name, value string) {
	a := e.attribute(name)
	a.used = strings.EqualFold(a.value, value)
}

// takeAll marks e and all within it as dealt with.
func (e *element) takeAll() {
	e.used = true
	for _, a := range e.attributes {
		a.settle()
	}
	for _, child := range e.children {
		child.takeAll()
	}
}
