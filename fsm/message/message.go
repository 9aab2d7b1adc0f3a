// Package message is the one message model that every protocol shares: JMS headers,
// typed properties and a body with its kind.
package message

import "strconv"

// Priorities run from 0, served last, to MaxPriority.
const (
	DefaultPriority = 4
	MaxPriority     = 9
)

// Properties that the broker itself reads or writes.
const (
	DuplicateID        = "_AMQ_DUPL_ID"
	ScheduledDelay     = "AMQ_SCHEDULED_DELAY"
	ScheduledPeriod    = "AMQ_SCHEDULED_PERIOD"
	ScheduledRepeat    = "AMQ_SCHEDULED_REPEAT"
	ScheduledCron      = "AMQ_SCHEDULED_CRON"
	ScheduledJobID     = "scheduledJobId"
	FailureCause       = "dlqDeliveryFailureCause"
	OriginalExpiration = "originalExpiration"
	UserIDProperty     = "JMSXUserID" // JMS clients fall back on it where UserID is empty
)

// Protocol names a way in or out of the broker. The values are stored.
type Protocol uint8

// The protocols. Neutral stands for none in particular.
const (
	Neutral Protocol = iota
	STOMP
	OpenWire
	MQTT
	AMQP
)

func (p Protocol) String() string {
	return nameOf(p, "neutral", "stomp", "openwire", "mqtt", "amqp")
}

// BodyKind says what a body holds. The values are stored.
type BodyKind uint8

// The kinds of body, each with its neutral encoding.
const (
	BytesBody  BodyKind = iota // raw bytes
	TextBody                   // UTF-8
	MapBody                    // AppendProperties
	StreamBody                 // AppendValues
	ObjectBody                 // a serialized Java object, never looked into
	NoBody                     // headers and properties only
)

func (k BodyKind) String() string {
	return nameOf(k, "bytes", "text", "map", "stream", "object", "none")
}

func nameOf[T ~uint8](value T, names ...string) string {
	if int(value) < len(names) {
		return names[value]
	}
	return strconv.Itoa(int(value))
}

// Message is a message as any protocol sees it. Times are Unix milliseconds, and zero means none.
type Message struct {
	// ID is the sender's own id for the message, if it has one. See MessageID.
	ID string
	// Producer and Sequence identify a send, so that a resend is stored once.
	// Producer is empty where the protocol cannot resend.
	Producer string
	Sequence uint64
	// Serial is set by the broker, and is unique in the cluster.
	Serial uint64
	// Sender is set by the broker where a history is kept, and says who sent the message. No consumer sees it.
	Sender string

	Destination         Destination
	ReplyTo             Destination
	OriginalDestination Destination

	CorrelationID string
	Type          string
	ContentType   string
	UserID        string
	GroupID       string
	GroupSequence int32 // a negative number closes the group
	Priority      uint8
	Persistent    bool
	Timestamp     int64
	Expiration    int64
	Properties    Properties

	// Origin is the protocol the message came in on, and Native is whatever else that
	// protocol needs to send it out unchanged. Other protocols ignore Native.
	Origin Protocol
	Native []byte

	// Body is in the neutral encoding of its Kind, or in Origin's own if NativeBody is set.
	Kind       BodyKind
	NativeBody bool
	Body       []byte
}

// ClampPriority brings any number into the range of priorities.
func ClampPriority(priority int64) uint8 {
	return uint8(min(max(priority, 0), MaxPriority))
}

// BrokerProducer is the producer named in the id of a message that came without one.
// It has the shape of an ActiveMQ producer id, which Java clients parse.
const BrokerProducer = "ID:ferry:1:1"

// MessageID returns the id that consumers see.
func (m *Message) MessageID() string {
	if m.ID != "" {
		return m.ID
	}
	return string(m.AppendMessageID(nil))
}

// AppendMessageID appends MessageID to dst.
func (m *Message) AppendMessageID(dst []byte) []byte {
	switch {
	case m.ID != "":
		return append(dst, m.ID...)
	case m.Producer != "":
		return strconv.AppendUint(append(append(dst, m.Producer...), ':'), m.Sequence, 10)
	default:
		return strconv.AppendUint(append(dst, BrokerProducer+":"...), m.Serial, 10)
	}
}

// Reset empties m, keeping the room in Properties for its next use.
func (m *Message) Reset() {
	clear(m.Properties)
	*m = Message{Properties: m.Properties[:0]}
}

// Clone returns a copy that shares no memory with m.
func (m *Message) Clone() *Message {
	clone := new(Message)
	if err := clone.Decode(append(m.AppendHeader(nil), m.Body...)); err != nil {
		panic("message: cannot decode its own encoding: " + err.Error())
	}
	return clone
}
