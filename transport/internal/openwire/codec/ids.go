package codec

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/fsm/message"
)

// Ids and destinations are plain values, and their zero value travels as null.

// ConnectionID names a client's connection. It stays the same when the client reconnects.
type ConnectionID struct{ Value string }

func (id *ConnectionID) layout(c *coder) { c.string(&id.Value) }

func (c *coder) connectionID(id *ConnectionID) {
	if c.nested(TypeConnectionID, id.Value != "") {
		id.layout(c)
	}
}

// BrokerID names a broker.
type BrokerID struct{ Value string }

func (id *BrokerID) layout(c *coder) { c.string(&id.Value) }

// SessionID names a JMS session.
type SessionID struct {
	Connection string
	Value      int64
}

func (id *SessionID) layout(c *coder) {
	c.string(&id.Connection)
	c.long(&id.Value)
}

// ConsumerID names a consumer.
type ConsumerID struct {
	Connection     string
	Session, Value int64
}

func (id *ConsumerID) layout(c *coder) {
	c.string(&id.Connection)
	c.long(&id.Session)
	c.long(&id.Value)
}

func (c *coder) consumerID(id *ConsumerID) {
	if c.nested(TypeConsumerID, *id != ConsumerID{}) {
		id.layout(c)
	}
}

// ProducerID names a producer.
type ProducerID struct {
	Connection     string
	Session, Value int64
}

func (id *ProducerID) layout(c *coder) {
	c.string(&id.Connection)
	c.long(&id.Value)
	c.long(&id.Session)
}

func (c *coder) producerID(id *ProducerID) {
	if c.nested(TypeProducerID, *id != ProducerID{}) {
		id.layout(c)
	}
}

func (id ProducerID) appendTo(dst []byte) []byte {
	dst = strconv.AppendInt(append(append(dst, id.Connection...), ':'), id.Session, 10)
	return strconv.AppendInt(append(dst, ':'), id.Value, 10)
}

// String returns the id as ActiveMQ prints and stores it.
func (id ProducerID) String() string { return string(id.appendTo(nil)) }

func parseProducerID(text string) (id ProducerID, ok bool) {
	if text, id.Value, ok = cutNumber(text); ok {
		id.Connection, id.Session, ok = cutNumber(text)
	}
	return id, ok
}

// cutNumber splits off the number after the last colon, if printing it would give the same text.
func cutNumber(text string) (rest string, number int64, ok bool) {
	colon := strings.LastIndexByte(text, ':')
	if colon < 0 {
		return "", 0, false
	}
	var printed [20]byte
	number, err := strconv.ParseInt(text[colon+1:], 10, 64)
	return text[:colon], number, err == nil && string(strconv.AppendInt(printed[:0], number, 10)) == text[colon+1:]
}

// MessageID names a message. Only Producer and Sequence count when clients compare two.
type MessageID struct {
	// Text, if set, is what applications see in place of the producer and sequence.
	Text           string
	Producer       ProducerID
	Sequence       int64
	BrokerSequence int64
}

func (id *MessageID) layout(c *coder) {
	if c.Version >= 10 {
		c.string(&id.Text)
	}
	c.producerID(&id.Producer)
	c.long(&id.Sequence)
	c.long(&id.BrokerSequence)
}

func (c *coder) messageID(id *MessageID) {
	if c.nested(TypeMessageID, !id.IsZero()) {
		id.layout(c)
	}
}

// IsZero reports whether id is null.
func (id *MessageID) IsZero() bool { return *id == MessageID{} }

// String returns the JMSMessageID.
func (id *MessageID) String() string {
	switch {
	case id.Text == "":
		return id.Producer.String() + ":" + strconv.FormatInt(id.Sequence, 10)
	case strings.HasPrefix(id.Text, "ID:"):
		return id.Text
	default:
		return "ID:" + id.Text
	}
}

// TransactionID names a local transaction or an XA branch.
type TransactionID struct {
	Kind Type // TypeLocalTransactionID, TypeXATransactionID, or zero for none

	Value      int64
	Connection ConnectionID

	FormatID  int32
	Global    []byte
	Qualifier []byte
}

// Type implements Object.
func (id *TransactionID) Type() Type { return id.Kind }

func (id *TransactionID) layout(c *coder) {
	if id.Kind == TypeLocalTransactionID {
		c.long(&id.Value)
		c.connectionID(&id.Connection)
		return
	}
	c.int(&id.FormatID)
	c.bytes(&id.Global)
	c.bytes(&id.Qualifier)
}

func (c *coder) transactionID(id *TransactionID) {
	switch t := c.tag(id.Kind); t {
	case 0:
	case TypeLocalTransactionID, TypeXATransactionID:
		store(c, &id.Kind, t)
		id.layout(c)
	default:
		c.fail("an object of type %d stands where a transaction id belongs", t)
	}
}

// Branch returns an XA id as the broker names it: formatID:hex(global):hex(qualifier).
func (id *TransactionID) Branch() string {
	return fmt.Sprintf("%d:%x:%x", id.FormatID, id.Global, id.Qualifier)
}

// ParseBranch is the reverse of Branch.
func ParseBranch(text string) (TransactionID, error) {
	if parts := strings.Split(text, ":"); len(parts) == 3 {
		format, formatErr := strconv.ParseInt(parts[0], 10, 32)
		global, globalErr := hex.AppendDecode([]byte{}, []byte(parts[1]))
		qualifier, qualifierErr := hex.AppendDecode([]byte{}, []byte(parts[2]))
		if formatErr == nil && globalErr == nil && qualifierErr == nil {
			return TransactionID{Kind: TypeXATransactionID, FormatID: int32(format), Global: global, Qualifier: qualifier}, nil
		}
	}
	return TransactionID{}, fmt.Errorf("%.300q is not the id of an XA branch", text)
}

// Destination is a destination where any object may stand.
type Destination message.Destination

// Both sides list the four kinds in the same order.
func destinationKind(t Type) message.DestinationKind {
	return message.Queue + message.DestinationKind(t-TypeQueue)
}

// Type implements Object.
func (d *Destination) Type() Type {
	if d.Kind == message.NoDestination {
		return 0
	}
	return TypeQueue + Type(d.Kind-message.Queue)
}

func (d *Destination) layout(c *coder) { c.string(&d.Name) }

func (c *coder) destination(v *message.Destination) {
	d := (*Destination)(v)
	switch t := c.tag(d.Type()); {
	case t.isDestination():
		store(c, &d.Kind, destinationKind(t))
		d.layout(c)
	case t != 0:
		c.fail("an object of type %d stands where a destination belongs", t)
	}
}
