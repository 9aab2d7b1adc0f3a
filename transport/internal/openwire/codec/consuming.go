package codec

import "github.com/ferrymq/ferry/fsm/message"

// ConsumerInfo opens a consumer.
type ConsumerInfo struct {
	Header
	ID                                   ConsumerID
	Browser                              bool
	Destination                          message.Destination
	Prefetch, MaxPending                 int32
	DispatchAsync                        bool
	Selector, ClientID, SubscriptionName string
	NoLocal, Exclusive, Retroactive      bool
	Priority                             uint8 // signed
	BrokerPath                           []Object
	AdditionalPredicate                  Object
	NetworkSubscription                  bool
	OptimizedAcknowledge, NoRangeAcks    bool
	NetworkConsumerPath                  []Object
}

func (v *ConsumerInfo) layout(c *coder) {
	v.Header.layout(c)
	c.consumerID(&v.ID)
	c.bool(&v.Browser)
	c.destination(&v.Destination)
	c.int(&v.Prefetch)
	c.int(&v.MaxPending)
	c.bool(&v.DispatchAsync)
	c.string(&v.Selector)
	if c.Version >= 10 {
		c.string(&v.ClientID)
	}
	c.string(&v.SubscriptionName)
	c.bool(&v.NoLocal)
	c.bool(&v.Exclusive)
	c.bool(&v.Retroactive)
	c.byte(&v.Priority)
	c.array(&v.BrokerPath)
	c.object(&v.AdditionalPredicate)
	c.bool(&v.NetworkSubscription)
	c.bool(&v.OptimizedAcknowledge)
	c.bool(&v.NoRangeAcks)
	c.array(&v.NetworkConsumerPath)
}

// ConsumerControl changes a consumer's prefetch. From a broker it may also close the consumer.
type ConsumerControl struct {
	Header
	Destination        message.Destination
	Close              bool
	Consumer           ConsumerID
	Prefetch           int32
	Flush, Start, Stop bool
}

func (v *ConsumerControl) layout(c *coder) {
	v.Header.layout(c)
	c.destination(&v.Destination)
	c.bool(&v.Close)
	c.consumerID(&v.Consumer)
	c.int(&v.Prefetch)
	c.bool(&v.Flush)
	c.bool(&v.Start)
	c.bool(&v.Stop)
}

// RemoveSubscriptionInfo ends a durable subscription.
type RemoveSubscriptionInfo struct {
	Header
	Connection     ConnectionID
	Name, ClientID string
}

func (v *RemoveSubscriptionInfo) layout(c *coder) {
	v.Header.layout(c)
	c.connectionID(&v.Connection)
	c.string(&v.Name)
	c.string(&v.ClientID)
}

// MessagePull asks for one message, for a consumer with no prefetch.
type MessagePull struct {
	Header
	Consumer    ConsumerID
	Destination message.Destination
	// Timeout is in milliseconds. Zero waits for ever, and less than that not at all.
	Timeout       int64
	CorrelationID string
	MessageID     MessageID
}

func (v *MessagePull) layout(c *coder) {
	v.Header.layout(c)
	c.consumerID(&v.Consumer)
	c.destination(&v.Destination)
	c.long(&v.Timeout)
	c.string(&v.CorrelationID)
	c.messageID(&v.MessageID)
}

// MessageDispatch delivers a message. Without one it ends a browse or a pull.
type MessageDispatch struct {
	Header
	Consumer     ConsumerID
	Destination  message.Destination
	Message      Object // a *Message
	Redeliveries int32
}

func (v *MessageDispatch) layout(c *coder) {
	v.Header.layout(c)
	c.consumerID(&v.Consumer)
	c.destination(&v.Destination)
	c.object(&v.Message)
	c.int(&v.Redeliveries)
}

// The kinds of MessageAck.
const (
	DeliveredAck   = iota // the application has them: widen the prefetch window
	PoisonAck             // the client gives up on them
	StandardAck           // settles a range, in the order dispatched
	RedeliveredAck        // the client is retrying them by itself
	IndividualAck         // settles Last alone
	UnmatchedAck          // the client's own filter passed Last over
	ExpiredAck            // they expired in the client's buffer
)

// MessageAck tells the broker what became of dispatched messages.
type MessageAck struct {
	Header
	Destination message.Destination
	Transaction TransactionID
	Consumer    ConsumerID
	Kind        uint8
	First, Last MessageID
	Count       int32
	PoisonCause Exception
}

func (v *MessageAck) layout(c *coder) {
	v.Header.layout(c)
	c.destination(&v.Destination)
	c.transactionID(&v.Transaction)
	c.consumerID(&v.Consumer)
	c.byte(&v.Kind)
	c.messageID(&v.First)
	c.messageID(&v.Last)
	c.int(&v.Count)
	if c.Version >= 7 {
		c.exception(&v.PoisonCause)
	}
}
