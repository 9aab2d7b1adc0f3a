package codec

import (
	"encoding/binary"
	"strings"
)

const maxReasonLength = 1000

// Encoder writes packets for one client.
type Encoder struct {
	Version Version
	// MaxSize is the largest packet that the client takes.
	MaxSize int
	// Terse says that the client wants reason strings only in CONNACK and DISCONNECT.
	Terse bool
}

// explanation returns text as a property, if that fits beside the given bytes of other fields.
func (e Encoder) explanation(text string, others int) []byte {
	if text == "" || e.Version < V5 {
		return nil
	}
	text = strings.ToValidUTF8(strings.ReplaceAll(text[:min(len(text), maxReasonLength)], "\x00", " "), "")
	properties := AppendText(nil, ReasonString, text)
	if remaining := others + propertiesLength(V5, properties); 1+varintLength(remaining)+remaining > e.MaxSize {
		return nil
	}
	return properties
}

// AppendConnAck appends the acceptance of a connection.
func (e Encoder) AppendConnAck(dst []byte, sessionPresent bool, properties []byte) []byte {
	var flags byte
	if sessionPresent && e.Version > V31 {
		flags = 1
	}
	return e.appendConnAck(dst, flags, byte(Success), properties)
}

// AppendRefusal appends the CONNACK that refuses a connection. Before MQTT 5 a malformed CONNECT gets none.
func (e Encoder) AppendRefusal(dst []byte, reason Reason, text string) []byte {
	if e.Version == V5 {
		return e.appendConnAck(dst, 0, byte(reason), e.explanation(text, 2))
	}
	if code, ok := reason.returnCode(); ok {
		return e.appendConnAck(dst, 0, code, nil)
	}
	return dst
}

func (e Encoder) appendConnAck(dst []byte, flags, code byte, properties []byte) []byte {
	dst = appendHeader(dst, TypeConnAck, 0, 2+propertiesLength(e.Version, properties))
	return appendProperties(append(dst, flags, code), e.Version, properties)
}

// AppendAck appends a PUBACK, PUBREC, PUBREL or PUBCOMP. Only MQTT 5 has room for the reason.
func (e Encoder) AppendAck(dst []byte, t Type, ack Ack) []byte {
	if ack.Reason == Success || e.Version < V5 {
		return binary.BigEndian.AppendUint16(appendHeader(dst, t, t.fixedFlags(), 2), ack.ID)
	}
	return e.appendReasons(dst, t, ack.ID, []byte{byte(ack.Reason)}, ack.Text, nil)
}

// AppendSubAck appends a SUBACK or UNSUBACK, with a reason for each filter. A granted QoS is its own reason.
func (e Encoder) AppendSubAck(dst []byte, t Type, id uint16, reasons []Reason, text string) []byte {
	var codes []byte
	for _, reason := range reasons {
		if e.Version == V5 {
			codes = append(codes, byte(reason))
		} else if t == TypeSubAck {
			codes = append(codes, byte(min(reason, UnspecifiedError)))
		}
	}
	return e.appendReasons(dst, t, id, nil, text, codes)
}

// appendReasons appends a packet that has its codes before or after the properties.
func (e Encoder) appendReasons(dst []byte, t Type, id uint16, before []byte, text string, after []byte) []byte {
	var properties []byte
	others := 2 + len(before) + len(after)
	if !e.Terse {
		properties = e.explanation(text, others)
	}
	dst = appendHeader(dst, t, t.fixedFlags(), others+propertiesLength(e.Version, properties))
	dst = append(binary.BigEndian.AppendUint16(dst, id), before...)
	return append(appendProperties(dst, e.Version, properties), after...)
}

// AppendDisconnect appends a DISCONNECT, which a server sends only in MQTT 5.
func (e Encoder) AppendDisconnect(dst []byte, reason Reason, text string) []byte {
	if e.Version < V5 {
		return dst
	}
	properties := e.explanation(text, 1)
	dst = appendHeader(dst, TypeDisconnect, 0, 1+propertiesLength(V5, properties))
	return appendProperties(append(dst, byte(reason)), V5, properties)
}

// AppendPingResp appends a PINGRESP.
func AppendPingResp(dst []byte) []byte { return appendHeader(dst, TypePingResp, 0, 0) }

// Outgoing describes a PUBLISH to send.
type Outgoing struct {
	Topic       []byte
	QoS         uint8
	Retain      bool
	Properties  []byte // encoded
	PayloadSize int
}

// Head is all of a PUBLISH but its payload.
type Head struct {
	Bytes []byte
	idAt  int
}

// PublishHead encodes p into buffer[:0], or says why the client cannot take it.
func (e Encoder) PublishHead(buffer []byte, p *Outgoing) (Head, error) {
	var id [2]byte
	idLength := len(id) * int(min(p.QoS, 1))
	remaining := 2 + len(p.Topic) + idLength + propertiesLength(e.Version, p.Properties) + p.PayloadSize
	if len(p.Topic) > MaxStringLength {
		return Head{}, Errorf(BadTopicName, "the topic's name is over MQTT's limit of %d bytes", MaxStringLength)
	}
	if size := 1 + varintLength(remaining) + remaining; size > min(e.MaxSize, MaxPacketSize) {
		return Head{}, Errorf(PacketTooLarge, "a packet of %d bytes is over the MQTT client's limit of %d", size, e.MaxSize)
	}
	flags := p.QoS << qosShift
	if p.Retain {
		flags |= retainFlag
	}
	dst := appendHeader(buffer[:0], TypePublish, flags, remaining)
	dst = append(binary.BigEndian.AppendUint16(dst, uint16(len(p.Topic))), p.Topic...)
	return Head{appendProperties(append(dst, id[:idLength]...), e.Version, p.Properties), len(dst)}, nil
}

// Identify completes a Head whose QoS is above 0.
func (h Head) Identify(id uint16, duplicate bool) {
	binary.BigEndian.PutUint16(h.Bytes[h.idAt:], id)
	if duplicate {
		h.Bytes[0] |= duplicateFlag
	}
}
