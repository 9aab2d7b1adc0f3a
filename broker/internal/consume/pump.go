package consume

import (
	"errors"
	"sync"

	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// smallRound is the most replies that leave nothing worth trimming.
const smallRound = 16

// Sink writes a connection's output to its client. broker.Sink explains the methods.
type Sink interface {
	Deliver(d *Delivery) error
	Reply(frame []byte) error
	Flush() error
}

// Delivery is a message for a consumer. broker.Delivery explains the fields.
type Delivery struct {
	Consumer     *Consumer
	Tag          Tag
	Message      *message.Message
	Large        *memory.Body
	StoredID     uint64
	Deliveries   int
	Excused      bool
	Retained     bool
	FirstOfGroup bool
}

// round is the output that a pump takes at one time, with room to read and decode it.
type round struct {
	commit.Round[assignment]
	skipped []bool // by delivery
	// bytes is the size of its messages, of which the budget pays for reserved.
	bytes, reserved int64

	blobs    []fsm.Blob
	payloads [][]byte
	delivery Delivery
	message  message.Message
}

var rounds = sync.Pool{New: func() any { return new(round) }}

func (r *round) reset() {
	r.Reset()
	clear(r.payloads)
	r.message.Reset()
	r.bytes, r.reserved = 0, 0
	r.skipped, r.blobs, r.payloads, r.delivery = r.skipped[:0], r.blobs[:0], r.payloads[:0], Delivery{}
}

// Pump writes the output, in order, until it is closed and empty or has failed. It has the lock only between two rounds.
func (r *Receiver) Pump(w commit.Waiter, sink Sink) error {
	for {
		if more, err := r.Output.Await(w); err != nil {
			r.Caller.Abort(err)
			return err
		} else if !more {
			return nil
		}
		next := rounds.Get().(*round)
		r.take(next)
		var err error
		w.Unlocked(func() { err = next.write(r.hub, sink) })
		r.hub.Term.Memory.Output().Release(next.reserved)
		r.finish(next, err == nil)
		next.reset()
		rounds.Put(next)
		if err != nil {
			r.Caller.Abort(err)
		}
	}
}

func (r *Receiver) take(next *round) {
	now := r.hub.Term.Now()
	r.Output.Take(&next.Round, r.hub.Settings.Limits().PageSize, stored.PageBytes, func(a *assignment) (int, bool) {
		if !a.claim(now) {
			return 0, false
		}
		size := r.weigh(next, a)
		if a.isStored() && !a.streamed {
			next.blobs, next.payloads = append(next.blobs, a.ref.Blob), append(next.payloads, nil)
		}
		return size, true
	})
}

// finish accounts for a round, which the client got if written.
func (r *Receiver) finish(done *round, written bool) {
	for i := range done.Deliveries {
		done.Deliveries[i].written(written, i < len(done.skipped) && done.skipped[i])
	}
	if len(done.Deliveries) > 0 || len(done.Steps) > smallRound {
		r.trimLater()
	}
	var last *Consumer
	for i := range done.Deliveries {
		if c := done.Deliveries[i].consumer; c != last {
			c.wakeAfterSettling()
			last = c
		}
	}
}

// write and what it calls run without the lock.
func (r *round) write(h *Hub, sink Sink) error {
	if len(r.blobs) > 0 {
		if err := h.Term.ReadPage(r.blobs, r.payloads); err != nil {
			return h.Reader.Unreadable(err)
		}
	}
	frames, calls, payloads := r.Frames, r.Calls, r.payloads
	for _, step := range r.Steps {
		var err error
		switch step.Kind {
		case commit.FrameStep:
			err, frames = sink.Reply(frames[:step.Size]), frames[step.Size:]
		case commit.CallStep:
			err, calls = calls[0](), calls[1:]
		case commit.DeliveryStep:
			var payload []byte
			a := &r.Deliveries[len(r.skipped)]
			if a.isStored() && !a.streamed {
				payload, payloads = payloads[0], payloads[1:]
			}
			err = r.deliver(a, payload, sink)
		}
		if err != nil {
			return err
		}
	}
	return sink.Flush()
}

func (r *round) deliver(a *assignment, payload []byte, sink Sink) error {
	d := &r.delivery
	*d = Delivery{Consumer: a.consumer, Tag: a.tag, Message: &r.message, FirstOfGroup: a.firstOfGroup}
	wanted, err := true, error(nil)
	switch {
	case a.live != nil:
		err = r.message.Decode(a.live.Data)
		stored.ArriveAt(&r.message, a.live.Destination, a.consumer.hub.Settings.Routing())
		d.Deliveries = a.live.Deliveries
		if d.Large = a.live.Large; err == nil {
			err = a.consumer.Receiver.fit(d)
		}
	case a.isEndOfBrowse():
		d.Message = nil
	default:
		d.StoredID, d.Deliveries, d.Retained = uint64(a.ref.ID), stored.Deliveries(&a.ref), a.ref.Is(fsm.Retained)
		if a.streamed {
			wanted, err = a.open(d)
		} else {
			d.Excused = d.Deliveries > 0 && (a.limited || a.ref.Deliveries == 0)
			wanted, err = a.load(&r.message, payload)
		}
	}
	if err != nil {
		return a.consumer.hub.Reader.Unreadable(err)
	}
	if r.skipped = append(r.skipped, !wanted); !wanted {
		return nil
	}
	return sink.Deliver(d)
}

// load decodes a stored message from the payload of its first blob, and reads the rest of a large one.
// It reports false if the message has been collected meanwhile, or a browser does not want it.
func (a *assignment) load(m *message.Message, payload []byte) (wanted bool, err error) {
	if payload == nil {
		return false, nil
	}
	if err := a.consumer.hub.Reader.Present(m, payload, &a.ref, a.source()); err != nil {
		return false, err
	}
	c := a.consumer
	if a.ref.Is(fsm.Retained) && !c.Options.Destination.IsZero() {
		m.Properties.Set(retainedProperty, message.Bool(true))
	}
	if (c.Options.Browse || a.queue == nil) && !c.selector.Matches(m, stored.Deliveries(&a.ref)) {
		return false, nil
	}
	if err = c.hub.Reader.Parts(m, a.parts); errors.Is(err, stored.ErrGone) {
		return false, nil
	}
	return err == nil, err
}
