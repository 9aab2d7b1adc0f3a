// Package rest serves ActiveMQ's REST API, with which a plain HTTP request sends or takes one message.
package rest

import (
	"cmp"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/admin/internal/activemq"
)

// These are ActiveMQ's.
const (
	defaultPriority = 5
	longestWait     = 20 * time.Second
)

// Request is a call of the API.
type Request struct {
	parameters url.Values
	path       string
	body       []byte
	selector   string
}

// Parse reads a request, given the part of its path that may name a destination, and its body.
func Parse(r *http.Request, path string, body []byte) *Request {
	parsed := &Request{parameters: r.URL.Query(), path: strings.ReplaceAll(path, "/", "."), body: body, selector: r.Header.Get("selector")}
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind == "application/x-www-form-urlencoded" {
		// curl calls any body a form. One that has none of the API's fields is the message itself.
		form, _ := url.ParseQuery(strings.ReplaceAll(string(body), ";", "%3B"))
		if slices.ContainsFunc([]string{"body", "destination", "action"}, form.Has) {
			maps.Copy(parsed.parameters, form)
			parsed.body = nil
		}
	}
	if parsed.parameters.Has("body") {
		parsed.body = []byte(parsed.parameters.Get("body"))
	}
	return parsed
}

func invalid(format string, args ...any) error {
	return &broker.Error{Code: broker.Invalid, Text: fmt.Sprintf(format, args...)}
}

// destination is a topic unless the request says otherwise, as it is to ActiveMQ.
func (r *Request) destination() (message.Destination, error) {
	name := cmp.Or(r.parameters.Get("destination"), r.path)
	switch kind := r.parameters.Get("type"); {
	case name == "":
		return message.Destination{}, invalid("name a destination, as in /api/message/orders?type=queue or ?destination=queue://orders")
	case strings.Contains(name, "://"):
		return message.ParseDestination(strings.Replace(name, "channel://", "queue://", 1)), nil
	case kind == "" || strings.EqualFold(kind, "topic"):
		return message.Destination{Kind: message.Topic, Name: name}, nil
	default:
		return message.Destination{Kind: message.Queue, Name: name}, nil
	}
}

// Unsubscribes reports whether a POST ends a client's subscriptions, instead of sending.
func (r *Request) Unsubscribes() bool {
	return r.parameters.Get("action") == "unsubscribe" && r.parameters.Has("clientId")
}

// Message returns what a POST sends. Every parameter that the API does not take itself is a header or a property.
func (r *Request) Message() (m *message.Message, err error) {
	m = &message.Message{Priority: defaultPriority, Persistent: true, Kind: message.TextBody, Body: r.body}
	if !utf8.Valid(r.body) {
		m.Kind = message.BytesBody
	}
	m.Destination, err = r.destination()
	for _, name := range slices.Sorted(maps.Keys(r.parameters)) {
		switch values := r.parameters[name]; {
		case err != nil, name == "destination", name == "type", name == "body", name == "":
		case len(values) > 1:
			err = invalid("the parameter %.100q is given %d times, and a property has one value", name, len(values))
		default:
			if wrong := activemq.SetHeader(m, name, values[0]); wrong != nil {
				err = invalid("%v", wrong)
			}
		}
	}
	return m, err
}

func (r *Request) wait() (time.Duration, error) {
	text := cmp.Or(r.parameters.Get("readTimeout"), "-1")
	millis, err := strconv.ParseInt(text, 10, 64)
	switch {
	case err != nil:
		return 0, invalid("the readTimeout %.30q is not a number of milliseconds", text)
	case millis < 0 || millis > longestWait.Milliseconds():
		return longestWait, nil
	default:
		return time.Duration(millis) * time.Millisecond, nil
	}
}

func (r *Request) flag(name string) bool { return strings.EqualFold(r.parameters.Get(name), "true") }
