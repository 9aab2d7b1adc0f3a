package openwire

import (
	"encoding/binary"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/convert"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

// Messages whose content is streamed, in and out.

// uncopiedSize is the size from which content is written where it lies, and not copied into its frame.
const uncopiedSize = 48 << 10

// spoolContent takes the content out of a frame that has no room in memory, and returns the size of what is left.
func (c *connection) spoolContent(size int) (left int, err error) {
	for n := serve.SmallFrame / 2; ; n *= 4 {
		start, err := c.input.Peek(min(n, size))
		if err != nil {
			return 0, err
		}
		if offset, length, ok := c.format.CutContent(start); ok {
			c.large, err = c.input.Spool(offset, length)
			return size - length, err
		}
		if n >= min(size, c.conn.Options.MaxHeaderSize) {
			return size, nil
		}
	}
}

func (c *connection) releaseContent() {
	c.large.Release()
	c.large = nil
}

// adoptContent does for spooled content what FromWire does for the usual: text that is the same
// in both encodings is stored as neutral, and all else as it came.
func (c *connection) adoptContent(w *codec.Message) {
	m := &c.message
	m.Body, m.NativeBody = nil, m.NativeBody || m.Kind == message.NoBody
	var length [4]byte
	if m.Kind != message.TextBody || w.Compressed || c.large.Size() < len(length) || c.large.Read(length[:], 0) != nil {
		return
	}
	body := c.large.From(len(length))
	if text, err := convert.Survey(body); err == nil && isPlain(text) && int64(binary.BigEndian.Uint32(length[:])) == int64(body.Size()) {
		c.large, m.NativeBody = body, false
	}
}

func isPlain(text convert.Text) bool { return text.UTF8 && !text.NUL && !text.Wide }

// toWire fills o.message. If its content is to be streamed, that is returned instead of being put there.
func (o *output) toWire(d *broker.Delivery) (content convert.Payload, err error) {
	m, large := d.Message, d.Large
	if m.NativeBody && m.Origin != message.OpenWire {
		neutral, err := o.bodies.Neutral(m, large)
		if err != nil {
			return content, err
		}
		defer neutral.Release()
		converted := *m
		converted.Body, converted.NativeBody = neutral.Bytes, false
		m, large = &converted, neutral.Large
	}
	if large != nil {
		return o.largeToWire(*m, large)
	}
	if err = o.converter.ToWire(m, o.encoder.Version, &o.message); len(o.message.Content) >= uncopiedSize {
		content.Bytes = o.message.Content
	}
	return content, err
}

func (o *output) largeToWire(m message.Message, large *memory.Body) (content convert.Payload, err error) {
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
	if err := o.converter.ToWire(&m, o.encoder.Version, &o.message); err != nil {
		return content, err
	}
	if !recode {
		return convert.Payload{Large: large.Retain()}, nil
	}
	o.message.TakesContent()
	return o.bodies.Apply(&m, large, func(m *message.Message, _ int) ([]byte, error) { return codec.Content(m, o.encoder.Version) })
}

// writeAround writes a frame, with its content at offset.
func (o *output) writeAround(frame []byte, offset int, content convert.Payload) error {
	rest := append([]byte(nil), frame[offset:]...)
	_ = o.writer.Keep(frame[:offset]) // A Writer keeps its first error for the next call to return.
	if err := content.Stream(o.conn.Memory, o.writer); err != nil {
		return err
	}
	return o.Reply(rest)
}
