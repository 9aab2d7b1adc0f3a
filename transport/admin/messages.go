package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/admin/api"
	"github.com/ferrymq/ferry/transport/admin/internal/readable"
	"github.com/ferrymq/ferry/transport/internal/convert"
)

const (
	defaultPageLength = 50
	maxPageLength     = 1000
	previewSize       = 4 << 10
	shownSize         = 1 << 20   // of a single message
	maxPreviewedSize  = 1 << 20   // of a body that must be converted to be shown in a list
	maxShownSize      = 32 << 20  // and on its own
	maxConvertedSize  = 256 << 20 // of one that is downloaded
)

func browse(scheduled bool) endpoint {
	return func(r *request) (any, error) {
		limit, err := r.limit(defaultPageLength, maxPageLength)
		if err != nil {
			return nil, err
		}
		list := api.List[api.Message]{Items: []api.Message{}}
		list.Next, err = r.admin.Browse(r.Context(), report.Browse{
			Destination: r.parameter("destination"), Selector: r.parameter("selector"),
			After: r.parameter("after"), Limit: limit, Scheduled: scheduled,
			Group: report.Group{Origin: r.parameter("origin"), Reason: r.parameter("reason")},
		}, func(stored *report.Stored) {
			list.Items = append(list.Items, preview(stored))
		})
		return list, err
	}
}

func oneMessage(r *request) (any, error) {
	stored, err := r.admin.Stored(r.parameter("destination"), r.parameter("id"))
	if err != nil {
		return nil, err
	}
	body, err := r.bodies(maxShownSize).FlatOrStored(stored.Message, stored.Large)
	if errors.Is(err, memory.ErrTooLarge) {
		body, err = convert.Payload{Bytes: stored.Message.Body, Large: stored.Large.Retain()}, nil // Its headers are still worth showing.
	}
	if err != nil {
		return nil, err
	}
	defer body.Release()
	start, err := body.Start(2 * shownSize) // enough to inflate
	if err != nil {
		return nil, err
	}
	described := describe(&stored, start, shownSize)
	described.LaidOut = readable.LayOut(described.Body)
	return described, nil
}

// bodies converts bodies that may grow to limit, within the node's memory budget.
func (r *request) bodies(limit int) convert.Converter {
	return convert.Converter{Budget: r.broker.Memory(), Limit: limit}
}

// preview describes a message for a list.
func preview(stored *report.Stored) api.Message {
	body, _, err := convert.Flat(stored.Message, maxPreviewedSize)
	if err != nil {
		body = stored.Message.Body // What cannot be converted is shown as it is stored.
	}
	return describe(stored, body, previewSize)
}

// describe shows up to size bytes of body, which is the start of the message's.
func describe(stored *report.Stored, body []byte, size int) api.Message {
	m := stored.Message
	described := api.Message{
		ID: stored.ID, MessageID: m.MessageID(), State: stored.State, Priority: m.Priority, Deliveries: stored.Deliveries,
		Timestamp: timeOf(m.Timestamp), Due: inRange(stored.Due), OriginalDestination: m.OriginalDestination.String(),
		BodyKind: m.Kind.String(), BodySize: stored.BodySize, PropertyTypes: make(map[string]string, len(m.Properties)),
		Content: api.Content{
			Destination: m.Destination.String(), CorrelationID: m.CorrelationID, Type: m.Type, ContentType: m.ContentType,
			ReplyTo: m.ReplyTo.String(), Group: m.GroupID, Expiration: timeOf(m.Expiration),
			Properties: make(map[string]any, len(m.Properties)),
		},
	}
	for _, property := range slices.Backward(m.Properties) { // The first of a name is the one that counts.
		described.Properties[property.Name], described.PropertyTypes[property.Name] = jsonValue(property.Value), property.Value.Kind().String()
	}
	body, described.Compression = readable.Inflate(body, size+1)
	described.Truncated = len(body) > size || int64(len(m.Body)+stored.Large.Size()) < stored.BodySize
	described.Body, described.Binary = readable.Start(body, size)
	return described
}

