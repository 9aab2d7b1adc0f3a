// Package codec reads the MQTT packets that a server receives and writes those it sends, for
// versions 3.1, 3.1.1 and 5.
//
// Decoding copies nothing: strings and slices point into the packet, and last only as long as its bytes do.
package codec

import (
	"encoding/binary"
	"strconv"
)

// Version is the protocol level that a CONNECT names.
type Version uint8

// The versions.
const (
	V31  Version = 3
	V311 Version = 4
	V5   Version = 5
)

// Type is the kind of a packet.
type Type uint8

// The types.
const (
	TypeConnect Type = iota + 1
	TypeConnAck
	TypePublish
	TypePubAck
	TypePubRec
	TypePubRel
	TypePubComp
	TypeSubscribe
	TypeSubAck
	TypeUnsubscribe
	TypeUnsubAck
	TypePingReq
	TypePingResp
	TypeDisconnect
	TypeAuth
)

var typeNames = [...]string{
	1: "CONNECT", "CONNACK", "PUBLISH", "PUBACK", "PUBREC", "PUBREL", "PUBCOMP",
	"SUBSCRIBE", "SUBACK", "UNSUBSCRIBE", "UNSUBACK", "PINGREQ", "PINGRESP", "DISCONNECT", "AUTH",
}

func (t Type) String() string {
	if t < TypeConnect || t > TypeAuth {
		return "packet type " + strconv.Itoa(int(t))
	}
	return typeNames[t]
}

// fixedFlags returns the flags that every packet of a type but PUBLISH has.
func (t Type) fixedFlags() byte {
	if t == TypePubRel || t == TypeSubscribe || t == TypeUnsubscribe {
		return 1 << qosShift
	}
	return 0
}

// The limits of the wire format, in bytes.
const (
	MaxStringLength = 1<<16 - 1
	MaxPacketSize   = 1 + maxVarintLength + maxVarint

	maxVarint       = 1<<28 - 1
	maxVarintLength = 4
)

// The flags of a PUBLISH.
const (
	retainFlag    = 1
	qosShift      = 1
	duplicateFlag = 8
)

// Header is the fixed start of a packet.
type Header struct {
	Type  Type
	Flags byte
	// Length is the size of the header itself, and Size that of the whole packet.
	Length, Size int
}

// DecodeHeader reads the header that data starts with. It returns the zero Header if data is too short to tell.
func DecodeHeader(data []byte) (Header, error) {
	for end := 1; end < len(data); end++ {
		if data[end] < 0x80 || end == maxVarintLength {
			r := reader{data: data[1 : end+1]}
			remaining := r.varint()
			return Header{Type(data[0] >> 4), data[0] & 0xf, end + 1, end + 1 + int(remaining)}, r.err
		}
	}
	return Header{}, nil
}

// CheckFlags refuses reserved flags that are wrong.
func (h Header) CheckFlags(version Version) error {
	flags := h.Flags
	if version == V31 { // it marks any packet that is sent again
		flags &^= duplicateFlag
	}
	if h.Type != TypePublish && flags != h.Type.fixedFlags() {
		return Errorf(MalformedPacket, "%s has the wrong flags %04b", h.Type, h.Flags)
	}
	return nil
}

func appendHeader(dst []byte, t Type, flags byte, remaining int) []byte {
	return binary.AppendUvarint(append(dst, byte(t)<<4|flags), uint64(remaining))
}

func appendString(dst []byte, text string) []byte {
	return append(binary.BigEndian.AppendUint16(dst, uint16(len(text))), text...)
}

func varintLength(n int) int {
	var room [binary.MaxVarintLen64]byte
	return binary.PutUvarint(room[:], uint64(n))
}

// QoS returns that of a PUBLISH.
func (h Header) QoS() uint8 { return h.Flags >> qosShift & 3 }
