package message

import (
	"encoding/binary"
	"fmt"

	"github.com/ferrymq/ferry/fsm/internal/wire"
)

// The stored form is a fixed part, the optional fields that its flags announce, and then the body.
const (
	isPersistent = 1 << iota
	hasNativeBody
	hasProperties
	hasProducer
	hasNative
	hasExpiration
	hasReplyTo
	hasID
	hasCorrelationID
	hasType
	hasContentType
	hasUserID
	hasGroup
	hasOriginalDestination
	hasSender // only under version 2 of the rules
	allFlags  = 1<<iota - 1
)

func flagIf(set bool, flag uint64) uint64 {
	if set {
		return flag
	}
	return 0
}

func (m *Message) flags() uint64 {
	return flagIf(m.Persistent, isPersistent) |
		flagIf(m.NativeBody, hasNativeBody) |
		flagIf(len(m.Properties) > 0, hasProperties) |
		flagIf(m.Producer != "", hasProducer) |
		flagIf(len(m.Native) > 0, hasNative) |
		flagIf(m.Expiration != 0, hasExpiration) |
		flagIf(!m.ReplyTo.IsZero(), hasReplyTo) |
		flagIf(m.ID != "", hasID) |
		flagIf(m.CorrelationID != "", hasCorrelationID) |
		flagIf(m.Type != "", hasType) |
		flagIf(m.ContentType != "", hasContentType) |
		flagIf(m.UserID != "", hasUserID) |
		flagIf(m.GroupID != "" || m.GroupSequence != 0, hasGroup) |
		flagIf(!m.OriginalDestination.IsZero(), hasOriginalDestination) |
		flagIf(m.Sender != "", hasSender)
}

// AppendHeader appends all of m but its body. Followed by the body, that is what Decode reads.
func (m *Message) AppendHeader(dst []byte) []byte {
	flags := m.flags()
	dst = binary.AppendUvarint(dst, flags)
	dst = append(dst, byte(m.Origin), byte(m.Kind), m.Priority)
	dst = binary.LittleEndian.AppendUint64(dst, m.Serial)
	dst = binary.AppendVarint(dst, m.Timestamp)
	dst = appendDestination(dst, m.Destination)
	if flags&hasProperties != 0 {
		dst = AppendProperties(dst, m.Properties)
	}
	if flags&hasProducer != 0 {
		dst = binary.AppendUvarint(wire.AppendString(dst, m.Producer), m.Sequence)
	}
	if flags&hasNative != 0 {
		dst = wire.AppendString(dst, m.Native)
	}
	if flags&hasExpiration != 0 {
		dst = binary.AppendVarint(dst, m.Expiration)
	}
	if flags&hasReplyTo != 0 {
		dst = appendDestination(dst, m.ReplyTo)
	}
	for i, text := range m.texts() {
		if flags&(hasID<<i) != 0 {
			dst = wire.AppendString(dst, *text)
		}
	}
	if flags&hasGroup != 0 {
		dst = binary.AppendVarint(wire.AppendString(dst, m.GroupID), int64(m.GroupSequence))
	}
	if flags&hasOriginalDestination != 0 {
		dst = appendDestination(dst, m.OriginalDestination)
	}
	if flags&hasSender != 0 {
		dst = wire.AppendString(dst, m.Sender)
	}
	return dst
}

// texts lists the plain text headers in the order of their flags.
func (m *Message) texts() [5]*string {
	return [...]*string{&m.ID, &m.CorrelationID, &m.Type, &m.ContentType, &m.UserID}
}

// Decode replaces m with the message stored in data. It copies nothing, so data must never change.
func (m *Message) Decode(data []byte) error {
	m.Reset()
	r := wire.NewReader(data)
	flags := r.Uvarint()
	if flags&^allFlags != 0 {
		return fmt.Errorf("stored message has unknown fields %#x: it was written by a newer ferry", flags&^allFlags)
	}
	m.Persistent, m.NativeBody = flags&isPersistent != 0, flags&hasNativeBody != 0
	m.Origin, m.Kind, m.Priority = Protocol(r.Byte()), BodyKind(r.Byte()), r.Byte()
	m.Serial, m.Timestamp, m.Destination = r.Uint64(), r.Varint(), readDestination(&r)
	if flags&hasProperties != 0 {
		m.Properties = readProperties(&r, m.Properties)
	}
	if flags&hasProducer != 0 {
		m.Producer, m.Sequence = r.String(), r.Uvarint()
	}
	if flags&hasNative != 0 {
		m.Native = r.Bytes()
	}
	if flags&hasExpiration != 0 {
		m.Expiration = r.Varint()
	}
	if flags&hasReplyTo != 0 {
		m.ReplyTo = readDestination(&r)
	}
	for i, text := range m.texts() {
		if flags&(hasID<<i) != 0 {
			*text = r.String()
		}
	}
	if flags&hasGroup != 0 {
		m.GroupID, m.GroupSequence = r.String(), int32(r.Varint())
	}
	if flags&hasOriginalDestination != 0 {
		m.OriginalDestination = readDestination(&r)
	}
	if flags&hasSender != 0 {
		m.Sender = r.String()
	}
	m.Body = data[r.Offset():]
	if r.Err() != nil {
		return fmt.Errorf("stored message: %w", r.Err())
	}
	return nil
}

func appendDestination(dst []byte, d Destination) []byte {
	return wire.AppendString(append(dst, byte(d.Kind)), d.Name)
}

func readDestination(r *wire.Reader) Destination {
	return Destination{Kind: DestinationKind(r.Byte()), Name: r.String()}
}

// AppendProperties appends the neutral encoding of a map.
func AppendProperties(dst []byte, properties Properties) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(properties)))
	for _, p := range properties {
		dst = appendValue(wire.AppendString(dst, p.Name), p.Value)
	}
	return dst
}

// DecodeProperties reads what AppendProperties wrote. The result points into data.
func DecodeProperties(data []byte) (Properties, error) {
	r := wire.NewReader(data)
	properties := readProperties(&r, nil)
	return properties, r.Err()
}

func readProperties(r *wire.Reader, properties Properties) Properties {
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		properties = append(properties, Property{Name: r.String(), Value: readValue(r)})
	}
	return properties
}

// AppendValues appends the neutral encoding of a stream or list.
func AppendValues(dst []byte, values []Value) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(values)))
	for _, v := range values {
		dst = appendValue(dst, v)
	}
	return dst
}

// DecodeValues reads what AppendValues wrote. The result points into data.
func DecodeValues(data []byte) ([]Value, error) {
	r := wire.NewReader(data)
	var values []Value
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		values = append(values, readValue(&r))
	}
	return values, r.Err()
}

func appendValue(dst []byte, v Value) []byte {
	dst = append(dst, byte(v.kind))
	if v.kind >= StringKind {
		return wire.AppendString(dst, v.text)
	}
	return binary.AppendVarint(dst, v.number)
}

func readValue(r *wire.Reader) Value {
	switch kind := ValueKind(r.Byte()); {
	case kind > ListKind:
		r.Fail()
		return Value{}
	case kind >= StringKind:
		return Value{kind: kind, text: r.String()}
	default:
		return Value{kind: kind, number: r.Varint()}
	}
}
