package broker

import (
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/memory"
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
	// Large is the body, if that is not in Message. It is only for a Client that Streams, which Retains it to use it after the call.
	Large *memory.Body
	// StoredID is positive, rises in stored order and is the same on every leader.
	// It is zero for a topic message that only live subscribers get.
	StoredID uint64
	// Deliveries counts earlier deliveries. It is at least 1 if there may have been one.
	Deliveries int
	// Excused says that a client should not give up on the message for that count: either no earlier
	// delivery is known to have failed, or a policy's MaxDeliveries decides.
	Excused bool
	// Retained is set on what DeliverRetained brings.
	Retained bool
	// FirstOfGroup is set on the message with which its group comes to this consumer.
	FirstOfGroup bool
}

// Pump writes the session's output, in order, until the session is over. It returns nil after Close.
// Otherwise it closes the session, and returns the sink's error or an *Error that says why the broker did.
func (s *Session) Pump(sink Sink) error {
	return public(s.parts.Term.DoAndWait(func(w commit.Waiter) error { return s.inner.Receiver.Pump(w, &sinkAdapter{Sink: sink}) }))
}

// sinkAdapter shows a Sink each delivery in this package's terms.
type sinkAdapter struct {
	Sink
	delivery Delivery
}

func (a *sinkAdapter) Deliver(d *consume.Delivery) error {
	c := d.Consumer.Options.Context.(*Consumer)
	a.delivery = Delivery{
		Consumer: c, Context: c.context, Tag: Tag(d.Tag), Message: d.Message, Large: d.Large,
		StoredID: d.StoredID, Deliveries: d.Deliveries, Excused: d.Excused, Retained: d.Retained, FirstOfGroup: d.FirstOfGroup,
	}
	return a.Sink.Deliver(&a.delivery)
}

// Confirm hands a copy of frame to the sink once all the session's earlier records are committed.
func (s *Session) Confirm(frame []byte) {
	s.ifOpen(func() { s.inner.Receiver.Output.AddFrame(frame, s.inner.Batch()) })
}

// Reply is Confirm for a frame that promises nothing, such as a heart-beat. It keeps its place in the output.
func (s *Session) Reply(frame []byte) {
	s.ifOpen(func() { s.inner.Receiver.Output.AddFrame(frame, 0) })
}

// Then runs call on the pump once all the session's earlier records are committed.
func (s *Session) Then(call func() error) {
	s.ifOpen(func() { s.inner.Receiver.Output.AddCall(call, s.inner.Batch()) })
}

// ThenFirst is Then for a call that goes before all other output. It is for a Sink that has held output back.
func (s *Session) ThenFirst(call func() error) {
	s.ifOpen(func() { s.inner.Receiver.Output.AddCallFirst(call, s.inner.Batch()) })
}
