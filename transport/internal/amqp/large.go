package amqp

import (
	"bytes"
	"errors"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/amqp/codec"
	"github.com/ferrymq/ferry/transport/internal/convert"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

// Messages that span frames, and bodies that are streamed.

// assembly gathers the frames of one message: in memory as far as the budget goes, and then in a spool.
type assembly struct {
	payload  []byte
	reserved int64
	spool    *memory.Spool
}

func (a *assembly) size() int {
	if a.spool != nil {
		return a.spool.Size()
	}
	return len(a.payload)
}

func (a *assembly) add(budget *memory.Budget, data []byte) {
	if need := len(a.payload) + len(data); a.spool == nil && need > cap(a.payload) {
		room := min(max(2*cap(a.payload), need), serve.LargeFrame)
		if need <= room && budget.Input().TryReserve(int64(room)-a.reserved) {
			a.payload, a.reserved = append(make([]byte, 0, room), a.payload...), int64(room)
		} else {
			spool := budget.NewSpool()
			spool.Add(a.payload)
			a.release(budget)
			a.spool = spool
		}
	}
	if a.spool != nil {
		a.spool.Add(data)
	} else {
		a.payload = append(a.payload, data...)
	}
}

func (a *assembly) release(budget *memory.Budget) {
	if budget.Input().Release(a.reserved); a.spool != nil {
		a.spool.Body().Release()
	}
	*a = assembly{}
}

// spoolPayload takes the payload out of a transfer that has no room in memory, and returns the size of what is left.
func (c *connection) spoolPayload(size int) (left int, err error) {
	start, err := c.in.Peek(serve.SmallFrame / 2)
	if err != nil {
		return 0, err
	}
	frame, _ := codec.ParseFrame(start) // Whatever is wrong with it shows once it is whole.
	if frame.Kind != codec.TransferFrame {
		return size, nil
	}
	left = len(start) - len(frame.Payload)
	c.spooled, err = c.in.Spool(left, size-left)
	return left, err
}

func (l *inbound) addSpooled() *codec.Error {
	c := l.session.connection
	err := c.spooled.Each(c.conn.Memory.Input(), func(piece []byte) error {
		l.current.add(c.conn.Memory, piece)
		c.partialBytes += len(piece)
		return nil
	})
	if err != nil {
		return l.doom(refusal(limitExceeded, "%v", err))
	}
	return nil
}

// decodeSpooled is DecodeMessage for a message in a spool. It returns the body, which stays there.
func (c *connection) decodeSpooled(m *message.Message, whole *memory.Body) (body *memory.Body, err error) {
	now, maxHead := time.Now().UnixMilli(), c.conn.Options.MaxHeaderSize
	start := make([]byte, min(whole.Size(), serve.SmallFrame))
	if err := whole.Read(start, 0); err != nil {
		return nil, err
	}
	offset, isString, ok, err := codec.DecodeStart(m, start, whole.Size(), now, maxHead)
	if ok && err == nil {
		if body = whole.From(offset); m.Kind == message.TextBody && !convert.IsUTF8(nil, body) {
			if m.Kind = message.BytesBody; isString {
				err = errors.New("malformed amqp-value: a string is not UTF-8")
			}
		}
	}
	if err != nil {
		return nil, malformed(err)
	} else if ok {
		return body, nil
	}
	// Any other body has to be checked through, so that no consumer is given what it cannot decode.
	err = c.conn.Memory.Work(int64(whole.Size()), func() error {
		data, err := whole.Bytes()
		if err != nil {
			return err
		}
		var decoded message.Message
		if err := codec.DecodeMessage(&decoded, data, now, maxHead); err != nil {
			return malformed(err)
		}
		decoded.Body = nil
		*m, body = *decoded.Clone(), whole.From(len(decoded.Native))
		return nil
	})
	return body, err
}

// encodeLarge is encode for a message whose neutral body is streamed.
func (o *output) encodeLarge(out codec.Outgoing, body *memory.Body) (head []byte, rest convert.Payload, err error) {
	out.WithoutBody = true
	if head, _, err = out.Append(nil); err != nil {
		return nil, rest, err
	}
	neutral := *out.Message
	neutral.NativeBody = false
	var text convert.Text
	switch neutral.Kind {
	case message.MapBody, message.StreamBody, message.NoBody:
		rest, err = o.bodies.Apply(&neutral, body, func(m *message.Message, _ int) ([]byte, error) { return codec.BodySection(m.Kind, m.Body) })
		return head, rest, err
	case message.TextBody:
		if text, err = convert.Survey(body); err != nil {
			return nil, rest, err
		}
	}
	return codec.AppendBodyStart(head, text.UTF8, body.Size()), convert.Payload{Large: body.Retain()}, nil
}

// encode returns a message in two parts. The caller releases the second.
func (o *output) encode(d *broker.Delivery) (head []byte, rest convert.Payload, err error) {
	out := codec.Outgoing{Message: d.Message, Deliveries: d.Deliveries}
	if d.Message.Expiration != 0 {
		out.Now = time.Now().UnixMilli()
	}
	if d.Message.Origin != message.AMQP {
		body, err := o.bodies.Neutral(d.Message, d.Large)
		if err != nil {
			return nil, rest, err
		}
		defer body.Release()
		if out.Body = body.Bytes; body.Large != nil {
			return o.encodeLarge(out, body.Large)
		}
	} else {
		rest.Large = d.Large.Retain()
	}
	if head, rest.Bytes, err = out.Append(o.scratch[:0]); err == nil && cap(head) <= maxScratch {
		o.scratch = head
	}
	return head, rest, err
}

// readAhead reads the next frame's worth of the streamed body that is first in a session's queue.
// It lets go of mu while it does.
func (o *output) readAhead(s *session) error {
	if len(s.queue) == 0 || s.window == 0 {
		return nil
	}
	p := s.queue[0]
	if len(p.tail) > 0 || p.unread() == 0 {
		return nil
	}
	if o.piece == nil {
		o.piece = make([]byte, sentFrameSize)
	}
	piece := o.piece[:min(p.unread(), len(o.piece)-codec.MaxTransferOverhead)]
	p.large.Retain()
	o.mu.Unlock()
	err := p.large.Read(piece, p.read)
	p.large.Release()
	o.mu.Lock()
	if len(s.queue) > 0 && s.queue[0].link == p.link && s.queue[0].tag == p.tag { // Or its link has gone meanwhile.
		s.queue[0].tail, s.queue[0].read = piece, p.read+len(piece)
	}
	return err
}

// keepTail makes a message that must wait for the window independent of the buffer that readAhead reuses.
func (p *pending) keepTail() {
	if p.large != nil {
		p.tail = bytes.Clone(p.tail)
	}
}
