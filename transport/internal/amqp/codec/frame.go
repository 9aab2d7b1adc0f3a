package codec

import (
	"encoding/binary"
	"fmt"
)

// The eight bytes that open each layer of a connection.
const (
	Header     = "AMQP\x00\x01\x00\x00"
	SASLHeader = "AMQP\x03\x01\x00\x00"
)

// Heartbeat is an empty frame.
const Heartbeat = "\x00\x00\x00\x08\x02\x00\x00\x00"

// Sizes in bytes.
const (
	FrameHeaderSize = 8
	MinMaxFrameSize = 512 // every peer takes frames this large
)

const (
	amqpFrameType = 0
	saslFrameType = 1
)

// Frame is a frame whose fields have not been decoded yet.
type Frame struct {
	Channel uint16
	Kind    Descriptor // zero for a heartbeat
	Payload []byte     // what follows a transfer's fields
	body    value
}

// FrameSize returns the size of the frame that starts with header, which is at least four bytes long.
func FrameSize(header []byte, limit int) (int, error) {
	size := int64(binary.BigEndian.Uint32(header))
	if size < FrameHeaderSize || size > int64(limit) {
		return 0, fmt.Errorf("a frame of %d bytes is outside the limits of %d and %d", size, FrameHeaderSize, limit)
	}
	return int(size), nil
}

// ParseFrame reads one whole frame.
func ParseFrame(data []byte) (f Frame, err error) {
	if len(data) < FrameHeaderSize {
		return f, errTruncated
	}
	offset := 4 * int(data[4])
	if offset < FrameHeaderSize || offset > len(data) {
		return f, fmt.Errorf("a frame of %d bytes has a data offset of %d", len(data), offset)
	}
	f.Channel = binary.BigEndian.Uint16(data[6:])
	if offset == len(data) {
		return f, nil
	}
	if f.body, f.Payload, err = cut(data[offset:]); err != nil {
		return Frame{}, fmt.Errorf("malformed frame: %w", err)
	}
	f.Kind = f.body.descriptor
	if isAMQP := f.Kind >= OpenFrame && f.Kind <= CloseFrame; !isAMQP && !f.Kind.isSASL() || data[5] != f.Kind.frameType() {
		return Frame{}, fmt.Errorf("a frame of type %d cannot hold %s", data[5], f.Kind)
	}
	return f, nil
}

func (d Descriptor) isSASL() bool { return d >= SASLMechanismsFrame && d <= SASLOutcomeFrame }

func (d Descriptor) frameType() byte {
	if d.isSASL() {
		return saslFrameType
	}
	return amqpFrameType
}

// frameList writes a frame's header and fields.
type frameList struct {
	list
	frameStart int
}

func newFrame(dst []byte, channel uint16, kind Descriptor) frameList {
	out := append(dst, 0, 0, 0, 0, FrameHeaderSize/4, kind.frameType(), byte(channel>>8), byte(channel))
	return frameList{newList(out, kind), len(dst)}
}

// finishFrame counts payload bytes that the caller appends.
func (l *frameList) finishFrame(payload int) []byte {
	out := l.finish()
	binary.BigEndian.PutUint32(out[l.frameStart:], uint32(len(out)-l.frameStart+payload))
	return out
}

// Error is a condition and its description, as close, end, detach and rejected carry them.
type Error struct {
	Condition   string
	Description string
	Info        Map
}

func (e *Error) Error() string { return e.Condition + ": " + e.Description }

func (f *fields) error() *Error {
	v := f.next()
	if !f.expect(v, v.descriptor == errorType, "error", "an error") {
		return nil
	}
	inner := fieldsOf(v)
	e := &Error{inner.text("condition"), inner.text("description"), inner.simpleMap("info")}
	f.fail(inner.finish())
	return e
}

func (l *list) error(e *Error) {
	if l.field(e != nil) {
		inner := newList(l.out, errorType)
		inner.symbol(e.Condition)
		inner.string(e.Description)
		inner.simpleMap(e.Info)
		l.out = inner.finish()
	}
}
