package codec

import (
	"errors"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/fsm/message"
)

// advisoryToWire gives w ActiveMQ's data structure in place of the advisory's JSON body.
func advisoryToWire(m *message.Message, version int, w *Message) (err error) {
	p := advisory.Of(m)
	var about advisory.Name
	switch w.Kind = TypeMessage; {
	case p == nil:
		return errors.New("the advisory cannot be read")
	case p.Message != nil:
		w.Data, err = messageInside(p.Message, version)
	case p.Connection != nil:
		c := p.Connection
		w.Data = &ConnectionInfo{ID: ConnectionID{c.ID}, ClientID: c.ClientID, User: c.User, ClientIP: c.Address}
	case p.Consumer != nil:
		w.Data, about = consumerInfo(p.Consumer), p.Consumer.Destination
	case p.Producer != nil:
		w.Data, about = &ProducerInfo{ID: ParseID(p.Producer.ID), Destination: message.Destination(p.Producer.Destination)}, p.Producer.Destination
	case p.Destination != nil:
		info := &DestinationInfo{Destination: message.Destination(p.Destination.Destination), Operation: AddDestination}
		if p.Destination.Removed {
			info.Operation = RemoveDestination
		}
		w.Data, about = info, p.Destination.Destination
	case p.Removed != nil:
		w.Data = &RemoveInfo{ID: removedID(p.Removed), LastDelivered: UnknownDelivered}
	case p.Unsubscribed != nil:
		w.Data = &RemoveSubscriptionInfo{Name: p.Unsubscribed.Name, ClientID: p.Unsubscribed.ClientID}
	case p.Bridge != nil:
		w.Data = &BrokerInfo{ID: &BrokerID{p.Bridge.ID}, Name: p.Bridge.Name, URL: p.Bridge.URL, NetworkConnection: true}
	}
	return errors.Join(err, CheckName(message.Destination(about)))
}

func messageInside(m *message.Message, version int) (Object, error) {
	if m.NativeBody && m.Origin != message.OpenWire {
		m.NativeBody, m.Body = false, nil
	}
	w := new(Message)
	err := new(Converter).ToWire(m, version, w)
	if len(m.Body) == 0 {
		w.Content, w.bareText, w.Compressed = nil, false, false
	}
	return w, err
}

func consumerInfo(c *advisory.Consumer) *ConsumerInfo {
	info := &ConsumerInfo{
		ID: parseConsumerID(c.ID), Destination: message.Destination(c.Destination), Selector: c.Selector,
		ClientID: c.ClientID, SubscriptionName: c.Durable, Prefetch: int32(c.Prefetch), MaxPending: int32(c.PendingLimit), Priority: uint8(c.Priority),
		NoLocal: c.NoLocal, Exclusive: c.Exclusive, Retroactive: c.Retroactive, Browser: c.Browser, NetworkSubscription: c.Subscription,
	}
	info.BrokerPath = PathOf(c.BrokerPath)
	for _, id := range c.ConsumerPath {
		info.NetworkConsumerPath = append(info.NetworkConsumerPath, new(parseConsumerID(id)))
	}
	return info
}

func removedID(r *advisory.Removed) Object {
	switch {
	case r.Consumer != "":
		return new(parseConsumerID(r.Consumer))
	case r.Producer != "":
		return new(ParseID(r.Producer))
	default:
		return &ConnectionID{r.Connection}
	}
}

// ParseID takes apart the id of a producer or consumer that an advisory names.
func ParseID(text string) ProducerID {
	id, _ := parseProducerID(text)
	return id
}

func parseConsumerID(text string) ConsumerID { return ConsumerID(ParseID(text)) }
