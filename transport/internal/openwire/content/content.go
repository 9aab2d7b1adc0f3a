// Package content streams the content of large OpenWire messages, in and out, for clients and other brokers alike.
package content

import (
	"encoding/binary"

	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/convert"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

// uncopiedSize is the size from which content is written where it lies, and not copied into its frame.
const uncopiedSize = 48 << 10

// ReadFrame returns the next frame, which is good until the next read. If that is a message with no room in memory,
// its content is taken out, provided that it starts within maxHeader bytes. The caller releases it.
func ReadFrame(input *serve.Reader, format codec.Format, limit, maxHeader int) (frame []byte, large *memory.Body, err error) {
	prefix, err := input.Peek(codec.PrefixSize)
	if err != nil {
		return nil, nil, err
	}
	size, err := codec.FrameSize(prefix, limit)
	if err == nil && maxHeader > 0 && !input.Fits(size) {
		large, err = spool(input, format, size, maxHeader)
	}
	if err == nil {
		frame, err = input.Next(size - large.Size())
	}
	if err != nil {
		large.Release()
		return nil, nil, err
	}
	return frame, large, nil
}

func spool(input *serve.Reader, format codec.Format, size, maxHeader int) (*memory.Body, error) {
	for n := serve.SmallFrame / 2; ; n *= 4 {
		start, err := input.Peek(min(n, size))
		if err != nil {
			return nil, err
		}
		if offset, length, ok := format.CutContent(start); ok {
			return input.Spool(offset, length)
		}
		if n >= min(size, maxHeader) {
			return nil, nil
		}
	}
}

// Adopt follows FromWire, and returns the body that m has in large, if any. Text that is the same
// in both encodings is stored as neutral, and all else as it came. The two are released as one.
func Adopt(m *message.Message, w *codec.Message, large *memory.Body) *memory.Body {
	if large == nil {
		return nil
	}
	m.Body, m.NativeBody = nil, m.NativeBody || m.Kind == message.NoBody
	var length [4]byte
	if m.Kind != message.TextBody || w.Compressed || large.Size() < len(length) || large.Read(length[:], 0) != nil {
		return large
	}
	body := large.From(len(length))
	if text, err := convert.Survey(body); err == nil && isPlain(text) && int64(binary.BigEndian.Uint32(length[:])) == int64(body.Size()) {
		m.NativeBody = false
		return body
	}
	return large
}

func isPlain(text convert.Text) bool { return text.UTF8 && !text.NUL && !text.Wide }

// Sender turns deliveries into the messages of one connection. It is for one goroutine at a time.
type Sender struct {
	Bodies    convert.Converter
	Version   int
	converter codec.Converter
}

// ToWire fills w. If its content is to be streamed, that is returned instead of being put there, and the caller releases it.
func (s *Sender) ToWire(m *message.Message, large *memory.Body, w *codec.Message) (content convert.Payload, err error) {
	if m.NativeBody && m.Origin != message.OpenWire {
		neutral, err := s.Bodies.Neutral(m, large)
		if err != nil {
			return content, err
		}
		defer neutral.Release()
		converted := *m
		converted.Body, converted.NativeBody = neutral.Bytes, false
		m, large = &converted, neutral.Large
	}
	if large != nil {
		return s.largeToWire(*m, large, w)
	}
	if err = s.converter.ToWire(m, s.Version, w); len(w.Content) >= uncopiedSize {
		content.Bytes = w.Content
	}
	return content, err
}

func (s *Sender) largeToWire(m message.Message, large *memory.Body, w *codec.Message) (content convert.Payload, err error) {
	recode := !m.NativeBody && (m.Kind == message.MapBody || m.Kind == message.StreamBody)
	if m.Kind == message.TextBody && !m.NativeBody && m.Origin != message.OpenWire {
		text, err := convert.Survey(large)
		if err != nil {
			return content, err
		}
		if recode = text.UTF8 && !isPlain(text); !text.UTF8 {
			m.Kind = message.BytesBody
		}
	}
	if err := s.converter.ToWire(&m, s.Version, w); err != nil {
		return content, err
	}
	if !recode {
		return convert.Payload{Large: large.Retain()}, nil
	}
	w.TakesContent()
	return s.Bodies.Apply(&m, large, func(m *message.Message, _ int) ([]byte, error) { return codec.Content(m, s.Version) })
}

// Write takes back the writer's buffer, and puts the content, if any, at offset in it.
func (s *Sender) Write(to *serve.Writer, buffer []byte, offset int, content convert.Payload) error {
	if content.Size() == 0 {
		return to.Keep(buffer)
	}
	rest := append([]byte(nil), buffer[offset:]...)
	_ = to.Keep(buffer[:offset]) // A Writer keeps its first error for the next call to return.
	if err := content.Stream(s.Bodies.Budget, to); err != nil {
		return err
	}
	_, err := to.Write(rest)
	return err
}
