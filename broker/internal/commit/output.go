package commit

import (
	"github.com/ferrymq/ferry/broker/internal/deque"
	"github.com/ferrymq/ferry/broker/internal/refusal"
)

// maxUnreadReplies bounds the memory of the replies that a client has asked for and not read.
const (
	maxUnreadReplies = 16 << 20
	stepOverhead     = 32
)

// StepKind says what a Step is.
type StepKind uint8

// The kinds of Step.
const (
	FrameStep    StepKind = iota // bytes for the client
	CallStep                     // a function to run on the pump
	DeliveryStep                 // a message for a consumer
)

// Step is one step of an Output. Its content is next in the list for its kind.
type Step struct {
	gate uint64 // the batch that must be committed first
	Size int32  // of a frame
	Kind StepKind
}

// Output is what one client is yet to get, in order. Each step names the batch that must be committed before it may go.
// It holds references to messages, of type D, so a client that does not read costs little.
type Output[D any] struct {
	term       *Term
	overflow   func(error)
	steps      deque.Deque[Step]
	frames     deque.Deque[byte]
	calls      deque.Deque[func() error]
	deliveries deque.Deque[D]

	floor   uint64 // a batch that all steps wait for
	wakeUp  chan struct{}
	asleep  bool // the pump waits for wakeUp
	gated   bool // it is among the term's gates
	closed  bool
	failure error
}

// Init prepares an Output. It calls overflow if the client leaves too many replies unread.
func (o *Output[D]) Init(term *Term, overflow func(error)) {
	o.term, o.overflow, o.wakeUp = term, overflow, make(chan struct{}, 1)
}

// AddFrame adds a copy of frame, to go once the gate's batch is committed.
func (o *Output[D]) AddFrame(frame []byte, gate uint64) {
	o.frames.Push(frame...)
	o.addReply(Step{gate: gate, Size: int32(len(frame)), Kind: FrameStep})
}

// AddCall is AddFrame for a function.
func (o *Output[D]) AddCall(call func() error, gate uint64) {
	o.calls.Push(call)
	o.addReply(Step{gate: gate, Kind: CallStep})
}

// AddCallFirst is AddCall for a function that all other steps wait for. Only the pump may use it.
func (o *Output[D]) AddCallFirst(call func() error, gate uint64) {
	o.calls.Insert(0, call)
	o.steps.Insert(0, Step{gate: gate, Kind: CallStep})
	o.term.watermark.demand(gate)
}

// AddDelivery is AddFrame for a message.
func (o *Output[D]) AddDelivery(d D, gate uint64) {
	o.deliveries.Push(d)
	o.add(Step{gate: gate, Kind: DeliveryStep})
}

func (o *Output[D]) addReply(s Step) {
	o.add(s)
	o.term.watermark.demand(s.gate)
	if o.frames.Len()+stepOverhead*(o.steps.Len()-o.deliveries.Len()) > maxUnreadReplies {
		o.overflow(refusal.LimitReached.Errorf("the client has left over %d bytes of replies unread", maxUnreadReplies))
	}
}

func (o *Output[D]) add(s Step) {
	o.steps.Push(s)
	o.term.Pending(s.gate)
	if o.steps.Len() == 1 && o.ready() {
		o.wake()
	}
}

// HoldUntil keeps all output back until a batch is committed.
func (o *Output[D]) HoldUntil(batch uint64) { o.floor = batch }

// Deliveries returns the messages that the pump has not taken. The slice is good until the next change.
func (o *Output[D]) Deliveries() []D { return o.deliveries.Items() }

// Close lets the pump stop once it has taken what is there.
func (o *Output[D]) Close() {
	o.closed = true
	o.wake()
}

// Fail stops the pump at once, and reports whether this was the first failure.
func (o *Output[D]) Fail(cause error) (first bool) {
	if first = o.failure == nil; first {
		o.failure = cause
		o.wake()
	}
	return first
}

// Trim gives up the room of lists that are empty.
func (o *Output[D]) Trim() {
	o.steps.Trim()
	o.frames.Trim()
	o.calls.Trim()
	o.deliveries.Trim()
}

func (o *Output[D]) wake() {
	if o.asleep {
		o.asleep = false
		o.wakeUp <- struct{}{}
	}
}

// ready reports whether the next step may go. If it waits for a commit, that commit will wake the pump.
func (o *Output[D]) ready() bool {
	if o.steps.Len() == 0 {
		return false
	}
	next := o.steps.Front()
	if gate := max(next.gate, o.floor); !o.term.Pending(gate) && !o.heldBack(next.Kind, gate) {
		return true
	}
	if !o.gated {
		o.gated = true
		o.term.AddGate(o)
	}
	return false
}

func (o *Output[D]) heldBack(kind StepKind, gate uint64) bool {
	return kind != DeliveryStep && o.term.watermark.holdsBack(gate)
}

// Recheck makes an Output a Gate.
func (o *Output[D]) Recheck() (waiting bool) {
	if o.ready() {
		o.wake()
		o.gated = false
	}
	o.gated = o.gated && o.steps.Len() > 0
	return o.gated
}
