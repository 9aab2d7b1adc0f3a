package api

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/convert"
)

// maxBodySize is the largest that a message's body can be set to.
const maxBodySize = 1 << 30

// Line is a whole message, as one line of an export holds it.
type Line struct {
	Destination         string `json:"destination"`
	MessageID           string `json:"messageId,omitempty"`
	CorrelationID       string `json:"correlationId,omitempty"`
	Timestamp           Moment `json:"timestamp,omitzero"`
	Expiration          Moment `json:"expiration,omitzero"`
	Priority            *uint8 `json:"priority,omitempty"`   // 4 if it is left out
	Persistent          *bool  `json:"persistent,omitempty"` // true if it is left out
	Type                string `json:"type,omitempty"`
	ContentType         string `json:"contentType,omitempty"`
	ReplyTo             string `json:"replyTo,omitempty"`
	OriginalDestination string `json:"originalDestination,omitempty"`
	UserID              string `json:"userId,omitempty"`
	Group               string `json:"group,omitempty"`
	GroupSequence       int32  `json:"groupSequence,omitempty"`
	// Protocol is the one that it came in on, and Deliveries counts those that failed. An import starts again from none.
	Protocol   string  `json:"protocol,omitempty"`
	Deliveries int     `json:"deliveries,omitempty"`
	Properties []Typed `json:"properties,omitempty"`

	// Subscription is the durable one in which a salvaged message waited. An import sends it to the topic.
	Subscription string `json:"subscription,omitempty"`
	// Due is when a scheduled message is to be delivered.
	Due Moment `json:"due,omitzero"`
	// DropDuplicate has an import heed the message's _AMQ_DUPL_ID, as a producer's send does.
	DropDuplicate bool `json:"dropDuplicate,omitempty"`

	// BodyKind is text, bytes, map, stream, object or none. If it is left out, the body's form decides.
	BodyKind string `json:"bodyKind,omitempty"`
	// The body is in one of these: as text, as bytes, or as the values of a map or a stream.
	Body   *string `json:"body,omitempty"`
	Binary []byte  `json:"bodyBase64,omitempty"`
	Values []Typed `json:"bodyValues,omitempty"`
	// BodyError says why a body could not be read as its kind, and so is given as the bytes that were stored.
	BodyError string `json:"bodyError,omitempty"`
}

// LineOf returns the Line for a message, which may share its memory.
func LineOf(m *message.Message, deliveries int) (l Line, err error) {
	l = Line{
		Destination: m.Destination.String(), MessageID: m.MessageID(), CorrelationID: m.CorrelationID,
		Timestamp: timeOf(m.Timestamp), Expiration: timeOf(m.Expiration), Priority: new(m.Priority), Persistent: new(m.Persistent),
		Type: m.Type, ContentType: m.ContentType, ReplyTo: m.ReplyTo.String(), OriginalDestination: m.OriginalDestination.String(),
		UserID: m.UserID, Group: m.GroupID, GroupSequence: m.GroupSequence,
		Protocol: m.Origin.String(), Deliveries: deliveries, BodyKind: m.Kind.String(),
	}
	if l.Properties, err = typedEntries(m.Properties, 0); err != nil {
		return l, fmt.Errorf("the message %.200s cannot be written as JSON: %w", l.MessageID, err)
	}
	if err := l.setBody(m); err != nil {
		l.BodyKind, l.Values, l.Binary, l.BodyError = message.BytesBody.String(), nil, m.Body, err.Error()
	}
	return l, nil
}

func (l *Line) setBody(m *message.Message) error {
	body, err := convert.Body(m, maxBodySize)
	switch {
	case err != nil || len(body) == 0:
	case m.Kind == message.MapBody:
		var entries message.Properties
		if entries, err = message.DecodeProperties(body); err == nil {
			l.Values, err = typedEntries(entries, 0)
		}
	case m.Kind == message.StreamBody:
		var values []message.Value
		if values, err = message.DecodeValues(body); err == nil {
			l.Values, err = typedList(values, 0)
		}
	case m.Kind != message.ObjectBody && utf8.Valid(body):
		l.Body = new(string(body))
	default:
		l.Binary = body
	}
	return err
}

// timeOf keeps a time that a sender chose within the years that JSON can write.
func timeOf(millis int64) Moment {
	if millis <= 0 {
		return Moment{}
	}
	return Moment{time.UnixMilli(min(millis, time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli())).UTC()}
}

// Moment is a time in RFC 3339. It is also read as databases write it: with a space for the T, or a shorter zone.
type Moment struct{ time.Time }

// UnmarshalJSON insists on a zone, since a file is read far from where it was written.
func (m *Moment) UnmarshalJSON(data []byte) (err error) {
	if string(data) == "null" {
		return nil
	}
	for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
		if m.Time, err = time.Parse(`"2006-01-02T15:04:05`+zone+`"`, strings.Replace(string(data), " ", "T", 1)); err == nil {
			return nil
		}
	}
	return fmt.Errorf(`%.60s is not a time with a zone, such as "2025-03-14T09:30:00Z"`, data)
}

