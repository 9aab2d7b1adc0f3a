package amqp

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/amqp/codec"
	"github.com/ferrymq/ferry/transport/internal/convert"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

// maxScratch is the most that an idle connection keeps of the buffer in which it encodes messages.
const maxScratch = 4 << 10

// output is the connection's broker.Sink. Only the pump uses it.
type output struct {
	*connection
	writer   *serve.Writer
	bodies   convert.Converter
	scratch  []byte
	piece    []byte      // of a streamed body
	accepted acceptance  // a run that may still grow
	written  []*outbound // links that have sent settled deliveries since the last Flush
}

func (o *output) run() {
	err := o.client.Pump(o)
	o.conn.Interrupt()
	if cause := explain(err); cause != nil {
		_ = o.Reply(codec.AppendClose(nil, cause)) // The connection ends whether or not this gets out.
	}
	_ = o.writer.Flush()
}

// acceptance says that a run of a client's deliveries is stored. Each one passes through the
// broker as a token, and the pump joins neighbours into one disposition.
type acceptance struct {
	channel      uint16
	settled      bool
	first, count uint32
}

// A token starts like a frame of size zero, which no frame has.
const tokenSize = 11

func (a acceptance) token() (token [tokenSize]byte) {
	binary.BigEndian.PutUint32(token[4:], a.first)
	binary.BigEndian.PutUint16(token[8:], a.channel)
	if a.settled {
		token[10] = 1
	}
	return token
}

func parseToken(token []byte) acceptance {
	return acceptance{first: binary.BigEndian.Uint32(token[4:]), channel: binary.BigEndian.Uint16(token[8:]), settled: token[10] == 1, count: 1}
}

// buffer returns the write buffer, after whatever must come before another frame.
func (o *output) buffer() []byte {
	dst, run := o.writer.Buffer(), o.accepted
	if run.count == 0 {
		return dst
	}
	o.accepted.count = 0
	disposition := codec.Disposition{
		Role: codec.Receiver, First: run.first, Last: run.first + run.count - 1,
		Settled: run.settled, State: codec.State{Kind: codec.Accepted},
	}
	return disposition.Append(dst, run.channel)
}

// Reply takes frames and tokens.
func (o *output) Reply(data []byte) (err error) {
	for len(data) > 0 && err == nil {
		if size := binary.BigEndian.Uint32(data); size > 0 {
			data, err = data[size:], o.writer.Keep(append(o.buffer(), data[:size]...))
		} else {
			data, err = data[tokenSize:], o.accept(parseToken(data))
		}
	}
	return err
}

func (o *output) accept(next acceptance) (err error) {
	run := &o.accepted
	if run.count > 0 && run.channel == next.channel && run.settled == next.settled && next.first == run.first+run.count && next.first != 0 {
		run.count++
		return nil
	}
	err = o.writer.Keep(o.buffer())
	*run = next
	return err
}

func (o *output) writeLocked(write func(dst []byte) []byte) error {
	dst := o.buffer()
	o.mu.Lock()
	dst = write(dst)
	o.mu.Unlock()
	return o.writer.Keep(dst)
}

// Deliver sends a message as far as its session's window allows, and holds the rest.
func (o *output) Deliver(d *broker.Delivery) error {
	if d.Message == nil {
		return nil // AMQP has no end of a browse: the client learns of it by draining.
	}
	link, _ := d.Context.(*outbound)
	head, rest, err := o.encode(d)
	defer rest.Release()
	if convert.OutOfReach(err) {
		return err
	}
	o.mu.Lock()
	admitted := link.admit(d.Tag, len(head)+rest.Size(), err)
	if admitted {
		link.session.queue = append(link.session.queue, pending{link: link, tag: d.Tag, head: head, tail: rest.Bytes, large: rest.Large.Retain()})
	}
	o.mu.Unlock()
	if !admitted {
		return nil
	}
	return o.push(link.session, link)
}

// push writes a session's queue, a frame at a time, until it is empty or the window closes.
// If a link has just added to the queue and the window closes first, that link is paused.
func (o *output) push(s *session, added *outbound) error {
	for more := true; more; {
		dst := o.buffer()
		o.mu.Lock()
		if err := o.readAhead(s); err != nil {
			o.mu.Unlock()
			return err
		}
		dst = s.appendTransfer(dst)
		if more = len(s.queue) > 0 && s.window > 0; !more && len(s.queue) > 0 {
			s.queue[0].keepTail()
		}
		if len(s.queue) == 0 {
			s.resumeLinks()
		} else if !more && added != nil && !added.detached {
			last := &s.queue[len(s.queue)-1]
			last.head = bytes.Clone(last.head) // It lay in the scratch buffer.
			added.pause()
		}
		o.mu.Unlock()
		if err := o.writer.Keep(dst); err != nil {
			return err
		}
	}
	return nil
}

// Flush writes the round's output, and only then gives up the messages that were sent settled.
func (o *output) Flush() (err error) {
	o.piece = nil
	if o.accepted.count > 0 {
		err = o.writer.Keep(o.buffer())
	}
	if err = errors.Join(err, o.writer.Flush()); err != nil || len(o.written) == 0 {
		return err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, link := range o.written {
		link.settleWritten()
	}
	clear(o.written)
	o.written = o.written[:0]
	return nil
}
