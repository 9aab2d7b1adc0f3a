package codec

import (
	"errors"
	"fmt"
	"math"

	"github.com/ferrymq/ferry/fsm/message"
)

// sections is a message taken apart. An absent section is null.
type sections struct {
	header, annotations, properties, application value

	first     value // of the body
	bodyStart int
	several   bool // more follows the first section of the body
}

// split checks a whole message and finds its sections.
func (s *sections) split(data []byte) error {
	if len(data) == 0 {
		return errors.New("the message has no sections")
	}
	s.bodyStart = len(data)
	var previous Descriptor
	for rest := data; len(rest) > 0; {
		v, after, err := cut(rest)
		if err != nil {
			return fmt.Errorf("malformed message: %w", err)
		}
		if err := checkSection(v, previous); err != nil {
			return err
		}
		switch {
		case v.descriptor < dataSection:
			s.keep(v)
		case previous < dataSection:
			s.first, s.bodyStart, s.several = v, len(data)-len(rest), len(after) > 0
		}
		previous, rest = v.descriptor, after
	}
	return nil
}

func (s *sections) keep(v value) {
	switch v.descriptor {
	case headerSection:
		s.header = v
	case annotationsSection:
		s.annotations = v
	case propertiesSection:
		s.properties = v
	case applicationSection:
		s.application = v
	}
}

func checkSection(v value, previous Descriptor) error {
	kind, fits := v.descriptor, true
	switch kind {
	case headerSection, propertiesSection, sequenceSection:
		fits = v.isList()
	case deliveryAnnotationsSection, annotationsSection, applicationSection, footerSection:
		fits = v.isMap() || v.isNull()
	case dataSection:
		fits = v.isBinary()
	case valueSection:
	default:
		return fmt.Errorf("malformed message: %s is not a section", kind)
	}
	if !fits {
		return fmt.Errorf("malformed message: the %s section holds the wrong type", kind)
	}
	// Clients in use disagree on the order ahead of the body, which does no harm.
	repeats := kind == previous && (kind == dataSection || kind == sequenceSection)
	if previous >= dataSection && !repeats && (kind != footerSection || previous == footerSection) || kind == previous && !repeats {
		return fmt.Errorf("malformed message: the %s section cannot follow %s", kind, previous)
	}
	if err := v.check(0); err != nil {
		return fmt.Errorf("malformed %s: %w", kind, err)
	}
	return nil
}

type header struct {
	durable  bool
	priority uint8
	ttl      uint32
}

func decodeHeader(v value) (header, error) {
	h := header{priority: message.DefaultPriority}
	if v.isNull() {
		return h, nil
	}
	r := fieldsOf(v)
	h.durable = r.bool("durable")
	h.priority = uint8(r.number("priority", math.MaxUint8).Or(message.DefaultPriority))
	h.ttl = r.uint("ttl").Value
	return h, r.finish()
}

// DecodeMessage replaces m with the message in data, which arrived at now (Unix milliseconds).
// Its Destination is the "to" field. Native followed by Body is data itself, which is how the
// message leaves unchanged. What precedes the body may take up to maxHead bytes.
func DecodeMessage(m *message.Message, data []byte, now int64, maxHead int) error {
	m.Reset()
	var s sections
	if err := s.split(data); err != nil {
		return err
	}
	if s.bodyStart > maxHead {
		return fmt.Errorf("the message's annotations and properties take %d bytes, over the limit of %d", s.bodyStart, maxHead)
	}
	h, err := decodeHeader(s.header)
	if err != nil {
		return err
	}
	m.Origin, m.Persistent, m.Priority = message.AMQP, h.durable, message.ClampPriority(int64(h.priority))
	if err := decodeApplicationProperties(m, s.application, maxHead); err != nil {
		return err
	}
	hints := decodeAnnotations(m, s.annotations, now)
	if err := decodeProperties(m, s.properties, hints); err != nil {
		return err
	}
	if h.ttl != 0 && m.Expiration == 0 { // As in ActiveMQ, an absolute expiry wins.
		m.Expiration = now + int64(h.ttl)
	}
	s.decodeBody(m, data, hints)
	return nil
}

func decodeProperties(m *message.Message, v value, hints jmsHints) error {
	if v.isNull() {
		return nil
	}
	r := fieldsOf(v)
	m.ID = r.id("message-id", true)
	m.UserID = value{data: r.binary("user-id")}.text()
	m.Destination = ParseAddress(r.text("to"), hints.to)
	m.Type = r.text("subject")
	m.ReplyTo = ParseAddress(r.text("reply-to"), hints.replyTo)
	m.CorrelationID = r.id("correlation-id", false)
	m.ContentType = r.text("content-type")
	r.skip(1)
	m.Expiration = max(r.timestamp("absolute-expiry-time"), 0)
	m.Timestamp = max(r.timestamp("creation-time"), 0)
	m.GroupID = r.text("group-id")
	m.GroupSequence = int32(r.uint("group-sequence").Value)
	return r.finish()
}

func decodeApplicationProperties(m *message.Message, section value, limit int) error {
	c := newConverter(limit)
	for name, v := range section.entries() {
		if !name.isText() {
			return errors.New("malformed application-properties: a name is not text")
		}
		m.Properties = append(m.Properties, message.Property{Name: name.text(), Value: c.neutral(v, 0)})
	}
	if c.err != nil {
		return fmt.Errorf("an application property cannot be read: %w", c.err)
	}
	return nil
}

// ParseAddress reads the address of a node. One without a prefix such as topic:// is of the given kind.
func ParseAddress(address string, bare message.DestinationKind) message.Destination {
	if address == "" {
		return message.Destination{}
	}
	d := message.ParseDestination(address)
	if len(d.Name) == len(address) {
		d.Kind = bare
	}
	return d
}
