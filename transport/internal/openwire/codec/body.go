package codec

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/ferrymq/ferry/fsm/message"
)

var bodyKinds = [...]message.BodyKind{
	TypeMessage:       message.NoBody,
	TypeBytesMessage:  message.BytesBody,
	TypeMapMessage:    message.MapBody,
	TypeObjectMessage: message.ObjectBody,
	TypeStreamMessage: message.StreamBody,
	TypeTextMessage:   message.TextBody,
	TypeBlobMessage:   message.NoBody,
}

var messageTypes = [...]Type{
	message.NoBody:     TypeMessage,
	message.BytesBody:  TypeBytesMessage,
	message.MapBody:    TypeMapMessage,
	message.ObjectBody: TypeObjectMessage,
	message.StreamBody: TypeStreamMessage,
	message.TextBody:   TypeTextMessage,
}

// bodyFromWire never converts: a body is neutral if it happens to be, and otherwise stays as it came.
func bodyFromWire(w *Message, m *message.Message) {
	m.Kind, m.Body = bodyKinds[w.Kind], w.Content
	switch {
	case w.bareText:
	case w.Compressed, m.Kind == message.MapBody, m.Kind == message.StreamBody:
		m.NativeBody = true
	case m.Kind == message.NoBody:
		m.NativeBody = len(m.Body) > 0
	case m.Kind == message.TextBody:
		if b := w.Content; len(b) >= 4 && int64(binary.BigEndian.Uint32(b)) == int64(len(b)-4) && isPlain(view(b[4:])) {
			m.Body = b[4:]
		} else {
			m.NativeBody = true
		}
	}
}

func bodyToWire(m *message.Message, version int, w *Message) (err error) {
	if int(m.Kind) >= len(messageTypes) || m.NativeBody && m.Origin != message.OpenWire {
		return fmt.Errorf("a %s body in the encoding of %s cannot be sent over OpenWire", m.Kind, m.Origin)
	}
	w.Kind = messageTypes[m.Kind]
	switch {
	case m.Kind == message.TextBody && !m.NativeBody:
		textToWire(m.Body, w)
	case len(m.Body) == 0:
	case m.Kind == message.MapBody && !m.NativeBody:
		var entries message.Properties
		if entries, err = message.DecodeProperties(m.Body); err == nil {
			w.Content, err = appendMap(nil, entries, outerEncoding(version))
		}
	case m.Kind == message.StreamBody && !m.NativeBody:
		var values []message.Value
		if values, err = message.DecodeValues(m.Body); err == nil {
			w.Content, err = appendStream(nil, values)
		}
	default:
		w.Content = m.Body
	}
	return err
}

func textToWire(text []byte, w *Message) {
	switch {
	case isPlain(view(text)):
		w.Content, w.bareText = text, true
	case utf8.Valid(text):
		w.Content = appendLongText(make([]byte, 0, len(text)+len(text)/8+16), view(text), modifiedUTF8)
	default: // not text after all, and bytes lose nothing
		w.Kind, w.Content = TypeBytesMessage, text
	}
}

// NeutralBody returns the body of a message that came over OpenWire in the neutral encoding of its kind.
// A compressed body may inflate to limit bytes.
func NeutralBody(m *message.Message, limit int) ([]byte, error) {
	if !m.NativeBody {
		return m.Body, nil
	}
	content, err := inflatedContent(m, limit)
	if err != nil {
		return nil, err
	}
	switch m.Kind {
	case message.TextBody:
		return neutralText(content)
	case message.MapBody:
		entries, err := decodeMap(nil, content, maxBodyValues)
		return message.AppendProperties(nil, entries), err
	case message.StreamBody:
		values, err := decodeStream(content)
		return message.AppendValues(nil, values), err
	default:
		return content, nil
	}
}

func neutralText(content []byte) ([]byte, error) {
	if len(content) == 0 {
		return nil, nil
	}
	c := coder{reading: true, data: content}
	size := int32(c.readNumber(4))
	text := decodeText(c.take(uint64(max(size, 0)))) // a negative size is null
	return bytes.ToValidUTF8([]byte(text), []byte("\uFFFD")), c.err
}

func inflatedContent(m *message.Message, limit int) ([]byte, error) {
	if len(m.Native) == 0 || len(m.Body) == 0 {
		return m.Body, nil
	}
	n, err := decodeNative(m.Native)
	if err != nil || !n.Compressed {
		return m.Body, err
	}
	deflated, want := m.Body, int64(limit)+1
	if m.Kind == message.BytesBody && len(deflated) >= 4 {
		// These alone start with their size. Java deflates its whole buffer, so more may follow.
		deflated, want = deflated[4:], min(want, int64(binary.BigEndian.Uint32(deflated)))
	}
	var content []byte
	r, err := zlib.NewReader(bytes.NewReader(deflated))
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(r, want))
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("the compressed body cannot be inflated: %w", err)
	case len(content) > limit:
		return nil, fmt.Errorf("the compressed body inflates to more than the limit of %d bytes", limit)
	}
	return content, nil
}
