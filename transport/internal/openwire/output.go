package openwire

import (
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/convert"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/openwire/content"
	"github.com/ferrymq/ferry/transport/internal/serve"
)

// redeliveryDelayProperty is how ActiveMQ's redelivery plug-in keeps a transacted client from giving up, unseen,
// on a message whose count is above the client's own maximum.
const redeliveryDelayProperty = "redeliveryDelay"

// output is the writing side of a connection: the session's broker.Sink. Only the pump uses it.
type output struct {
	conn    *serve.Conn
	writer  *serve.Writer
	encoder codec.Encoder
	sender  content.Sender

	dispatch codec.MessageDispatch
	message  codec.Message
	aliases  aliases // the reader adds to them
	now      int64   // of this round of output

	// sequence numbers the connection's dispatches, and clients quote it back as the broker sequence.
	// It starts from the clock, so that a number from before a failover is not taken for a new one.
	sequence int64

	// listeners are the consumers of advisories, with the kinds of temporary destination that each wants.
	listeners map[*consumer][]message.DestinationKind
}

func newOutput(conn *serve.Conn, format codec.Format, bodyLimit int) *output {
	return &output{
		conn: conn, writer: serve.NewWriter(conn), encoder: codec.Encoder{Format: format},
		sender:   content.Sender{Bodies: convert.Converter{Budget: conn.Memory, Limit: bodyLimit}, Version: format.Version},
		sequence: time.Now().UnixNano(), listeners: map[*consumer][]message.DestinationKind{},
	}
}

func (o *output) pump(session *broker.Session) {
	err := session.Pump(o)
	if err == nil {
		return
	}
	o.conn.Interrupt()
	if code := broker.CodeOf(err); code != 0 && code != broker.Unavailable && o.write(&codec.ConnectionError{Exception: exceptionFor(err)}) == nil {
		_ = o.Flush() // the connection is ending either way
	}
}

// Reply implements broker.Sink.
func (o *output) Reply(frame []byte) error {
	_, err := o.writer.Write(frame)
	return err
}

// Flush implements broker.Sink.
func (o *output) Flush() error {
	o.message = codec.Message{} // lets go of the last body
	o.now = 0
	return o.writer.Flush()
}

// Deliver implements broker.Sink.
func (o *output) Deliver(d *broker.Delivery) error {
	consumer := d.Context.(*consumer)
	if d.Message == nil {
		return o.writeNothing(consumer)
	}
	o.sequence++
	if (d.Excused || consumer.survivor && d.Deliveries > 0) && !consumer.browser {
		d.Message.Properties.Set(redeliveryDelayProperty, message.Long(0))
	}
	streamed, err := o.sender.ToWire(d.Message, d.Large, &o.message)
	defer streamed.Release()
	var buffer []byte
	var offset int
	if err == nil {
		buffer, offset, err = o.appendDispatch(o.writer.Buffer(), consumer, d, streamed.Size())
	}
	if convert.OutOfReach(err) {
		return err
	} else if err != nil {
		return consumer.reject(d, err)
	}
	consumer.dispatched(d.Tag, &o.message.ID, isRepeat(d))
	return o.sender.Write(o.writer, buffer, offset, streamed)
}

// appendDispatch appends o.message, leaving a gap at offset for the bytes that are streamed, if any.
func (o *output) appendDispatch(buffer []byte, to *consumer, d *broker.Delivery, streamed int) (_ []byte, offset int, err error) {
	m := d.Message
	if !to.browser && o.aliases.take(&o.message.ID) {
		o.message.ID = codec.Alias(&o.message.ID, o.sequence)
	}
	o.stamp(d)
	// As the message's own transaction, it is replaced when the application sends the message on.
	o.message.Transaction, o.message.OriginalTransaction = o.message.OriginalTransaction, codec.TransactionID{}
	o.message.ID.BrokerSequence, o.message.FirstOfGroup = o.sequence, d.FirstOfGroup
	o.message.Redeliveries += int32(d.Deliveries)
	o.dispatch = codec.MessageDispatch{
		Consumer: to.id, Destination: m.Destination, Message: &o.message, Redeliveries: o.message.Redeliveries,
	}
	return o.encoder.AppendAround(buffer, &o.dispatch, &o.message, streamed)
}

// isRepeat leaves out dead letters, among which two copies may have one id.
func isRepeat(d *broker.Delivery) bool {
	if d.Deliveries == 0 {
		return false
	}
	_, dead := d.Message.Properties.Get(message.FailureCause)
	return !dead
}

// stamp says when the message came to the broker, and when it leaves.
func (o *output) stamp(d *broker.Delivery) {
	if o.now == 0 {
		o.now = time.Now().UnixMilli()
	}
	o.message.BrokerInTime, o.message.BrokerOutTime = o.now, o.now
	if d.StoredID != 0 {
		o.message.BrokerInTime = min(fsm.MessageID(d.StoredID).Time(), o.now)
	}
}

// writeNothing ends a browse, or a pull that found no message.
func (o *output) writeNothing(to *consumer) error {
	return o.write(&codec.MessageDispatch{Consumer: to.id})
}

func (o *output) write(command codec.Object) error {
	buffer, err := o.encoder.Append(o.writer.Buffer(), command)
	if err != nil {
		return err
	}
	return o.writer.Keep(buffer)
}
