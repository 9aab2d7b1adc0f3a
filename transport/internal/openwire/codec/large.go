package codec

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/ferrymq/ferry/fsm/message"
)

// A message's content lies in the middle of its frame. These read and write the frame around a content that is streamed.

const lengthSize = 4

// CutContent looks for a message's content in the start of a frame. If it finds one, it changes the
// frame's lengths to those it will have once the caller has taken size bytes out at offset.
func (f Format) CutContent(start []byte) (offset, size int, ok bool) {
	whole := binary.BigEndian.Uint32(start)
	binary.BigEndian.PutUint32(start, uint32(len(start)-PrefixSize))
	var c coder
	if m := (Message{Kind: c.startReading(f, start)}); m.Kind.isMessage() {
		m.layout(&c) // It fails at the content, which is cut short.
	}
	binary.BigEndian.PutUint32(start, whole)
	if c.contentAt < lengthSize {
		return 0, 0, false
	}
	offset = len(start) - c.contentAt + lengthSize
	length := binary.BigEndian.Uint32(start[offset-lengthSize:])
	if length == 0 || int64(offset)+int64(length) > PrefixSize+int64(whole) {
		return 0, 0, false
	}
	binary.BigEndian.PutUint32(start, whole-length)
	binary.BigEndian.PutUint32(start[offset-lengthSize:], 0)
	return offset, int(length), true
}

// AppendAround appends a command that is or carries m, but for the size bytes of m's content, which belong at offset.
// With a size of zero it is Append.
func (e *Encoder) AppendAround(dst []byte, command Object, m *Message, size int) (frame []byte, offset int, err error) {
	if size == 0 {
		frame, err = e.Append(dst, command)
		return frame, 0, err
	}
	if size > math.MaxInt32/2 {
		return dst, 0, errors.New("the body is too large for an OpenWire frame")
	}
	m.Content = []byte{}
	flagsRoom := 1 + len(e.coder.flags)
	if frame, err = e.Append(dst, command); err != nil {
		return dst, 0, err
	}
	if offset = e.coder.contentAt; e.Tight {
		var flags [32]byte
		offset += len(e.coder.appendFlags(flags[:0])) - flagsRoom
	}
	lengthen := func(at int) {
		binary.BigEndian.PutUint32(frame[at:], binary.BigEndian.Uint32(frame[at:])+uint32(size))
	}
	lengthen(len(dst))
	lengthen(offset)
	if offset += lengthSize; m.bareText {
		lengthen(offset)
		offset += lengthSize
	}
	return frame, offset, nil
}

// Content returns what a neutral text, map or stream is on the wire, for a peer of that version.
func Content(m *message.Message, version int) ([]byte, error) {
	if m.Kind == message.TextBody {
		return appendLongText(make([]byte, 0, len(m.Body)+len(m.Body)/8+16), view(m.Body), modifiedUTF8), nil
	}
	var w Message
	err := bodyToWire(m, version, &w)
	return w.Content, err
}

// TakesContent says that the message will be given what Content returns, in place of a neutral body.
func (v *Message) TakesContent() { v.bareText = false }
