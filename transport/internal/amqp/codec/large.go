package codec

import (
	"encoding/binary"
	"slices"

	"github.com/ferrymq/ferry/fsm/message"
)

// DecodeStart is DecodeMessage for the start of a message of size bytes, whose body is one run of bytes or
// text from offset to the end. It reports false for any other message, or if start does not reach the body.
// It cannot see the body, so the caller checks that a text is UTF-8: isString says that AMQP demands it.
func DecodeStart(m *message.Message, start []byte, size int, now int64, maxHead int) (offset int, isString, ok bool, err error) {
	for rest := start; ; {
		kind, code, after, err := cutConstructor(rest)
		if err != nil {
			return 0, false, false, nil
		}
		if kind < dataSection {
			if _, rest, err = cut(rest); err != nil {
				return 0, false, false, nil
			}
			continue
		}
		offset = len(start) - len(after) + 4
		if code != codeBinary8|wide && code != codeString8|wide || len(after) < 4 || int64(binary.BigEndian.Uint32(after)) != int64(size-offset) {
			return 0, false, false, nil
		}
		emptied := slices.Concat(start[:offset-4], make([]byte, 4))
		if err = DecodeMessage(m, emptied, now, maxHead); err == nil && m.NativeBody {
			return 0, false, false, nil
		}
		m.Native, m.Body = start[:offset], nil
		return offset, code == codeString8|wide, true, err
	}
}

// AppendBodyStart appends what precedes a neutral body of bytes or text, of that size.
func AppendBodyStart(dst []byte, text bool, size int) []byte {
	if text {
		return appendSize(appendDescriptor(dst, valueSection), codeString8, size)
	}
	return appendSize(appendDescriptor(dst, dataSection), codeBinary8, size)
}

// BodySection returns the whole section for a neutral body.
func BodySection(kind message.BodyKind, body []byte) ([]byte, error) {
	head, tail, err := appendBody(nil, kind, body)
	return append(head, tail...), err
}
