package codec

import (
	"encoding/binary"
	"fmt"
	"net/url"
	"strings"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/fsm/message"
)

// contentTypeProperty stands in for the header that JMS lacks, as it does in ActiveMQ.
const contentTypeProperty = "content-type"

// maxKeptBuffer bounds what a Converter holds on to between messages.
const maxKeptBuffer = 4 << 10

// Converter translates between Message and message.Message. What an application can set survives the
// way there and back. It is for one goroutine, and each result is valid until the next call.
type Converter struct {
	buffer []byte
	// These spare a message with extras, as each one from a transaction is, an allocation.
	native  native
	encoder Encoder
	reader  coder
	frame   []byte
}

func (c *Converter) keep(buffer []byte) {
	if cap(buffer) <= maxKeptBuffer {
		c.buffer = buffer
	}
}

// FromWire replaces m with w. It copies as little as it can, so m points into w's frame.
func (c *Converter) FromWire(w *Message, m *message.Message) (err error) {
	m.Reset()
	if m.Properties, err = decodeMap(m.Properties, w.Properties, maxProperties); err != nil {
		return fmt.Errorf("the message's properties: %w", err)
	}
	if value, _ := m.Properties.Get(contentTypeProperty); value.Kind() == message.StringKind && value.String() != "" {
		m.ContentType = value.String()
		m.Properties.Delete(contentTypeProperty)
	}
	if w.ID.Producer.Connection != "" {
		producer := w.ID.Producer.appendTo(c.buffer[:0])
		c.keep(producer)
		m.Producer, m.Sequence = view(producer), uint64(w.ID.Sequence)
	}
	m.Origin, m.ID = message.OpenWire, w.ID.Text
	m.Destination, m.ReplyTo, m.OriginalDestination = w.Destination, w.ReplyTo, w.OriginalDestination
	m.CorrelationID, m.Type, m.UserID = w.CorrelationID, w.JMSType, w.UserID
	m.GroupID, m.GroupSequence = w.GroupID, w.GroupSequence
	m.Priority, m.Persistent = message.ClampPriority(int64(int8(w.Priority))), w.Persistent
	m.Timestamp, m.Expiration = w.Timestamp, w.Expiration
	bodyFromWire(w, m)
	extras := w.harmless()
	if extras.OriginalTransaction.Kind == 0 {
		extras.OriginalTransaction = w.Transaction // which consumers read as JMSXProducerTXID
	}
	if !extras.isZero() || w.Kind == TypeBlobMessage {
		c.native, c.encoder.Format = native{w.Kind, extras}, nativeFormat
		if m.Native, err = c.encoder.Append(c.frame[:0], &c.native); cap(m.Native) <= maxKeptBuffer {
			c.frame = m.Native
		}
		c.native = native{}
	}
	return err
}

// ToWire replaces w with m, as a peer of that version should get it. The body must be neutral or
// OpenWire's own. An error means that OpenWire cannot carry the message.
func (c *Converter) ToWire(m *message.Message, version int, w *Message) error {
	id := WireID(m)
	*w = Message{
		Producer: id.Producer, ID: id,
		Destination: m.Destination, ReplyTo: m.ReplyTo, OriginalDestination: m.OriginalDestination,
		CorrelationID: m.CorrelationID, JMSType: m.Type, UserID: m.UserID,
		GroupID: m.GroupID, GroupSequence: m.GroupSequence,
		Priority: m.Priority, Persistent: m.Persistent, Timestamp: m.Timestamp, Expiration: m.Expiration,
	}
	for _, d := range [...]message.Destination{m.Destination, m.ReplyTo, m.OriginalDestination} {
		if err := CheckName(d); err != nil {
			return err
		}
	}
	if advisory.Is(m) {
		if err := advisoryToWire(m, version, w); err != nil {
			return err
		}
	} else if err := bodyToWire(m, version, w); err != nil {
		return err
	}
	if m.Origin == message.OpenWire && len(m.Native) > 0 {
		if err := c.native.decode(&c.reader, m.Native); err != nil {
			return err
		}
		w.Kind, w.Extras = c.native.kind, c.native.Extras
		c.native, c.reader = native{}, coder{}
	}
	return c.propertiesToWire(m, version, w)
}

func (c *Converter) propertiesToWire(m *message.Message, version int, w *Message) error {
	if len(m.Properties) == 0 && m.ContentType == "" {
		return nil
	}
	writer := valueWriter{data: c.buffer[:0]}
	writer.entries(m.Properties, outerEncoding(version))
	if m.ContentType != "" {
		writer.entry(message.Property{Name: contentTypeProperty, Value: message.String(m.ContentType)}, outerEncoding(version))
		binary.BigEndian.PutUint32(writer.data, uint32(len(m.Properties)+1))
	}
	c.keep(writer.data)
	w.Properties = writer.data
	return writer.err
}

// serialsPerProducer keeps the sequence numbers of broker-made ids close together. A Java failover
// client slides a window over each producer's numbers one word at a time, and hangs on a huge gap.
const serialsPerProducer = 1 << 20

// WireID returns m's id as OpenWire peers get it and as ActiveMQ's tables hold it.
func WireID(m *message.Message) MessageID {
	if m.Origin == message.OpenWire {
		if producer, ok := parseProducerID(m.Producer); ok {
			return MessageID{Text: m.ID, Producer: producer, Sequence: int64(m.Sequence)}
		}
	}
	id := MessageID{Sequence: int64(m.Serial % serialsPerProducer)}
	id.Producer, _ = parseProducerID(message.BrokerProducer)
	id.Producer.Value += int64(m.Serial / serialsPerProducer)
	if m.ID != "" || m.Producer != "" || m.Serial >= serialsPerProducer {
		id.Text = m.MessageID()
	}
	return id
}

// Alias returns an id that no client has seen, under which applications see the JMSMessageID of the one given.
// The number must be new to the client.
func Alias(id *MessageID, number int64) MessageID {
	return MessageID{
		Text: id.String(), Sequence: number % serialsPerProducer,
		Producer: ProducerID{Connection: "ID:ferry-repeat", Value: number / serialsPerProducer},
	}
}

// CheckName refuses the names that make a Java client drop its connection as it reads them.
// Clients of other protocols can make such names.
func CheckName(d message.Destination) error {
	if d.IsZero() {
		return nil
	}
	name, options, hasOptions := strings.Cut(d.Name, "?")
	if hasOptions {
		if _, err := url.QueryUnescape(options); err != nil {
			return fmt.Errorf("JMS clients cannot read what follows the ? in the name %.100q", d.Name)
		}
	}
	blank := isBlank(d.Name)
	if strings.IndexByte(name, ',') >= 0 {
		for part := range strings.SplitSeq(name, ",") {
			_, rest, prefixed := strings.Cut(part, "://")
			blank = blank || prefixed && isBlank(rest)
		}
	}
	if blank {
		return fmt.Errorf("JMS clients cannot read the blank name in %.100q", d.Name)
	}
	return nil
}

func isBlank(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r > ' ' })
}
