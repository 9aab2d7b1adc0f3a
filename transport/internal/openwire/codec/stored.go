package codec

import (
	"fmt"

	"github.com/ferrymq/ferry/fsm/message"
)

// StoreFormat is how ActiveMQ's JDBC adapter marshals the MSG column, unless storeOpenWireVersion is set.
var StoreFormat = Format{Version: 11}

// AppendStored appends m as ActiveMQ's JDBC adapter stores it, after that many deliveries. The body must be
// neutral or OpenWire's own. WireID gives the row's MSGID_PROD and MSGID_SEQ.
func AppendStored(dst []byte, m *message.Message, brokerSequence int64, deliveries int) ([]byte, error) {
	var w Message
	if err := new(Converter).ToWire(m, StoreFormat.Version, &w); err != nil {
		return dst, err
	}
	w.ID.BrokerSequence = brokerSequence
	w.Redeliveries += int32(deliveries)
	return StoreFormat.Append(dst, &w)
}

// DecodeStored replaces m with the message in an MSG column, and returns how often it has been delivered.
// m points into data.
func DecodeStored(data []byte, m *message.Message) (deliveries int, err error) {
	o, err := StoreFormat.Decode(data)
	if err != nil {
		// Before 5.12 the store had version 6.
		var oldErr error
		if o, oldErr = (Format{Version: MinVersion}).Decode(data); oldErr != nil {
			return 0, err
		}
	}
	w, ok := o.(*Message)
	if !ok {
		return 0, fmt.Errorf("%w: type %d is not a message", errMalformed, o.Type())
	}
	deliveries, w.Redeliveries = int(max(w.Redeliveries, 0)), 0
	return deliveries, new(Converter).FromWire(w, m)
}
