// Package codec reads and writes OpenWire, the protocol of ActiveMQ's own clients, in both directions.
//
// Each object lists its fields once, in a layout method that serves reading and writing, tight and
// loose encoding, and every version. The marshalling cache, stack traces and frames without a size
// are left out: each needs both sides to agree, and ferry never does.
package codec

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

// The wire versions that this package speaks.
const (
	MinVersion = 6
	MaxVersion = 12
)

// PrefixSize is the length of the size that starts every frame.
const PrefixSize = 4

// Format is what two peers agreed on. The first frame of each is loose, whatever follows.
type Format struct {
	Version int
	Tight   bool
}

// FrameSize returns the length of the frame that starts with prefix, the prefix included.
func FrameSize(prefix []byte, limit int) (int, error) {
	switch size := int64(binary.BigEndian.Uint32(prefix)); {
	case size == 0:
		return 0, fmt.Errorf("%w: it is empty", errMalformed)
	case size > int64(min(limit, math.MaxInt32-PrefixSize)):
		return 0, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, limit)
	default:
		return PrefixSize + int(size), nil
	}
}

// Append appends o to dst as one frame.
func (f Format) Append(dst []byte, o Object) ([]byte, error) {
	return (&Encoder{Format: f}).Append(dst, o)
}

// Decode reads one whole frame. The result points into frame.
func (f Format) Decode(frame []byte) (Object, error) {
	return (&Decoder{Format: f}).Decode(frame)
}

// DecodeHeader reads only the start of a command, which is the same in every version there has been.
func (f Format) DecodeHeader(frame []byte) (Header, error) {
	var c coder
	var h Header
	c.startReading(f, frame)
	h.layout(&c)
	return h, c.err
}

// Encoder writes frames without allocating. It is for one goroutine.
type Encoder struct {
	Format
	coder coder
}

// Append appends o to dst as one frame. After an error it returns dst as it was.
func (e *Encoder) Append(dst []byte, o Object) ([]byte, error) {
	c, start := &e.coder, len(dst)
	// The flags of a tight frame come first and are known last. Room for as many as
	// the previous frame had nearly always saves moving the rest.
	room := 0
	if e.Tight {
		room = 1 + len(c.flags)
	}
	*c = coder{Format: e.Format, flags: c.flags[:0]}
	c.data = append(dst, 0, 0, 0, 0, byte(o.Type()))
	flagsAt := len(c.data)
	c.data = slices.Grow(c.data, room)[:flagsAt+room]
	o.layout(c)
	frame := c.data
	c.data = nil
	if e.Tight {
		var buffer [32]byte
		frame = slices.Replace(frame, flagsAt, flagsAt+room, c.appendFlags(buffer[:0])...)
	}
	size := len(frame) - start - PrefixSize
	if size > math.MaxInt32 {
		c.fail("it is %d bytes long", size)
	}
	if c.err != nil {
		return dst, c.err
	}
	binary.BigEndian.PutUint32(frame[start:], uint32(size))
	return frame, nil
}

// Decoder reads frames, and allocates nothing for messages and acknowledgements. It is for one goroutine.
type Decoder struct {
	Format
	coder   coder
	message Message
	ack     MessageAck
}

// Decode reads one whole frame. The result points into frame, and is valid until the next call.
func (d *Decoder) Decode(frame []byte) (Object, error) {
	c := &d.coder
	var o Object
	switch t := c.startReading(d.Format, frame); {
	case c.err != nil:
	case t.isMessage():
		d.message = Message{Kind: t}
		o = &d.message
	case t == TypeMessageAck:
		d.ack = MessageAck{}
		o = &d.ack
	default:
		o = c.create(t)
	}
	if c.err != nil {
		return nil, c.err
	}
	o.layout(c)
	if len(c.data) > 0 {
		c.fail("%d bytes follow its last field", len(c.data))
	}
	if c.err != nil {
		return nil, fmt.Errorf("%w (type %d)", c.err, o.Type())
	}
	return o, nil
}

// Release lets go of the last frame, so that an idle connection does not keep it in memory.
func (d *Decoder) Release() { *d = Decoder{Format: d.Format} }
