package jolokia

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/url"
	"strings"
)

const maxBulk = 10_000

// Request is one thing asked of the agent. Its answer repeats it.
type Request struct {
	Type      string         `json:"type"`
	MBean     string         `json:"mbean,omitempty"`
	Attribute any            `json:"attribute,omitempty"` // a name or a list of them
	Path      string         `json:"path,omitempty"`
	Operation string         `json:"operation,omitempty"`
	Arguments Arguments      `json:"arguments,omitempty"`
	Config    map[string]any `json:"config,omitempty"`
	Target    any            `json:"target,omitempty"`
}

// Call is the requests of one HTTP request.
type Call struct {
	requests []Request
	bulk     bool
	query    url.Values
}

// Changes reports whether the call may do more than read.
func (c *Call) Changes() bool { return c.has(func(kind string) bool { return kind == "exec" }) }

// NeedsBeans reports whether the call asks for more than the agent's version.
func (c *Call) NeedsBeans() bool { return c.has(func(kind string) bool { return kind != "version" }) }

func (c *Call) has(wanted func(kind string) bool) bool {
	for i := range c.requests {
		if wanted(c.requests[i].Type) {
			return true
		}
	}
	return false
}

// FromURL reads a GET, given the part of its path behind the agent's.
func FromURL(path string, query url.Values) *Call {
	parts := splitPath(cmp.Or(query.Get("p"), path))
	next := func() (part string) {
		if len(parts) > 0 {
			part, parts = parts[0], parts[1:]
		}
		return part
	}
	r := Request{Type: strings.ToLower(cmp.Or(next(), "version"))}
	if r.Type != "list" {
		r.MBean = next()
	}
	switch r.Type {
	case "read":
		if attribute := next(); strings.Contains(attribute, ",") {
			r.Attribute = strings.Split(attribute, ",")
		} else if attribute != "" {
			r.Attribute = attribute
		}
	case "exec":
		for r.Operation = next(); len(parts) > 0; {
			r.Arguments = append(r.Arguments, argument(next()))
		}
	}
	for i := range parts {
		parts[i] = escapes.Replace(parts[i])
	}
	r.Path = strings.Join(parts, "/")
	return &Call{requests: []Request{r}, query: query}
}

// argument reads the two values that a URL cannot hold as they are.
func argument(text string) any {
	switch text {
	case "[null]":
		return nil
	case `""`:
		return ""
	default:
		return text
	}
}

var escapes = strings.NewReplacer("!", "!!", "/", "!/")

// splitPath divides a path at its slashes. An exclamation mark escapes the next character.
func splitPath(path string) (parts []string) {
	var part strings.Builder
	for i := 0; i <= len(path); i++ {
		switch {
		case i+1 < len(path) && path[i] == '!':
			i++
			part.WriteByte(path[i])
		case i < len(path) && path[i] != '/':
			part.WriteByte(path[i])
		case part.Len() > 0:
			parts = append(parts, part.String())
			part.Reset()
		}
	}
	return parts
}

// FromBody reads a POST, which holds one request or a list of them.
func FromBody(body []byte, query url.Values) (*Call, error) {
	call := &Call{query: query, bulk: bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")), requests: make([]Request, 1)}
	var into any = &call.requests[0]
	if call.bulk {
		into = &call.requests
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		return nil, Invalid("the body is not a Jolokia request in JSON, nor a list of them: %v", err)
	}
	if len(call.requests) > maxBulk {
		return nil, Invalid("%d requests in one are over the limit of %d", len(call.requests), maxBulk)
	}
	for i := range call.requests {
		call.requests[i].Type = strings.ToLower(call.requests[i].Type)
	}
	return call, nil
}

// attributes returns the names that were asked for, and whether they were given as a list.
func (r *Request) attributes() (names []string, listed bool) {
	switch given := r.Attribute.(type) {
	case string:
		return []string{given}, false
	case []string:
		return given, true
	case []any:
		for i := range given {
			names = append(names, Arguments(given).Text(i))
		}
	}
	return names, true
}
