package advisory

import (
	"encoding/json"

	"github.com/ferrymq/ferry/fsm/message"
)

// Payload is what an advisory is about. At most one of its fields is set.
// The names in JSON are those that ActiveMQ's STOMP clients get.
type Payload struct {
	Connection   *Connection   `json:"ConnectionInfo,omitempty"`
	Consumer     *Consumer     `json:"ConsumerInfo,omitempty"`
	Producer     *Producer     `json:"ProducerInfo,omitempty"`
	Destination  *Destination  `json:"DestinationInfo,omitempty"`
	Removed      *Removed      `json:"RemoveInfo,omitempty"`
	Unsubscribed *Unsubscribed `json:"RemoveSubscriptionInfo,omitempty"`
	Bridge       *Bridge       `json:"BrokerInfo,omitempty"`
	// Message is the stored form of the message that something happened to.
	Message []byte `json:"message,omitempty"`
}

// Connection is a client that has logged in.
type Connection struct {
	ID       string `json:"connectionId"`
	ClientID string `json:"clientId,omitempty"`
	User     string `json:"userName,omitempty"`
	Address  string `json:"clientIp,omitempty"`
}

// Consumer is a consumer that has opened.
type Consumer struct {
	// ID has ActiveMQ's form, CONNECTION:SESSION:NUMBER.
	ID          string              `json:"consumerId"`
	Destination message.Destination `json:"destination"`
	Selector    string              `json:"selector,omitempty"`
	ClientID    string              `json:"clientId,omitempty"`
	Durable     string              `json:"subscriptionName,omitempty"`
	Prefetch    int                 `json:"prefetchSize"`
	Priority    int                 `json:"priority"`
	NoLocal     bool                `json:"noLocal"`
	Exclusive   bool                `json:"exclusive"`
	Retroactive bool                `json:"retroactive"`
	Browser     bool                `json:"browser"`
	Network
}

// Network is what a consumer has that stands for a consumer at another broker.
type Network struct {
	Subscription bool `json:"networkSubscription"`
	// BrokerPath has the ids of the brokers that the demand came through, and ConsumerPath those of its consumers there.
	BrokerPath   []string `json:"brokerPath,omitempty"`
	ConsumerPath []string `json:"networkConsumerPath,omitempty"`
}

// Producer is a producer that has opened. An anonymous one has no destination.
type Producer struct {
	// ID has ActiveMQ's form, CONNECTION:SESSION:NUMBER.
	ID          string              `json:"producerId"`
	Destination message.Destination `json:"destination"`
}

// Destination is a destination that was made or removed.
type Destination struct {
	Destination message.Destination `json:"destination"`
	Removed     bool                `json:"removed"`
}

// Removed holds the id of the one connection, consumer or producer that has closed.
type Removed struct {
	Connection string `json:"connectionId,omitempty"`
	Consumer   string `json:"consumerId,omitempty"`
	Producer   string `json:"producerId,omitempty"`
}

// Unsubscribed is a durable subscription that was removed.
type Unsubscribed struct {
	ClientID string `json:"clientId"`
	Name     string `json:"subscriptionName"`
}

// Bridge is the broker at the far end of a bridge that has started or stopped.
type Bridge struct {
	ID      string `json:"brokerId"`
	Name    string `json:"brokerName"`
	URL     string `json:"brokerURL,omitempty"`
	Address string `json:"-"` // of the connection
	Started bool   `json:"-"`
	// Duplex is set if the far end opened the connection.
	Duplex bool `json:"-"`
}

// Attach makes m an advisory about p.
func (p *Payload) Attach(m *message.Message) {
	m.Type, m.Origin, m.Kind = MessageType, message.Neutral, message.NoBody
	m.Native, _ = json.Marshal(p) // it holds nothing that JSON cannot
}

// Is reports whether m is an advisory that this broker made. No client can send one like it.
func Is(m *message.Message) bool {
	return m.Origin == message.Neutral && len(m.Native) > 0 && m.Type == MessageType
}

// Of returns what an advisory is about, or nil for any other message.
func Of(m *message.Message) *Payload {
	if !Is(m) {
		return nil
	}
	p := new(Payload)
	if json.Unmarshal(m.Native, p) != nil {
		return nil
	}
	return p
}
