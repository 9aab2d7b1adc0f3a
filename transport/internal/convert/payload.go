package convert

import (
	"bytes"
	"errors"
	"io"
	"unicode/utf8"

	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	// smallResult is the size up to which a conversion needs no leave from the budget, and stays in memory.
	smallResult = 256 << 10
	// copies is how many times its size a body takes while it is converted.
	copies = 3
)

// Payload is a body on its way out: in memory or, if Large is set, to be streamed.
type Payload struct {
	Bytes []byte
	Large *memory.Body
}

// Size returns its length in bytes.
func (p Payload) Size() int { return len(p.Bytes) + p.Large.Size() }

// Start returns up to its first size bytes.
func (p Payload) Start(size int) ([]byte, error) {
	if size = min(size, p.Size()); p.Large == nil {
		return p.Bytes[:size], nil
	}
	start := make([]byte, size)
	return start, p.Large.Read(start, 0)
}

// Stream writes the payload to w.
func (p Payload) Stream(budget *memory.Budget, w io.Writer) error {
	if p.Large == nil {
		_, err := w.Write(p.Bytes)
		return err
	}
	return p.Large.Each(budget.Output(), func(piece []byte) error {
		_, err := w.Write(piece)
		return err
	})
}

// Release must follow the last use of a payload that a Converter returned.
func (p Payload) Release() { p.Large.Release() }

// OutOfReach reports whether err says only that the body could not be read just now.
// The connection should end then, and the message be left for another.
func OutOfReach(err error) bool { return errors.Is(err, memory.ErrUnreadable) }

// Converter converts the bodies of deliveries within the node's memory budget.
// Its methods take the body as large, if it is not in the message.
type Converter struct {
	Budget *memory.Budget
	// Limit is the size to which a body may grow.
	Limit int
}

// Neutral is Body for a delivery.
func (c Converter) Neutral(m *message.Message, large *memory.Body) (Payload, error) {
	if !m.NativeBody {
		return Payload{m.Body, large.Retain()}, nil
	}
	return c.Apply(m, large, Body)
}

// Flat is the function Flat for a delivery.
func (c Converter) Flat(m *message.Message, large *memory.Body) (p Payload, contentType string, err error) {
	if !isStructured(m.Kind) {
		p, err = c.Neutral(m, large)
	} else {
		p, err = c.Apply(m, large, flatBody)
	}
	return p, flatType(m), err
}

// FlatOrStored is Flat that returns the body as it is stored if it is malformed, or would grow past the limit.
func (c Converter) FlatOrStored(m *message.Message, large *memory.Body) (Payload, error) {
	p, _, err := c.Flat(m, large)
	if err == nil || OutOfReach(err) || errors.Is(err, memory.ErrTooLarge) {
		return p, err
	}
	return Payload{m.Body, large.Retain()}, nil
}

// Apply runs a conversion that needs the whole body. A large result goes to a spool, so
// that a client which is slow to read it holds no memory that the next conversion waits for.
func (c Converter) Apply(m *message.Message, large *memory.Body, convert func(m *message.Message, limit int) ([]byte, error)) (p Payload, err error) {
	size := len(m.Body) + large.Size()
	need := int64(copies * size)
	if large == nil && size <= smallResult/copies {
		if p.Bytes, err = convert(m, min(c.Limit, smallResult)); err == nil {
			return p, nil
		}
	}
	limit := c.Limit
	if whole := c.Budget.Limit(); whole > 0 && mayInflate(m) {
		limit = min(limit, int(whole/2/copies))
		need = max(need, int64(copies*limit))
	}
	err = c.Budget.Work(need, func() (err error) {
		whole := *m
		if large != nil {
			if whole.Body, err = large.Bytes(); err != nil {
				return err
			}
		}
		if p.Bytes, err = convert(&whole, limit); err == nil && len(p.Bytes) > smallResult {
			p = c.spool(p.Bytes)
		}
		return err
	})
	return p, err
}

// mayInflate reports whether the body may be compressed, which OpenWire notes in Native.
func mayInflate(m *message.Message) bool {
	return m.Origin == message.OpenWire && m.NativeBody && len(m.Native) > 0
}

// spool leaves data in memory if the disk will not take it.
func (c Converter) spool(data []byte) Payload {
	spool := c.Budget.NewSpool()
	spool.Add(data)
	p := Payload{Large: spool.Body()}
	if p.Large.Err() != nil {
		p.Release()
		return Payload{Bytes: data}
	}
	return p
}

// Text says what protocols need to know of a body before they can call it text.
type Text struct {
	UTF8 bool
	NUL  bool
	// Wide says that it has characters beyond 16 bits.
	Wide bool
}

// IsUTF8 reports whether a body that has just arrived is UTF-8. One that cannot be read
// passes, since the broker refuses its send with the cause.
func IsUTF8(body []byte, large *memory.Body) bool {
	if large == nil {
		return utf8.Valid(body)
	}
	text, err := Survey(large)
	return text.UTF8 || err != nil
}

// Survey reads a large body through.
func Survey(body *memory.Body) (Text, error) {
	text := Text{UTF8: true}
	var split []byte // a character that the end of a piece cut
	err := body.Each(nil, func(piece []byte) error {
		text.NUL = text.NUL || bytes.IndexByte(piece, 0) >= 0
		for lead := byte(0xF0); lead <= 0xF4 && !text.Wide; lead++ {
			text.Wide = bytes.IndexByte(piece, lead) >= 0
		}
		for len(split) > 0 && len(piece) > 0 && !utf8.FullRune(split) {
			split, piece = append(split, piece[0]), piece[1:]
		}
		if len(split) > 0 && !utf8.FullRune(split) {
			return nil
		}
		end := len(piece)
		for i := end - 1; i >= max(end-utf8.UTFMax, 0); i-- {
			if utf8.RuneStart(piece[i]) {
				if !utf8.FullRune(piece[i:]) {
					end = i
				}
				break
			}
		}
		text.UTF8 = text.UTF8 && utf8.Valid(split) && utf8.Valid(piece[:end])
		split = append(split[:0], piece[end:]...)
		return nil
	})
	text.UTF8 = text.UTF8 && len(split) == 0
	return text, err
}