func timeOf(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return inRange(time.UnixMilli(millis))
}

// inRange brings a time that a sender chose within the years that JSON can write.
func inRange(t time.Time) time.Time {
	switch t = t.UTC(); {
	case t.Year() > 9998:
		return time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	case t.Year() < 1:
		return time.Time{}
	default:
		return t
	}
}

func jsonValue(v message.Value) any {
	switch kind := v.Kind(); {
	case kind == message.NullKind:
		return nil
	case kind == message.BoolKind:
		return v.Bool()
	case v.IsInteger(), (kind == message.FloatKind || kind == message.DoubleKind) && !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0):
		return json.Number(v.String())
	default:
		return v.String()
	}
}

func messageBody(r *request) (any, error) {
	stored, err := r.admin.Stored(r.parameter("destination"), r.parameter("id"))
	if err != nil {
		return nil, err
	}
	body, err := r.bodies(maxConvertedSize).FlatOrStored(stored.Message, stored.Large)
	if err != nil {
		return nil, fmt.Errorf("the body cannot be converted: %w", err)
	}
	defer body.Release()
	// Never the sender's content type: a browser must not render what a client wrote.
	header := r.answer.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Disposition", "attachment")
	header.Set("Content-Length", strconv.Itoa(body.Size()))
	return nil, body.Stream(r.broker.Memory(), r.answer)
}

func (s *Server) send(r *request) (any, error) {
	var send api.Send
	if err := r.decode(&send); err != nil {
		return nil, err
	}
	m, err := compose(&send)
	if err != nil {
		return nil, err
	}
	var isNew bool
	if m.Destination, isNew, err = r.admin.Target(send.Destination); err != nil {
		return nil, err
	}
	if err := r.admin.Send(r.Context(), m); err != nil {
		return nil, err
	}
	sent := api.Sent{MessageID: m.MessageID()}
	if isNew {
		sent.Created = m.Destination.String()
	}
	return sent, nil
}

func compose(send *api.Send) (*message.Message, error) {
	m := &message.Message{
		CorrelationID: send.CorrelationID, Type: send.Type,
		ContentType: send.ContentType, GroupID: send.Group, Priority: message.DefaultPriority, Persistent: true,
		Kind: message.TextBody, Body: []byte(send.Body),
	}
	if send.Binary != nil {
		if send.Body != "" {
			return nil, refuse(http.StatusBadRequest, "a message has either a body or a bodyBase64")
		}
		m.Kind, m.Body = message.BytesBody, send.Binary
	}
	if send.Priority != nil {
		m.Priority = message.ClampPriority(*send.Priority)
	}
	if send.ReplyTo != "" {
		m.ReplyTo = message.ParseDestination(send.ReplyTo)
	}
	if !send.Expiration.IsZero() {
		m.Expiration = send.Expiration.UnixMilli()
	}
	for _, name := range slices.Sorted(maps.Keys(send.Properties)) {
		value, ok := propertyValue(send.Properties[name])
		if !ok || name == "" {
			return nil, refuse(http.StatusBadRequest, "the property %.100q needs a name, and text, a number, a boolean or null for its value", name)
		}
		m.Properties = append(m.Properties, message.Property{Name: name, Value: value})
	}
	if send.DuplicateID != "" {
		m.Properties.Set(message.DuplicateID, message.String(send.DuplicateID))
	}
	return m, nil
}

func propertyValue(decoded any) (message.Value, bool) {
	switch v := decoded.(type) {
	case string:
		return message.String(v), true
	case bool:
		return message.Bool(v), true
	case json.Number:
		if n, err := v.Int64(); err == nil && n == int64(int32(n)) {
			return message.Int(int32(n)), true // JMS reads an int as a long too, but not the reverse.
		} else if err == nil {
			return message.Long(n), true
		}
		f, err := v.Float64()
		return message.Double(f), err == nil
	default:
		return message.Value{}, v == nil
	}
}
