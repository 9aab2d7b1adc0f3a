package codec

// Type is the number that names an object's layout on the wire.
type Type uint8

// The types. Those that only pass between the brokers of a network are in network.go.
const (
	TypeWireFormatInfo         Type = 1
	TypeBrokerInfo             Type = 2
	TypeConnectionInfo         Type = 3
	TypeSessionInfo            Type = 4
	TypeConsumerInfo           Type = 5
	TypeProducerInfo           Type = 6
	TypeTransactionInfo        Type = 7
	TypeDestinationInfo        Type = 8
	TypeRemoveSubscriptionInfo Type = 9
	TypeKeepAliveInfo          Type = 10
	TypeShutdownInfo           Type = 11
	TypeRemoveInfo             Type = 12
	TypeControlCommand         Type = 14
	TypeFlushCommand           Type = 15
	TypeConnectionError        Type = 16
	TypeConsumerControl        Type = 17
	TypeConnectionControl      Type = 18
	TypeProducerAck            Type = 19
	TypeMessagePull            Type = 20
	TypeMessageDispatch        Type = 21
	TypeMessageAck             Type = 22
	TypeMessage                Type = 23
	TypeBytesMessage           Type = 24
	TypeMapMessage             Type = 25
	TypeObjectMessage          Type = 26
	TypeStreamMessage          Type = 27
	TypeTextMessage            Type = 28
	TypeBlobMessage            Type = 29
	TypeResponse               Type = 30
	TypeExceptionResponse      Type = 31
	TypeDataResponse           Type = 32
	TypeDataArrayResponse      Type = 33
	TypeIntegerResponse        Type = 34
	TypeQueue                  Type = 100
	TypeTopic                  Type = 101
	TypeTempQueue              Type = 102
	TypeTempTopic              Type = 103
	TypeMessageID              Type = 110
	TypeLocalTransactionID     Type = 111
	TypeXATransactionID        Type = 112
	TypeConnectionID           Type = 120
	TypeSessionID              Type = 121
	TypeConsumerID             Type = 122
	TypeProducerID             Type = 123
	TypeBrokerID               Type = 124
)

func (t Type) isMessage() bool { return t >= TypeMessage && t <= TypeBlobMessage }

func (t Type) isDestination() bool { return t >= TypeQueue && t <= TypeTempTopic }

// Object is anything that has a layout on the wire.
type Object interface {
	Type() Type
	layout(c *coder)
}

// newObject returns an empty object to read into, or nil.
func newObject(t Type) Object {
	switch {
	case t.isMessage():
		return &Message{Kind: t}
	case t.isDestination():
		return &Destination{Kind: destinationKind(t)}
	case t == TypeLocalTransactionID || t == TypeXATransactionID:
		return &TransactionID{Kind: t}
	case constructors[t] != nil:
		return constructors[t]()
	}
	return nil
}

func construct[T any, P interface {
	*T
	Object
}]() Object {
	return P(new(T))
}

var constructors = [256]func() Object{
	TypeWireFormatInfo:         construct[WireFormatInfo],
	TypeBrokerInfo:             construct[BrokerInfo],
	TypeConnectionInfo:         construct[ConnectionInfo],
	TypeSessionInfo:            construct[SessionInfo],
	TypeConsumerInfo:           construct[ConsumerInfo],
	TypeProducerInfo:           construct[ProducerInfo],
	TypeTransactionInfo:        construct[TransactionInfo],
	TypeDestinationInfo:        construct[DestinationInfo],
	TypeRemoveSubscriptionInfo: construct[RemoveSubscriptionInfo],
	TypeKeepAliveInfo:          construct[KeepAliveInfo],
	TypeShutdownInfo:           construct[ShutdownInfo],
	TypeRemoveInfo:             construct[RemoveInfo],
	TypeControlCommand:         construct[ControlCommand],
	TypeFlushCommand:           construct[FlushCommand],
	TypeConnectionError:        construct[ConnectionError],
	TypeConsumerControl:        construct[ConsumerControl],
	TypeConnectionControl:      construct[ConnectionControl],
	TypeProducerAck:            construct[ProducerAck],
	TypeMessagePull:            construct[MessagePull],
	TypeMessageDispatch:        construct[MessageDispatch],
	TypeMessageAck:             construct[MessageAck],
	TypeResponse:               construct[Response],
	TypeExceptionResponse:      construct[ExceptionResponse],
	TypeDataResponse:           construct[DataResponse],
	TypeDataArrayResponse:      construct[DataArrayResponse],
	TypeIntegerResponse:        construct[IntegerResponse],
	TypeMessageID:              construct[MessageID],
	TypeConnectionID:           construct[ConnectionID],
	TypeSessionID:              construct[SessionID],
	TypeConsumerID:             construct[ConsumerID],
	TypeProducerID:             construct[ProducerID],
	TypeBrokerID:               construct[BrokerID],
	TypeNetworkBridgeFilter:    construct[NetworkBridgeFilter],
	TypeBrokerSubscriptionInfo: construct[BrokerSubscriptionInfo],
}

