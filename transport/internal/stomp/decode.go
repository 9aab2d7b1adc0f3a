package stomp

import (
	"bytes"
	"unicode/utf8"
	"unsafe"

	"github.com/ferrymq/ferry/transport/internal/serve"
)

// maxHeaders bounds the headers of one frame, as in ActiveMQ.
const maxHeaders = 1000

// limits are the sizes that a frame may have, in bytes.
type limits struct{ head, body, frame int }

// decoder reads frames in place, allocating nothing.
type decoder struct {
	input   *serve.Reader
	version version
	limits  limits
	// connected is false until the version is agreed, and headers are left exactly as they came.
	connected bool

	// The buffer may move until the whole frame is in it, so its parts are first noted as offsets.
	commandEnd int
	lines      []line
	frame      frame
	// excess is what is left of a body that was refused for its size: so many bytes, and then all up to a NUL.
	excess   uint64
	inExcess bool
}

type line struct{ start, colon, end int }

func (l line) value(data []byte) []byte { return data[min(l.colon+1, l.end):l.end] }

// next returns the next frame. After an error the frame has the headers that could be read.
func (d *decoder) next() (*frame, error) {
	d.commandEnd, d.lines = 0, d.lines[:0]
	d.frame.large.Release()
	clear(d.frame.headers) // They would keep a large buffer alive while the connection is idle.
	d.frame = frame{headers: d.frame.headers[:0]}
	if err := d.skipExcess(); err != nil {
		return &d.frame, err
	}
	if err := d.skipHeartBeats(); err != nil {
		return &d.frame, err
	}
	bodyStart, err := d.readHead()
	bodyEnd := 0
	if err == nil {
		bodyEnd, err = d.readBody(bodyStart)
	}
	data := d.input.Buffered()
	f := &d.frame
	switch {
	case err != nil:
	case bytes.IndexByte(data[:bodyStart], 0) >= 0:
		err = errNULInHead
	case !utf8.Valid(data[:bodyStart]):
		f.flaw = refuse("the frame's headers are not UTF-8")
	}
	d.takeHead(data)
	if err == nil && d.inExcess {
		d.input.Discard(bodyStart)
	} else if err == nil {
		f.body, f.size = data[bodyStart:bodyEnd], bodyEnd
		d.input.Discard(bodyEnd + 1)
	}
	return f, err
}

func (d *decoder) skipHeartBeats() error {
	for {
		data := d.input.Buffered()
		n := 0
		// Some clients end a frame with a second NUL.
		for n < len(data) && (data[n] == '\n' || data[n] == '\r' || data[n] == 0 && d.connected) {
			n++
		}
		d.input.Discard(n)
		if n < len(data) {
			return nil
		}
		if err := d.input.Fill(); err != nil {
			return err
		}
	}
}

// readHead finds the command and the headers, and returns where the body starts.
func (d *decoder) readHead() (int, error) {
	// Before 1.2 a carriage return is part of the value, unless the client plainly ends all lines so.
	crlf := d.version == v12
	for start := 0; ; {
		end, err := d.findLineEnd(start)
		if err != nil {
			return 0, err
		}
		data, next := d.input.Buffered(), end+1
		if end > start && data[end-1] == '\r' && (crlf || start == 0 || !d.connected) {
			end, crlf = end-1, true
		}
		switch colon := bytes.IndexByte(data[start:end], ':'); {
		case start == 0:
			d.commandEnd = end
			if err := checkCommand(data[:end]); err != nil {
				return 0, err
			}
		case start == end:
			return next, nil
		case colon == 0:
			return 0, refuse("header line %d is not of the form name:value", len(d.lines)+1)
		case len(d.lines) == maxHeaders:
			return 0, refuse("the frame has more than the limit of %d headers", maxHeaders)
		case colon < 0: // As in ActiveMQ, it is a name with an empty value.
			d.lines = append(d.lines, line{start, end, end})
		default:
			d.lines = append(d.lines, line{start, start + colon, end})
		}
		start = next
	}
}

func (d *decoder) findLineEnd(start int) (int, error) {
	for scanned := start; ; {
		data := d.input.Buffered()
		data = data[:min(len(data), d.limits.head)]
		if i := bytes.IndexByte(data[scanned:], '\n'); i >= 0 {
			return scanned + i, nil
		}
		// What can never become a frame is refused now: its sender may be waiting for an answer.
		if start == 0 {
			if err := checkCommand(bytes.TrimSuffix(data, []byte("\r"))); err != nil {
				return 0, err
			}
		}
		if bytes.IndexByte(data[scanned:], 0) >= 0 {
			return 0, errNULInHead
		}
		if len(data) == d.limits.head {
			return 0, refuse("the frame's headers are over the limit of %d bytes", d.limits.head)
		}
		scanned = len(data)
		if err := d.input.Fill(); err != nil {
			return 0, err
		}
	}
}

var errNULInHead = refuse("a NUL byte comes before the empty line that ends the frame's headers")

// checkCommand refuses what does not even look like a command, or the start of one.
func checkCommand(command []byte) error {
	const longest = 32
	for i, c := range command {
		if letter := c | 0x20; letter < 'a' || letter > 'z' || i == longest {
			return refuse("a frame starts with %q, which is not a STOMP command", command[:i+1])
		}
	}
	return nil
}

// takeHead turns the offsets into strings.
func (d *decoder) takeHead(data []byte) {
	d.frame.command = view(data[:d.commandEnd])
	if len(d.lines) == 0 {
		return
	}
	escaped := d.version > v10 && bytes.IndexByte(data[:d.lines[len(d.lines)-1].end], '\\') >= 0
	for _, l := range d.lines {
		name, value := data[l.start:l.colon], l.value(data)
		if escaped {
			name, value = unescape(name, d.version), unescape(value, d.version)
		}
		d.frame.headers = append(d.frame.headers, header{view(name), view(value)})
	}
	if d.connected && d.version == v10 {
		d.frame.trimValues()
	}
}

// unescape decodes text in place. An undefined escape is left as it is, as ActiveMQ leaves it.
func unescape(text []byte, v version) []byte {
	plain := text[:0]
	for i := 0; i < len(text); i++ {
		c := text[i]
		if c == '\\' {
			if meant := unescaped(text[i+1:], v); meant != 0 {
				c = meant
				i++
			}
		}
		plain = append(plain, c)
	}
	return plain
}

// unescaped returns what a backslash before rest stands for, or zero.
func unescaped(rest []byte, v version) byte {
	switch {
	case len(rest) == 0:
		return 0
	case rest[0] == '\\':
		return '\\'
	case rest[0] == 'c':
		return ':'
	case rest[0] == 'n':
		return '\n'
	case rest[0] == 'r' && v == v12:
		return '\r'
	}
	return 0
}

// view returns b as a string without copying it.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
