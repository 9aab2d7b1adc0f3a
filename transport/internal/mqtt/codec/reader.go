package codec

import (
	"encoding/binary"
	"strings"
	"unicode/utf8"
	"unsafe"
)

// reader remembers its first failure, after which every read returns zero.
type reader struct {
	data []byte
	err  error
}

func (r *reader) fail(reason Reason, format string, args ...any) {
	if r.err == nil {
		r.err = Errorf(reason, format, args...)
	}
	r.data = nil
}

func (r *reader) more() bool { return len(r.data) > 0 }

// end returns the first failure, counting bytes that are left over as one.
func (r *reader) end() error {
	if r.more() {
		r.fail(MalformedPacket, "the packet has %d bytes after its last field", len(r.data))
	}
	return r.err
}

func (r *reader) take(n int) []byte {
	if n > len(r.data) {
		r.fail(MalformedPacket, "the packet ends in the middle of a field")
		return nil
	}
	taken := r.data[:n:n]
	r.data = r.data[n:]
	return taken
}

// number reads an integer of that many bytes.
func (r *reader) number(size int) (n uint32) {
	for _, b := range r.take(size) {
		n = n<<8 | uint32(b)
	}
	return n
}

func (r *reader) byte() byte     { return byte(r.number(1)) }
func (r *reader) uint16() uint16 { return uint16(r.number(2)) }

func (r *reader) varint() uint32 {
	n, length := binary.Uvarint(r.data[:min(len(r.data), maxVarintLength)])
	if length <= 0 || length != varintLength(int(n)) {
		r.fail(MalformedPacket, "a variable-length integer is cut short, padded, or longer than four bytes")
		return 0
	}
	r.take(length)
	return uint32(n)
}

func (r *reader) packetID() uint16 {
	id := r.uint16()
	if id == 0 {
		r.fail(ProtocolError, "the packet identifier is zero")
	}
	return id
}

func (r *reader) bytes() []byte { return r.take(int(r.uint16())) }

func (r *reader) binary() string {
	data := r.bytes()
	return unsafe.String(unsafe.SliceData(data), len(data))
}

func (r *reader) string() string {
	text := r.binary()
	if !ValidString(text) {
		r.fail(MalformedPacket, "the string %.60q is not UTF-8, or holds U+0000", text)
		return ""
	}
	return text
}

// ValidString reports whether MQTT can carry text as a string.
func ValidString(text string) bool {
	return len(text) <= MaxStringLength && utf8.ValidString(text) && strings.IndexByte(text, 0) < 0
}
