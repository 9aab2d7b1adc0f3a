package peer

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

// ownConnection is the connection in the wire id of a message that came to ferry without a producer of OpenWire's.
var ownConnection = codec.WireID(new(message.Message)).Producer.Connection

// Qualify makes the wire id of m unique beyond the cluster with that broker id. Applications see the same id as before.
func Qualify(id *codec.MessageID, m *message.Message, brokerID string) {
	if id.Producer.Connection == ownConnection {
		if id.Producer.Connection = brokerID; id.Text == "" {
			id.Text = m.MessageID()
		}
	}
}

// sequencesPerProducer keeps sequences close together, as Java's detection of duplicates needs them.
const sequencesPerProducer = 1 << 20

// Renumbered returns an id that applications see as m's, and that a broker has not met unless with that connection and number.
func Renumbered(m *message.Message, connection string, number uint64) codec.MessageID {
	return codec.MessageID{
		Text: m.MessageID(), Sequence: int64(number % sequencesPerProducer),
		Producer: codec.ProducerID{Connection: connection, Session: 2, Value: int64(number / sequencesPerProducer)},
	}
}

// Fingerprint is a hash of what identifies a message, and of a number that tells its journeys apart.
func Fingerprint(id *codec.MessageID, journey int64) fsm.DuplicateID {
	data := append(make([]byte, 0, 160), id.Producer.Connection...)
	for _, n := range [...]int64{id.Producer.Session, id.Producer.Value, id.Sequence, journey} {
		data = binary.LittleEndian.AppendUint64(data, uint64(n))
	}
	sum := sha256.Sum256(data)
	return fsm.DuplicateID(sum[:])
}

// Identifier returns a function that gives a message the same number in the cluster with that broker id,
// however it came there, and when it comes back from a broker that it was sent on to.
func Identifier(brokerID string) func(*message.Message) uint64 {
	return func(m *message.Message) uint64 {
		id := codec.WireID(m)
		Qualify(&id, m, brokerID)
		fingerprint := Fingerprint(&id, 0)
		return binary.LittleEndian.Uint64(fingerprint[:])
	}
}

// Unacceptable is the class of a refusal that the same message would always get.
const Unacceptable = "javax.jms.MessageFormatException"

// ExceptionFor words a refusal for another broker.
func ExceptionFor(err error) codec.Exception {
	exception := codec.Exception{Class: "javax.jms.JMSException", Message: fmt.Sprintf("%.2000s", err)}
	switch broker.CodeOf(err) {
	case broker.Invalid, broker.TooLarge, broker.BadDestination:
		exception.Class = Unacceptable
	case broker.Unauthenticated, broker.Forbidden:
		exception.Class = "java.lang.SecurityException"
	case broker.LimitReached:
		exception.Class = "javax.jms.ResourceAllocationException"
	default:
	}
	return exception
}
