package advisory

import (
	"encoding/json"

	"github.com/ferrymq/ferry/fsm/message"
)

// Payload is what an advisory is about. At most one of its fields is set.
// The names in JSON are those of ActiveMQ's classes and fields.
type Payload struct {
	Connection   *Connection   `json:"ConnectionInfo,omitempty"`
	Consumer     *Consumer     `json:"ConsumerInfo,omitempty"`
	Producer     *Producer     `json:"ProducerInfo,omitempty"`
	Destination  *Destination  `json:"DestinationInfo,omitempty"`
	Removed      *Removed      `json:"RemoveInfo,omitempty"`
	Unsubscribed *Unsubscribed `json:"RemoveSubscriptionInfo,omitempty"`
	Bridge       *Bridge       `json:"BrokerInfo,omitempty"`
	// Message is the one that something happened to.
	Message *message.Message `json:"-"`
}

// Name is a destination that JSON spells as queue://name.
type Name message.Destination

// MarshalText implements encoding.TextMarshaler.
func (n Name) MarshalText() ([]byte, error) { return []byte(message.Destination(n).String()), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (n *Name) UnmarshalText(text []byte) error {
	if *n = (Name{}); len(text) > 0 {
		*n = Name(message.ParseDestination(string(text)))
	}
	return nil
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
	ID           string `json:"consumerId"`
	Destination  Name   `json:"destination"`
	Selector     string `json:"selector,omitempty"`
	ClientID     string `json:"clientId,omitempty"`
	Durable      string `json:"subscriptionName,omitempty"`
	Prefetch     int    `json:"prefetchSize"`
	PendingLimit int    `json:"maximumPendingMessageLimit,omitempty"`
	Priority     int    `json:"priority"`
	NoLocal      bool   `json:"noLocal"`
	Exclusive    bool   `json:"exclusive"`
	Retroactive  bool   `json:"retroactive"`
	Browser      bool   `json:"browser"`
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
	ID          string `json:"producerId"`
	Destination Name   `json:"destination"`
}

// Destination is a destination that was made or removed.
type Destination struct {
	Destination Name `json:"destination"`
	Removed     bool `json:"removed"`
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

// mark starts the native part of an advisory. The stored form of Payload.Message may follow it.
const mark = 'A'

// Attach makes m an advisory about p, with a JSON body.
func (p *Payload) Attach(m *message.Message) {
	m.Type, m.Origin, m.Kind, m.Native = MessageType, message.Neutral, message.TextBody, []byte{mark}
	var shown any = p
	if about := p.Message; about != nil {
		m.Native = append(about.AppendHeader(m.Native), about.Body...)
		shown = summaryOf(about)
	}
	m.Body, _ = json.Marshal(shown) // It holds nothing that JSON cannot.
}

func summaryOf(m *message.Message) any {
	properties := map[string]string{}
	for _, p := range m.Properties {
		properties[p.Name] = p.Value.String()
	}
	summary := map[string]any{
		"messageId": m.MessageID(), "destination": m.Destination.String(), "correlationId": m.CorrelationID,
		"timestamp": m.Timestamp, "expiration": m.Expiration, "properties": properties,
	}
	if m.Kind == message.TextBody && !m.NativeBody && len(m.Body) > 0 {
		summary["text"] = string(m.Body)
	}
	return map[string]any{"Message": summary}
}

// Is reports whether m is an advisory that this broker made. No client can send one like it.
func Is(m *message.Message) bool {
	return m.Origin == message.Neutral && len(m.Native) > 0 && m.Native[0] == mark
}

// Of returns what an advisory is about, or nil for any other message.
func Of(m *message.Message) *Payload {
	if !Is(m) {
		return nil
	}
	var err error
	p := new(Payload)
	if stored := m.Native[1:]; len(stored) > 0 {
		p.Message = new(message.Message)
		err = p.Message.Decode(stored)
	} else {
		err = json.Unmarshal(m.Body, p)
	}
	if err != nil {
		return nil
	}
	return p
}
