package bridge

import (
	"fmt"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/convert"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/openwire/peer"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

// maxPath bounds the path of a message whose consumers keep moving. Only its end matters for loops.
const maxPath = 32

// output is the writing side of a link: its session's broker.Sink. Only the pump uses it.
type output struct {
	*link
	writer    *serve.Writer
	encoder   codec.Encoder
	converter codec.Converter
	wire      codec.Message
	ownPath   []codec.Object // of a message that starts here
}

func newOutput(l *link) *output {
	return &output{link: l, writer: serve.NewWriter(l.conn.Conn), encoder: codec.Encoder{Format: l.conn.Terms.Format}, ownPath: codec.PathOf([]string{l.self})}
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
	return o.writer.Keep(o.appendMessage(o.writer.Buffer(), d))
}

func (o *output) appendMessage(buffer []byte, d *broker.Delivery) []byte {
	f, s := o.forwarder, d.Context.(*stream)
	err := o.toWire(d, s)
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case s.closed:
		return buffer
	case err == nil && o.wire.Destination.Kind == message.Topic && !o.mayLeave():
		// A durable subscription stores whatever matches, wherever it has been.
		_ = s.consumer.Ack(broker.One(d.Tag), nil) // It fails only if the session is over.
		return buffer
	}
	start := len(buffer)
	if err == nil {
		o.wire.Header = codec.Header{CommandID: f.window.next, ResponseRequired: true}
		buffer, err = o.encoder.Append(buffer, &o.wire)
	}
	if size, limit := int64(len(buffer)-start-codec.PrefixSize), o.conn.Terms.MaxFrameSize; limit > 0 && size > limit {
		buffer, err = buffer[:start], fmt.Errorf("its %d bytes are over the other broker's frame limit of %d", size, limit)
	}
	if err != nil {
		cause := fmt.Errorf("a message cannot cross the bridge: %w", err)
		f.record.failed(cause)
		_ = s.consumer.Return(broker.One(d.Tag), broker.Rejected, cause.Error(), nil) // as above
		return buffer
	}
	f.window.add(sent{s, d.Tag})
	return buffer
}

func (o *output) mayLeave() bool {
	before := o.wire.BrokerPath[:len(o.wire.BrokerPath)-1]
	return o.options.permits(o.wire.Destination) && o.options.letsLeave(codec.BrokerIDs(before), o.conn.Broker.ID)
}

func (o *output) toWire(d *broker.Delivery, s *stream) (err error) {
	m, w := d.Message, &o.wire
	if s.outbox != nil && !s.outbox.queue.IsZero() {
		if m.Destination.Kind == message.Topic && m.OriginalDestination.IsZero() && !m.Destination.IsComposite() {
			m.OriginalDestination = m.Destination // a virtual topic
		}
		m.Destination = s.outbox.queue
	}
	if m.NativeBody && m.Origin != message.OpenWire {
		if m.Body, err = convert.Body(m, o.broker.Limits().MaxMessageSize); err != nil {
			return err
		}
		m.NativeBody = false
	}
	if err := o.converter.ToWire(m, o.encoder.Version, w); err != nil {
		return err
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
	return nil
}

// position tells a ferry where in its outbox a message stands, in a field that is of no other use between brokers.
func position(s *stream, storedID uint64) codec.ConsumerID {
	return codec.ConsumerID{Connection: s.outbox.name, Session: s.epoch, Value: int64(storedID)}
}
