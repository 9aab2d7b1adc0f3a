package convert

import (
	"cmp"
	"errors"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/fsm/message"
	openwire "github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

// AdvisoryToXML returns what an advisory is about, as the transformation jms-advisory-xml has it.
func AdvisoryToXML(m *message.Message, limit int) ([]byte, error) {
	root, err := advisoryElement(m, limit)
	return root.xml(), err
}

// AdvisoryToJSON is the same for jms-advisory-json.
func AdvisoryToJSON(m *message.Message, limit int) ([]byte, error) {
	root, err := advisoryElement(m, limit)
	return root.json(), err
}

// advisoryElement has the fields of ActiveMQ's command classes for which ferry has a fact.
func advisoryElement(m *message.Message, limit int) (element, error) {
	switch p := advisory.Of(m); {
	case p == nil:
		return element{}, errors.New("the advisory cannot be read")
	case p.Message != nil:
		return messageElement(p.Message, limit), nil
	case p.Connection != nil:
		c := p.Connection
		return branch("ConnectionInfo", wrapped("connectionId", c.ID), optional("clientId", c.ClientID), optional("clientIp", c.Address), optional("userName", c.User)), nil
	case p.Consumer != nil:
		return consumerElement(p.Consumer), nil
	case p.Producer != nil:
		return branch("ProducerInfo", idElement("producerId", p.Producer.ID), destinationElement("destination", message.Destination(p.Producer.Destination))), nil
	case p.Destination != nil:
		operation := openwire.AddDestination
		if p.Destination.Removed {
			operation = openwire.RemoveDestination
		}
		return branch("DestinationInfo", destinationElement("destination", message.Destination(p.Destination.Destination)), leaf("operationType", operation)), nil
	case p.Removed != nil:
		return branch("RemoveInfo", removedElement(p.Removed)), nil
	case p.Unsubscribed != nil:
		return branch("RemoveSubscriptionInfo", leaf("clientId", p.Unsubscribed.ClientID), leaf("subscriptionName", p.Unsubscribed.Name)), nil
	case p.Bridge != nil:
		return branch("BrokerInfo", wrapped("brokerId", p.Bridge.ID), optional("brokerURL", p.Bridge.URL), leaf("brokerName", p.Bridge.Name)), nil
	default:
		return branch("null"), nil
	}
}

func wrapped(name, id string) element { return branch(name, leaf("value", id)) }

func idElement(name, text string) element { return producerElement(name, openwire.ParseID(text)) }

func producerElement(name string, id openwire.ProducerID) element {
	return branch(name, leaf("connectionId", id.Connection), leaf("sessionId", id.Session), leaf("value", id.Value))
}

func removedElement(r *advisory.Removed) element {
	switch {
	case r.Consumer != "":
		return idElement("objectId", r.Consumer).as("ConsumerId")
	case r.Producer != "":
		return idElement("objectId", r.Producer).as("ProducerId")
	default:
		return wrapped("objectId", r.Connection).as("ConnectionId")
	}
}

var destinationClasses = map[message.DestinationKind]string{
	message.Queue: "ActiveMQQueue", message.Topic: "ActiveMQTopic", message.TempQueue: "ActiveMQTempQueue", message.TempTopic: "ActiveMQTempTopic",
}

// destinationElement has the name, and then a null for the options.
func destinationElement(name string, d message.Destination) element {
	if d.IsZero() {
		return element{}
	}
	return branch(name, leaf("string", d.Name), branch("null")).as(destinationClasses[d.Kind])
}

func consumerElement(c *advisory.Consumer) element {
	return branch("ConsumerInfo",
		idElement("consumerId", c.ID), destinationElement("destination", message.Destination(c.Destination)),
		leaf("prefetchSize", c.Prefetch), leaf("maximumPendingMessageLimit", c.PendingLimit), leaf("browser", c.Browser),
		optional("selector", c.Selector), optional("clientId", c.ClientID), optional("subscriptionName", c.Durable),
		leaf("noLocal", c.NoLocal), leaf("exclusive", c.Exclusive), leaf("retroactive", c.Retroactive), leaf("priority", c.Priority))
}

var messageClasses = map[message.BodyKind]string{
	message.TextBody: "ActiveMQTextMessage", message.BytesBody: "ActiveMQBytesMessage", message.MapBody: "ActiveMQMapMessage",
	message.StreamBody: "ActiveMQStreamMessage", message.ObjectBody: "ActiveMQObjectMessage",
}

// messageElement shows a body only if it is text that can be read.
func messageElement(m *message.Message, limit int) element {
	var text []byte
	if m.Kind == message.TextBody && len(m.Body) > 0 {
		text, _ = Body(m, limit)
	}
	var properties element
	for _, p := range m.Properties {
		if entry, plain := entryElement(p); plain {
			properties = element{name: "properties", children: append(properties.children, entry), isCollection: true}
		}
	}
	id := openwire.WireID(m)
	return branch(cmp.Or(messageClasses[m.Kind], "ActiveMQMessage"),
		branch("messageId", optional("textView", id.Text), producerElement("producerId", id.Producer), leaf("producerSequenceId", id.Sequence)),
		destinationElement("originalDestination", m.OriginalDestination), producerElement("producerId", id.Producer),
		destinationElement("destination", m.Destination), leaf("expiration", m.Expiration), leaf("timestamp", m.Timestamp),
		optional("correlationId", m.CorrelationID), destinationElement("replyTo", m.ReplyTo), leaf("persistent", m.Persistent),
		optional("type", m.Type), leaf("priority", m.Priority), optional("groupID", m.GroupID), leaf("groupSequence", m.GroupSequence),
		optional("userID", m.UserID), properties, optional("text", string(text)))
}
