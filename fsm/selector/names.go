package selector

import "github.com/ferrymq/ferry/fsm/message"

// headers are the names that stand for something other than a property. A null falls back on the
// property of that name, which is where some senders put the JMSX values.
var headers = map[string]func(subject) value{
	"JMSMessageID":      func(s subject) value { return optional(s.MessageID()) },
	"JMSCorrelationID":  func(s subject) value { return optional(s.CorrelationID) },
	"JMSType":           func(s subject) value { return optional(s.Type) },
	"JMSReplyTo":        func(s subject) value { return optional(s.ReplyTo.String()) },
	"JMSPriority":       func(s subject) value { return integer(int64(s.Priority)) },
	"JMSTimestamp":      func(s subject) value { return integer(s.Timestamp) },
	"JMSExpiration":     func(s subject) value { return integer(s.Expiration) },
	"JMSRedelivered":    func(s subject) value { return boolean(s.deliveries > 0) },
	"JMSXDeliveryCount": func(s subject) value { return integer(int64(s.deliveries) + 1) },
	"JMSXGroupID":       func(s subject) value { return optional(s.GroupID) },
	"JMSXGroupSeq":      func(s subject) value { return integer(int64(s.GroupSequence)) },
	"JMSXUserID":        func(s subject) value { return optional(s.UserID) },
	"content-type":      func(s subject) value { return optional(s.ContentType) },
	"JMSDeliveryMode": func(s subject) value {
		if s.Persistent {
			return optional("PERSISTENT")
		}
		return optional("NON_PERSISTENT")
	},
	// As in ActiveMQ, a dead letter is selected by where it was first sent.
	"JMSDestination": func(s subject) value {
		if !s.OriginalDestination.IsZero() {
			return optional(s.OriginalDestination.String())
		}
		return optional(s.Destination.String())
	},
}

// identifier is a header or a property.
type identifier struct {
	name    string
	header  func(subject) value
	untyped bool // whatever the message's origin
}

func (i *identifier) evaluate(s subject) value {
	var v value
	if i.header != nil {
		v = i.header(s)
	}
	if v.kind == nullKind {
		property, _ := s.Properties.Get(i.name)
		v = fromProperty(property)
	}
	v.untyped = i.untyped || s.Origin == message.STOMP || s.Origin == message.MQTT
	return v
}