func millisOf(t Moment) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// ParseLine reads one line of an export. It refuses unknown fields, since a misspelt one would be lost.
func ParseLine(text []byte) (l Line, err error) {
	if !utf8.Valid(text) {
		return l, errors.New("it is not UTF-8 text: save the file as UTF-8")
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&l); err != nil {
		return l, explain(text, err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return l, errors.New("it goes on after its JSON object: each message needs a line of its own")
	}
	return l, nil
}

// explain says why a line could not be decoded, without the names of Go's types.
func explain(text []byte, err error) error {
	_, malformed := errors.AsType[*json.SyntaxError](err)
	mismatch, _ := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case bytes.HasPrefix(bytes.TrimSpace(text), []byte("[")):
		return errors.New("it begins a JSON array, but each message needs a line of its own: jq -c '.[]' converts the file")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("it ends within its JSON object: the file is cut short, or a message takes several lines")
	case malformed || mismatch != nil && mismatch.Field == "":
		return fmt.Errorf("it is not one message in JSON: %w", err)
	case mismatch != nil:
		wanted := map[reflect.Kind]string{reflect.String: "a string", reflect.Bool: "true or false", reflect.Slice: "an array", reflect.Struct: "an object"}
		if mismatch.Type == reflect.TypeFor[[]byte]() {
			wanted[reflect.Slice] = "a string in base64"
		}
		return fmt.Errorf("%s: it takes %s, and not this %s", mismatch.Field, cmp.Or(wanted[mismatch.Type.Kind()], "a whole number in its range"), mismatch.Value)
	}
	return errors.New(strings.TrimPrefix(err.Error(), "json: "))
}

// Message returns the message that l describes, or what is wrong with it.
func (l *Line) Message() (m *message.Message, err error) {
	m = &message.Message{
		ID: l.MessageID, Destination: message.ParseDestination(l.Destination), CorrelationID: l.CorrelationID,
		Timestamp: millisOf(l.Timestamp), Expiration: millisOf(l.Expiration),
		Priority: *cmp.Or(l.Priority, new(uint8(message.DefaultPriority))), Persistent: *cmp.Or(l.Persistent, new(true)),
		Type: l.Type, ContentType: l.ContentType, UserID: l.UserID, GroupID: l.Group, GroupSequence: l.GroupSequence,
	}
	for text, d := range map[*string]*message.Destination{&l.ReplyTo: &m.ReplyTo, &l.OriginalDestination: &m.OriginalDestination} {
		if *text != "" {
			*d = message.ParseDestination(*text)
		}
	}
	if l.Protocol == message.STOMP.String() {
		m.Origin = message.STOMP // whose text properties selectors also take for numbers
	}
	switch d := m.Destination; {
	case d.Check() != nil:
		return nil, fmt.Errorf("destination: %w", d.Check())
	case d.IsPattern():
		return nil, fmt.Errorf("destination: %.200q is a pattern", l.Destination)
	case slices.ContainsFunc(l.Properties, func(p Typed) bool { return p.Name == "" }):
		return nil, errors.New("properties: one has no name")
	case m.Priority > message.MaxPriority:
		return nil, fmt.Errorf("priority: %d is not from 0 to %d", m.Priority, message.MaxPriority)
	}
	if m.Properties, err = entriesOf(l.Properties, 0); err != nil {
		return nil, fmt.Errorf("properties: %w", err)
	}
	if !l.Due.IsZero() {
		m.Properties.Set(message.ScheduledDelay, message.Long(max(l.Due.UnixMilli()-time.Now().UnixMilli(), 0)))
	}
	if err := l.readBody(m); err != nil {
		return nil, fmt.Errorf("body: %w", err)
	}
	return m, nil
}

func (l *Line) readBody(m *message.Message) error {
	kind := l.BodyKind
	switch {
	case l.Body != nil && (l.Binary != nil || l.Values != nil) || l.Binary != nil && l.Values != nil:
		return errors.New("only one of body, bodyBase64 and bodyValues may be given")
	case l.Binary != nil:
		m.Body, kind = l.Binary, cmp.Or(kind, message.BytesBody.String())
	case l.Body != nil:
		m.Body = []byte(*l.Body)
	}
	for kind = cmp.Or(kind, message.TextBody.String()); m.Kind.String() != kind; m.Kind++ {
		if m.Kind == message.NoBody {
			return fmt.Errorf("the bodyKind %.40q is none of text, bytes, map, stream, object and none", kind)
		}
	}
	switch structured := m.Kind == message.MapBody || m.Kind == message.StreamBody; {
	case structured && m.Body != nil, !structured && l.Values != nil, m.Kind == message.NoBody && len(m.Body) > 0:
		return fmt.Errorf("it does not fit the bodyKind %q: map and stream take bodyValues, and none takes nothing", kind)
	case m.Kind == message.MapBody:
		entries, err := entriesOf(l.Values, 0)
		m.Body = message.AppendProperties(nil, entries)
		return err
	case m.Kind == message.StreamBody:
		values, err := listOf(l.Values, 0)
		m.Body = message.AppendValues(nil, values)
		return err
	default:
		return nil
	}
}
