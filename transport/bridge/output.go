package bridge

import (
	"fmt"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/convert"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/openwire/content"
	"github.com/ferrymq/ferry/transport/internal/openwire/peer"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

// maxPath bounds the path of a message whose consumers keep moving. Only its end matters for loops.
const maxPath = 32

// output is the writing side of a link: its session's broker.Sink. Only the pump uses it.
type output struct {
	*link
	writer  *serve.Writer
	encoder codec.Encoder
	sender  content.Sender
	wire    codec.Message
	ownPath []codec.Object // of a message that starts here
}

func newOutput(l *link) *output {
	format := l.conn.Terms.Format
	return &output{
		link: l, writer: serve.NewWriter(l.conn.Conn), encoder: codec.Encoder{Format: format}, ownPath: codec.PathOf([]string{l.self}),
		sender: content.Sender{Bodies: convert.Converter{Budget: l.conn.Memory}, Version: format.Version},
	}
}

// Reply implements broker.Sink.
func (o *output) Reply(frame []byte) error {
	_, err := o.writer.Write(frame)
	return err
}

// Flush implements broker.Sink.
func (o *output) Flush() error {
	o.wire = codec.Message{} // lets go of the last body
	f := o.forwarder
	f.mu.Lock()
	err := f.outboxes.fill()
	f.mu.Unlock()
	if err != nil {
		return err
	}
	return o.writer.Flush()
}

func (o *output) write(command codec.Object) error {
	buffer, err := o.encoder.Append(o.writer.Buffer(), command)
	if err != nil {
		return err
	}
	return o.writer.Keep(buffer)
}

// Deliver implements broker.Sink.
func (o *output) Deliver(d *broker.Delivery) error {
	f := o.forwarder
	if t, ok := d.Context.(*taker); ok {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.outboxes.add(t, d.Message.Destination, d.Tag)
		return nil
	}
	streamed, err := o.toWire(d, d.Context.(*stream))
	defer streamed.Release()
	if convert.OutOfReach(err) {
		return err
	}
	buffer, offset, goes := o.appendMessage(o.writer.Buffer(), d, streamed.Size(), err)
	if !goes {
		return o.writer.Keep(buffer)
	}
	return o.sender.Write(o.writer, buffer, offset, streamed)
}

// appendMessage appends o.wire, with a gap at offset for the bytes that are streamed, or else settles the delivery.
// err is that of toWire.
func (o *output) appendMessage(buffer []byte, d *broker.Delivery, streamed int, err error) (_ []byte, offset int, goes bool) {
	f, s := o.forwarder, d.Context.(*stream)
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case s.closed:
		return buffer, 0, false
	case err == nil && o.wire.Destination.Kind == message.Topic && !o.mayLeave():
		// A durable subscription stores whatever matches, wherever it has been.
		_ = s.consumer.Ack(broker.One(d.Tag), nil) // It fails only if the session is over.
		return buffer, 0, false
	}
	start := len(buffer)
	if err == nil {
		o.wire.Header = codec.Header{CommandID: f.window.next, ResponseRequired: true}
		buffer, offset, err = o.encoder.AppendAround(buffer, &o.wire, &o.wire, streamed)
	}
	if size, limit := int64(len(buffer)-start-codec.PrefixSize+streamed), o.conn.Terms.MaxFrameSize; limit > 0 && size > limit {
		buffer, err = buffer[:start], fmt.Errorf("its %d bytes are over the other broker's frame limit of %d", size, limit)
	}
	if err != nil {
		cause := fmt.Errorf("a message cannot cross the bridge: %w", err)
		f.record.failed(cause)
		_ = s.consumer.Return(broker.One(d.Tag), broker.Rejected, cause.Error(), nil) // as above
		return buffer, 0, false
	}
	f.window.add(sent{s, d.Tag})
	return buffer, offset, true
}

func (o *output) mayLeave() bool {
	before := o.wire.BrokerPath[:len(o.wire.BrokerPath)-1]
	return o.options.permits(o.wire.Destination) && o.options.letsLeave(codec.BrokerIDs(before), o.conn.Broker.ID)
}

func (o *output) toWire(d *broker.Delivery, s *stream) (streamed convert.Payload, err error) {
	m, w := d.Message, &o.wire
	if s.outbox != nil && !s.outbox.queue.IsZero() {
		if m.Destination.Kind == message.Topic && m.OriginalDestination.IsZero() && !m.Destination.IsComposite() {
			m.OriginalDestination = m.Destination // a virtual topic
		}
		m.Destination = s.outbox.queue
	}
	o.sender.Bodies.Limit = o.broker.Limits().MaxMessageSize
	if streamed, err = o.sender.ToWire(m, d.Large, w); err != nil {
		return streamed, err
	}
	peer.Qualify(&w.ID, m, o.self)
	travelled := len(w.BrokerPath) > 0
	if travelled {
		w.BrokerPath = append(w.BrokerPath[max(len(w.BrokerPath)-maxPath+1, 0):], o.ownPath...)
	} else {
		w.BrokerPath = o.ownPath
	}
	w.Producer, w.Redeliveries = o.producer(), w.Redeliveries+int32(min(d.Deliveries, 1))
	switch {
	case s.outbox == nil:
	case o.conn.Broker.Ferry:
		w.TargetConsumer = position(s, d.StoredID)
	case travelled && !s.outbox.queue.IsZero():
		// ActiveMQ discards a message whose producer and sequence its queue has seen before.
		w.ID = peer.Renumbered(m, o.self, d.StoredID)
	}
	return streamed, nil
}

// position tells a ferry where in its outbox a message stands, in a field that is of no other use between brokers.
func position(s *stream, storedID uint64) codec.ConsumerID {
	return codec.ConsumerID{Connection: s.outbox.name, Session: s.epoch, Value: int64(storedID)}
}
