package broker

import (
	"github.com/ferrymq/ferry/broker/internal/deque"
)

// maxUnreadReplies bounds the memory of the replies that a client has asked for and not read.
const (
	maxUnreadReplies = 16 << 20
	outputOverhead   = 32
)

type outputKind uint8

const (
	frameOutput outputKind = iota
	callOutput
	deliveryOutput
)

// output is one step of a session's output. Its content is next in the list for its kind.
type output struct {
	gate uint64 // the batch that must be committed first
	size int32  // of a frame
	kind outputKind
}

// outbox is a session's output in order. It holds references, so a client that does not read costs little.
type outbox struct {
	outputs deque.Deque[output]
	frames  deque.Deque[byte]
	calls   deque.Deque[func() error]
	parcels deque.Deque[parcel]

	// floor is a batch that all output waits for.
	floor   uint64
	wakeUp  chan struct{}
	asleep  bool // the pump waits for wakeUp
	gated   bool // the session is in Broker.gatedSessions
	failure error
}

func (o *outbox) wake() {
	if o.asleep {
		o.asleep = false
		o.wakeUp <- struct{}{}
	}
}

// Confirm hands a copy of frame to the sink once all the session's earlier records are committed.
func (s *Session) Confirm(frame []byte) {
	if s.enter() == nil {
		s.pushFrame(frame, s.lastBatch)
	}
	s.broker.unlock()
}

// Reply is Confirm for a frame that promises nothing, such as a heart-beat. It keeps its place in the output.
func (s *Session) Reply(frame []byte) {
	if s.enter() == nil {
		s.pushFrame(frame, 0)
	}
	s.broker.unlock()
}

// Then runs call on the pump once all the session's earlier records are committed.
func (s *Session) Then(call func() error) {
	if s.enter() == nil {
		s.pushCall(call, s.lastBatch)
	}
	s.broker.unlock()
}

func (s *Session) pushFrame(frame []byte, gate uint64) {
	s.out.frames.Push(frame...)
	s.pushReply(output{gate: gate, size: int32(len(frame)), kind: frameOutput})
}

func (s *Session) pushCall(call func() error, gate uint64) {
	s.out.calls.Push(call)
	s.pushReply(output{gate: gate, kind: callOutput})
}

func (s *Session) pushReply(o output) {
	s.push(o)
	s.broker.demandCheckpoint(o.gate)
	if s.out.frames.Len()+outputOverhead*(s.out.outputs.Len()-s.out.parcels.Len()) > maxUnreadReplies {
		s.abort(refuse(LimitReached, "the client has left over %d bytes of replies unread", maxUnreadReplies))
	}
}

func (s *Session) pushParcel(p parcel, gate uint64) {
	s.out.parcels.Push(p)
	s.push(output{gate: gate, kind: deliveryOutput})
}

func (s *Session) push(o output) {
	s.out.outputs.Push(o)
	s.broker.pending(o.gate)
	if s.out.outputs.Len() == 1 && s.outputReady() {
		s.out.wake()
	}
}

// outputReady reports whether the next output may go. If it waits for a commit, that commit will wake the pump.
func (s *Session) outputReady() bool {
	if s.out.outputs.Len() == 0 {
		return false
	}
	next := s.out.outputs.Front()
	if gate := max(next.gate, s.out.floor); !s.broker.pending(gate) && !s.broker.holdsBack(next.kind, gate) {
		return true
	}
	if !s.out.gated {
		s.out.gated = true
		s.broker.gatedSessions = append(s.broker.gatedSessions, s)
	}
	return false
}

// recheckGate wakes the pump if it can go on, and reports whether it still waits for a commit.
func (s *Session) recheckGate() bool {
	if s.outputReady() {
		s.out.wake()
		s.out.gated = false
	}
	s.out.gated = s.out.gated && s.out.outputs.Len() > 0
	return s.out.gated
}
