package bridge

import (
	"fmt"
	"math"
	"strings"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/openwire/peer"
	"github.com/ferrymq/ferry/transport/internal/serve/settle"
)

// window has the messages that were written and not yet answered, and acknowledges the answered ones in runs.
type window struct {
	next    int32 // the command id of the next message
	pending map[int32]sent
	// first is the oldest command that a ferry, which answers in order, has not answered.
	first int32
	limit int

	answered settle.Run[*stream] // and yet to be acknowledged
}

type sent struct {
	stream *stream
	tag    broker.Tag
}

func following(id int32) int32 { return int32((int64(id) + 1) % math.MaxInt32) }

func (w *window) add(s sent) {
	if w.pending == nil {
		w.pending = map[int32]sent{}
	}
	w.pending[w.next] = s
	w.next = following(w.next)
}

func (w *window) take(id int32) (s sent, ok bool) {
	s, ok = w.pending[id]
	delete(w.pending, id)
	return s, ok && !s.stream.closed
}

func (w *window) acknowledge(s sent) {
	w.settle(w.answered.Add(s.stream, broker.One(s.tag)))
}

func (w *window) flush() { w.settle(w.answered.Take()) }

func (w *window) settle(run settle.Run[*stream]) {
	s := run.Owner
	if run.Empty() || s.closed {
		return
	}
	// It fails only if the session is over, and then the messages are sent again.
	_ = s.consumer.Ack(run.Tags, nil)
	if s.outbox == nil {
		return
	}
	s.outbox.length = max(s.outbox.length-run.Len(), 0)
	if s.prefetch < w.limit {
		s.prefetch = min(s.prefetch+run.Len(), w.limit)
		s.consumer.SetPrefetch(s.prefetch)
	}
}

// confirmed takes in a response. A ferry's covers all the messages before it that it has not refused.
func (f *forwarder) confirmed(id int32) {
	f.mu.Lock()
	defer f.mu.Unlock()
	w := &f.window
	if _, known := w.pending[id]; !known {
		return
	}
	if !f.conn.Broker.Ferry {
		w.first = id
	}
	for end := following(id); w.first != end; w.first = following(w.first) {
		if s, ok := w.take(w.first); ok {
			w.acknowledge(s)
			f.record.sent.Add(1)
		}
	}
}

// refused takes in that the other broker has not stored a message.
func (f *forwarder) refused(id int32, exception codec.Exception) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.window.flush()
	s, ok := f.window.take(id)
	if !ok {
		return nil
	}
	f.giveUp(s, fmt.Errorf("the other broker refused a message: %s", strings.Clone(exception.Message)), exception.Class == peer.Unacceptable)
	return nil
}

// giveUp deals with a message that has not crossed. One that never will, or that no outbox holds, becomes a dead letter.
func (f *forwarder) giveUp(s sent, cause error, forGood bool) {
	f.record.failed(cause)
	s.stream.consumer.AdviseForwardFailure(s.tag, cause.Error())
	if forGood || s.stream.outbox == nil {
		_ = s.stream.consumer.Return(broker.One(s.tag), broker.Rejected, cause.Error(), nil) // as in settle
	}
	if s.stream.outbox != nil {
		s.stream.outbox.restart()
	}
}