// Type implements Object.
func (*WireFormatInfo) Type() Type { return TypeWireFormatInfo }

// Type implements Object.
func (*BrokerInfo) Type() Type { return TypeBrokerInfo }

// Type implements Object.
func (*ConnectionInfo) Type() Type { return TypeConnectionInfo }

// Type implements Object.
func (*SessionInfo) Type() Type { return TypeSessionInfo }

// Type implements Object.
func (*ConsumerInfo) Type() Type { return TypeConsumerInfo }

// Type implements Object.
func (*ProducerInfo) Type() Type { return TypeProducerInfo }

// Type implements Object.
func (*TransactionInfo) Type() Type { return TypeTransactionInfo }

// Type implements Object.
func (*DestinationInfo) Type() Type { return TypeDestinationInfo }

// Type implements Object.
func (*RemoveSubscriptionInfo) Type() Type { return TypeRemoveSubscriptionInfo }

// Type implements Object.
func (*KeepAliveInfo) Type() Type { return TypeKeepAliveInfo }

// Type implements Object.
func (*ShutdownInfo) Type() Type { return TypeShutdownInfo }

// Type implements Object.
func (*RemoveInfo) Type() Type { return TypeRemoveInfo }

// Type implements Object.
func (*ControlCommand) Type() Type { return TypeControlCommand }

// Type implements Object.
func (*FlushCommand) Type() Type { return TypeFlushCommand }

// Type implements Object.
func (*ConnectionError) Type() Type { return TypeConnectionError }

// Type implements Object.
func (*ConsumerControl) Type() Type { return TypeConsumerControl }

// Type implements Object.
func (*ConnectionControl) Type() Type { return TypeConnectionControl }

// Type implements Object.
func (*ProducerAck) Type() Type { return TypeProducerAck }

// Type implements Object.
func (*MessagePull) Type() Type { return TypeMessagePull }

// Type implements Object.
func (*MessageDispatch) Type() Type { return TypeMessageDispatch }

// Type implements Object.
func (*MessageAck) Type() Type { return TypeMessageAck }

// Type implements Object.
func (*Response) Type() Type { return TypeResponse }

// Type implements Object.
func (*ExceptionResponse) Type() Type { return TypeExceptionResponse }

// Type implements Object.
func (*DataResponse) Type() Type { return TypeDataResponse }

// Type implements Object.
func (*DataArrayResponse) Type() Type { return TypeDataArrayResponse }

// Type implements Object.
func (*IntegerResponse) Type() Type { return TypeIntegerResponse }

// Type implements Object.
func (*MessageID) Type() Type { return TypeMessageID }

// Type implements Object.
func (*ConnectionID) Type() Type { return TypeConnectionID }

// Type implements Object.
func (*SessionID) Type() Type { return TypeSessionID }

// Type implements Object.
func (*ConsumerID) Type() Type { return TypeConsumerID }

// Type implements Object.
func (*ProducerID) Type() Type { return TypeProducerID }

// Type implements Object.
func (*BrokerID) Type() Type { return TypeBrokerID }
