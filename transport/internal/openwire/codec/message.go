package codec

import (
	"slices"

	"github.com/ferrymq/ferry/fsm/message"
)

// Message is a message of any of the seven types. Sent by a client, it is the command to store it.
type Message struct {
	Header
	Kind                Type
	Producer            ProducerID
	Destination         message.Destination
	Transaction         TransactionID
	OriginalDestination message.Destination
	ID                  MessageID
	GroupID             string
	GroupSequence       int32
	CorrelationID       string
	Persistent          bool
	Expiration          int64
	Priority            uint8 // signed
	ReplyTo             message.Destination
	Timestamp           int64
	JMSType             string
	Content             []byte
	Properties          []byte
	TargetConsumer      ConsumerID
	Arrival             int64
	UserID              string
	FromBridge          bool
	BrokerInTime        int64
	BrokerOutTime       int64
	FirstOfGroup        bool
	Extras

	// bareText says that Content is text which still lacks its length, to spare it a copy.
	bareText bool
}

// Extras are the fields that belong to a message for life and have no place in message.Message.
type Extras struct {
	Compressed          bool
	Droppable           bool
	Redeliveries        int32 // before it came to this broker
	OriginalTransaction TransactionID
	Data                Object // what an advisory is about
	BrokerPath, Cluster []Object

	BlobURL, BlobType   string
	BlobDeletedByBroker bool

	emptyGroupID, emptyCorrelationID, emptyType bool
}

// Type implements Object.
func (v *Message) Type() Type { return v.Kind }

// WindowSize returns how much of its producer's window the message takes, as clients reckon it.
func (v *Message) WindowSize() int32 { return int32(1024 + len(v.Properties) + len(v.Content)) }

func (v *Message) layout(c *coder) {
	v.Header.layout(c)
	c.producerID(&v.Producer)
	c.destination(&v.Destination)
	c.transactionID(&v.Transaction)
	c.destination(&v.OriginalDestination)
	c.messageID(&v.ID)
	c.transactionID(&v.OriginalTransaction)
	c.exactString(&v.GroupID, &v.emptyGroupID)
	c.int(&v.GroupSequence)
	c.exactString(&v.CorrelationID, &v.emptyCorrelationID)
	c.bool(&v.Persistent)
	c.long(&v.Expiration)
	c.byte(&v.Priority)
	c.destination(&v.ReplyTo)
	c.long(&v.Timestamp)
	c.exactString(&v.JMSType, &v.emptyType)
	v.layoutContent(c)
	c.bytes(&v.Properties)
	c.object(&v.Data)
	c.consumerID(&v.TargetConsumer)
	c.bool(&v.Compressed)
	c.int(&v.Redeliveries)
	c.array(&v.BrokerPath)
	c.long(&v.Arrival)
	c.string(&v.UserID)
	c.bool(&v.FromBridge)
	c.bool(&v.Droppable)
	c.array(&v.Cluster)
	c.long(&v.BrokerInTime)
	c.long(&v.BrokerOutTime)
	if c.Version >= 10 {
		c.bool(&v.FirstOfGroup)
	}
	if v.Kind == TypeBlobMessage {
		v.layoutBlob(c)
	}
}

func (v *Message) layoutContent(c *coder) {
	if !c.flag(v.Content != nil || v.bareText) {
		return
	}
	c.contentAt = len(c.data)
	size := uint64(len(v.Content))
	if v.bareText {
		c.number(4+size, 4)
	}
	c.raw(&v.Content, c.number(size, 4))
}

func (e *Extras) layoutBlob(c *coder) {
	c.string(&e.BlobURL)
	c.string(&e.BlobType)
	c.bool(&e.BlobDeletedByBroker)
}

// harmless leaves out the objects of a sender's choosing, which no application can set. A Java consumer
// unmarshals them unasked: one of the wrong type ends its connection, and before 5.18.3 an exception
// makes it instantiate any class that is named.
func (e *Extras) harmless() Extras {
	kept := *e
	kept.Data = nil
	for _, ids := range [...]*[]Object{&kept.BrokerPath, &kept.Cluster} {
		if slices.ContainsFunc(*ids, func(o Object) bool { return o == nil || o.Type() != TypeBrokerID }) {
			*ids = nil
		}
	}
	return kept
}

func (e *Extras) isZero() bool {
	return !e.Compressed && !e.Droppable && e.Redeliveries == 0 && e.OriginalTransaction.Kind == 0 &&
		e.Data == nil && e.BrokerPath == nil && e.Cluster == nil &&
		!e.emptyGroupID && !e.emptyCorrelationID && !e.emptyType
}

// native is what message.Message.Native holds: a frame of the message's own type with only its Extras.
// It is on disk, so its layout may only grow at the end.
type native struct {
	kind Type
	Extras
}

var nativeFormat = Format{Version: 12, Tight: true}

func (n *native) Type() Type { return n.kind }

func (n *native) layout(c *coder) {
	c.bool(&n.Compressed)
	c.bool(&n.Droppable)
	c.bool(&n.emptyGroupID)
	c.bool(&n.emptyCorrelationID)
	c.bool(&n.emptyType)
	c.int(&n.Redeliveries)
	c.transactionID(&n.OriginalTransaction)
	c.object(&n.Data)
	c.array(&n.BrokerPath)
	c.array(&n.Cluster)
	n.layoutBlob(c)
}

func decodeNative(data []byte) (*native, error) {
	n := new(native)
	return n, n.decode(new(coder), data)
}

func (n *native) decode(c *coder, data []byte) error {
	*n = native{kind: c.startReading(nativeFormat, data)}
	if !n.kind.isMessage() {
		c.fail("a stored message has type %d", n.kind)
	}
	n.layout(c)
	return c.err
}
