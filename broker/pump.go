package broker

import (
	"sync"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Sink writes a session's output to its client.
type Sink interface {
	// Deliver encodes a delivery. d and d.Message are good only during the call,
	// but the strings and bytes in the message never change and may be kept.
	Deliver(d *Delivery) error
	// Reply takes a frame that was given to Confirm, Reply or Close.
	Reply(frame []byte) error
	// Flush ends a round of output.
	Flush() error
}

// Delivery is a message for a consumer.
type Delivery struct {
	Consumer *Consumer
	Context  any // the Subscription's
	Tag      Tag
	// Message names the queue or topic it is delivered from. It is nil at the end of a browse.
	Message *message.Message
	// StoredID is positive, rises in stored order and is the same on every leader.
	// It is zero for a topic message that only live subscribers get.
	StoredID uint64
	// Deliveries counts earlier deliveries. It is at least 1 if there may have been one.
	Deliveries int
	// Retained is set on what DeliverRetained brings.
	Retained bool
	// FirstOfGroup is set on the message with which its group comes to this consumer.
	FirstOfGroup bool
}

// pageBytes bounds one read of the journal, and so the memory of a pump whose client does not read.
const pageBytes = 512 << 10

// round is the output that a pump takes at one time.
type round struct {
	outputs []output
	frames  []byte
	calls   []func() error
	parcels []parcel
	skipped []bool // by parcel

	blobs    []fsm.Blob
	payloads [][]byte
	delivery Delivery
	message  message.Message
}

var rounds = sync.Pool{New: func() any { return new(round) }}

func (r *round) reset() {
	clear(r.calls)
	clear(r.parcels)
	clear(r.payloads)
	r.message.Reset()
	*r = round{
		outputs: r.outputs[:0], frames: r.frames[:0], calls: r.calls[:0], parcels: r.parcels[:0],
		skipped: r.skipped[:0], blobs: r.blobs[:0], payloads: r.payloads[:0], message: r.message,
	}
}

// Pump writes the session's output, in order, until the session is over. It returns nil after Close.
// Otherwise it closes the session, and returns the sink's error or an *Error that says why the broker did.
func (s *Session) Pump(sink Sink) error {
	b := s.broker
	b.lock()
	defer b.unlock()
	for {
		if more, err := s.awaitOutput(); !more {
			return err
		}
		r := rounds.Get().(*round)
		s.take(r)
		b.unlock()
		err := s.write(r, sink)
		b.lock()
		s.finish(r, err == nil)
		r.reset()
		rounds.Put(r)
		if err != nil {
			s.abort(err)
		}
	}
}

func (s *Session) awaitOutput() (more bool, err error) {
	for {
		switch {
		case s.out.failure != nil:
			return false, s.out.failure
		case s.outputReady():
			return true, nil
		case s.closed && s.out.outputs.Len() == 0:
			return false, nil
		}
		s.out.asleep = true
		s.broker.unlock()
		select {
		case <-s.out.wakeUp:
			s.broker.lock()
		case <-s.broker.Done():
			s.broker.lock()
			s.abort(errNotLeader)
		}
	}
}

func (s *Session) take(r *round) {
	b, now, size := s.broker, nowMillis(), 0
	for s.out.outputs.Len() > 0 && s.out.outputs.Front().gate <= b.committed &&
		!b.holdsBack(s.out.outputs.Front().kind, s.out.outputs.Front().gate) &&
		len(r.parcels) < b.config.Limits.PageSize && size < pageBytes {
		o := s.out.outputs.Pop()
		switch o.kind {
		case frameOutput:
			r.frames = append(r.frames, s.out.frames.Items()[:o.size]...)
			s.out.frames.Drop(int(o.size))
			size += int(o.size) + outputOverhead
		case callOutput:
			r.calls = append(r.calls, s.out.calls.Pop())
		case deliveryOutput:
			p := s.out.parcels.Pop()
			if !p.consumer.claim(&p, now) {
				continue
			}
			r.parcels = append(r.parcels, p)
			if size += p.size(); p.live == nil && p.ref.ID != 0 {
				r.blobs, r.payloads = append(r.blobs, p.ref.Blob), append(r.payloads, nil)
			}
		}
		r.outputs = append(r.outputs, o)
	}
}

// write runs without the lock.
func (s *Session) write(r *round, sink Sink) error {
	if len(r.blobs) > 0 {
		if err := s.broker.term.ReadPage(r.blobs, r.payloads); err != nil {
			return s.broker.unreadable(err)
		}
	}
	frames, calls, payloads := r.frames, r.calls, r.payloads
	for _, o := range r.outputs {
		var err error
		switch o.kind {
		case frameOutput:
			err, frames = sink.Reply(frames[:o.size]), frames[o.size:]
		case callOutput:
			err, calls = calls[0](), calls[1:]
		case deliveryOutput:
			var payload []byte
			p := &r.parcels[len(r.skipped)]
			if p.live == nil && p.ref.ID != 0 {
				payload, payloads = payloads[0], payloads[1:]
			}
			err = s.deliver(r, p, payload, sink)
		}
		if err != nil {
			return err
		}
	}
	return sink.Flush()
}

// deliver runs without the lock.
func (s *Session) deliver(r *round, p *parcel, payload []byte, sink Sink) error {
	c, d := p.consumer, &r.delivery
	*d = Delivery{Consumer: c, Context: c.options.Context, Tag: p.tag, Message: &r.message, FirstOfGroup: p.firstOfGroup}
	wanted, err := true, error(nil)
	switch {
	case p.live != nil:
		err = r.message.Decode(p.live.data)
		r.message.Destination, d.Deliveries = p.live.destination, p.live.deliveries
	case p.isEndOfBrowse():
		d.Message = nil
	default:
		d.StoredID, d.Deliveries, d.Retained = uint64(p.ref.ID), deliveriesOf(&p.ref), p.ref.Is(fsm.Retained)
		wanted, err = s.broker.load(&r.message, p, payload)
	}
	if err != nil {
		return s.broker.unreadable(err)
	}
	if r.skipped = append(r.skipped, !wanted); !wanted {
		return nil
	}
	return sink.Deliver(d)
}

// finish accounts for a round, which the client got if written.
func (s *Session) finish(r *round, written bool) {
	for i := range r.parcels {
		p := &r.parcels[i]
		p.consumer.written(p, written, i < len(r.skipped) && r.skipped[i])
	}
	if len(r.parcels) > 0 || len(r.outputs) > smallRound {
		s.trimLater()
	}
	var last *Consumer
	for i := range r.parcels {
		if c := r.parcels[i].consumer; c != last {
			c.wakeAfterSettling()
			last = c
		}
	}
}
