package activemq

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/convert"
)

// browse returns the first messages that match, as many as ActiveMQ would.
func (d destinationView) browse(selector string) ([]map[string]any, error) {
	found, room := []map[string]any{}, maxBrowsedText
	for ask := (report.Browse{Destination: d.Name, Selector: selector}); ; {
		ask.Limit = maxBrowsed - len(found)
		var stored []report.Stored
		next, err := d.Admin.Browse(d.Context, ask, func(s *report.Stored) {
			stored = append(stored, *s)
			stored[len(stored)-1].Message = s.Message.Clone()
		})
		for _, s := range stored {
			if int64(len(s.Message.Body)) < s.BodySize { // Only its start has been read.
				if s.Message, err = d.Admin.Message(d.Name, s.ID); err != nil {
					break
				}
			}
			body, _, flatErr := convert.Flat(s.Message, maxBrowsedText)
			if flatErr != nil {
				body = nil
			}
			if found, room = append(found, composite(&s, body)), room-len(body); room <= 0 {
				return found, nil
			}
		}
		if ask.After = next; err != nil || next == "" || len(found) >= maxBrowsed {
			return found, err
		}
	}
}

var propertyTables = map[message.ValueKind]string{
	message.BoolKind: "BooleanProperties", message.ByteKind: "ByteProperties", message.ShortKind: "ShortProperties",
	message.IntKind: "IntProperties", message.LongKind: "LongProperties", message.FloatKind: "FloatProperties",
	message.DoubleKind: "DoubleProperties", message.StringKind: "StringProperties",
}

func composite(s *report.Stored, body []byte) map[string]any {
	m := s.Message
	data := map[string]any{
		"JMSMessageID": m.MessageID(), "JMSDestination": m.Destination.String(), "JMSCorrelationID": orNull(m.CorrelationID),
		"JMSReplyTo": orNull(m.ReplyTo.String()), "JMSType": orNull(m.Type), "JMSPriority": m.Priority,
		"JMSExpiration": m.Expiration, "JMSTimestamp": time.UnixMilli(m.Timestamp).UTC().Format(time.RFC3339),
		"JMSRedelivered": s.Deliveries > 0, "JMSXGroupID": orNull(m.GroupID), "JMSXGroupSeq": m.GroupSequence,
		"JMSXUserID": orNull(m.UserID), "OriginalDestination": orNull(m.OriginalDestination.String()),
		"JMSDeliveryMode": map[bool]string{true: "PERSISTENT", false: "NON-PERSISTENT"}[m.Persistent],
	}
	for _, table := range propertyTables {
		data[table] = map[string]any{}
	}
	var texts []string
	for _, p := range m.Properties {
		var value any = p.Value.String()
		if raw := json.RawMessage(p.Value.String()); p.Value.Kind() != message.StringKind && json.Valid(raw) {
			value = raw
		}
		if table, ok := data[propertyTables[p.Value.Kind()]].(map[string]any); ok {
			table[p.Name] = value
		}
		texts = append(texts, p.Name+"="+p.Value.String())
	}
	data["PropertiesText"] = "{" + strings.Join(texts, ", ") + "}"
	switch m.Kind {
	case message.TextBody:
		data["Text"] = string(body)
	case message.MapBody:
		data["ContentMap"] = string(body)
	case message.BytesBody:
		preview := make([]int8, min(len(body), 255))
		for i := range preview {
			preview[i] = int8(body[i])
		}
		data["BodyLength"], data["BodyPreview"] = len(body), preview
	}
	return data
}
