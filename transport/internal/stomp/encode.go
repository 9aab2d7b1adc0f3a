package stomp

import (
	"bytes"
	"strconv"

	"github.com/ferrymq/ferry/transport/internal/serve"
)

// frameEnd has ActiveMQ's line feed after the NUL, for which its Java STOMP client waits.
const frameEnd = "\x00\n"

// trimEnd leaves that line feed off a WebSocket message, as ActiveMQ does.
func trimEnd(frame []byte, conn *serve.Conn) []byte {
	if conn.WebSocket && bytes.HasSuffix(frame, []byte(frameEnd)) {
		return frame[:len(frame)-1]
	}
	return frame
}

// special marks the bytes that some version cannot write as they are.
var special = [256]bool{'\\': true, ':': true, '\n': true, '\r': true, 0: true}

// appendValue appends a header's value, escaped as far as v allows.
func (v version) appendValue(dst []byte, text string) []byte {
	start := 0
	for i := range len(text) {
		if special[text[i]] {
			dst = append(append(dst, text[start:i]...), v.escape(text[i])...)
			start = i + 1
		}
	}
	return append(dst, text[start:]...)
}

// escape never lets a line feed or a NUL through, even where v has no way to write one:
// the text of one client could then forge headers or frames for another.
func (v version) escape(c byte) string {
	switch {
	case c == 0:
		return "\uFFFD"
	case c == '\n':
		return `\n`
	case c == '\r' && v == v12:
		return `\r`
	case c == '\r':
		return "\r"
	case c == ':' && v == v10:
		return ":"
	case c == ':':
		return `\c`
	case v == v10:
		return `\`
	default:
		return `\\`
	}
}

// appendHeader appends a header whose name needs no escaping.
func (v version) appendHeader(dst []byte, name, value string) []byte {
	dst = append(append(dst, name...), ':')
	return append(v.appendValue(dst, value), '\n')
}

// appendOptional is appendHeader, unless the value is empty.
func (v version) appendOptional(dst []byte, name, value string) []byte {
	if value == "" {
		return dst
	}
	return v.appendHeader(dst, name, value)
}

// appendProperty appends a header whose name may be anything.
func (v version) appendProperty(dst []byte, name, value string) []byte {
	start := len(dst)
	dst = v.appendValue(dst, name)
	for i := start; i < len(dst); i++ {
		if dst[i] == ':' { // Left by 1.0, where it would end the name.
			dst[i] = '_'
		}
	}
	return append(v.appendValue(append(dst, ':'), value), '\n')
}

func appendNumber(dst []byte, name string, value int64) []byte {
	dst = append(append(dst, name...), ':')
	return append(strconv.AppendInt(dst, value, 10), '\n')
}

func (v version) appendReceipt(dst []byte, id string) []byte {
	return append(v.appendValue(append(dst, "RECEIPT\nreceipt-id:"...), id), "\n\n"+frameEnd...)
}

// errorFrame returns an ERROR that says text, with the given further headers.
func (v version) errorFrame(text string, headers ...header) []byte {
	dst := v.appendHeader([]byte("ERROR\n"), "message", text)
	for _, h := range headers {
		dst = v.appendHeader(dst, h.name, h.value)
	}
	dst = append(dst, "content-type:text/plain\n"...)
	dst = appendNumber(dst, "content-length", int64(len(text)))
	return append(append(append(dst, '\n'), text...), frameEnd...)
}
