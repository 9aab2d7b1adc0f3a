// Package advisory describes the messages in which the broker tells about itself, as ActiveMQ does:
// their topics, and what they carry in a form that no protocol owns.
package advisory

import (
	"strings"

	"github.com/ferrymq/ferry/fsm/message"
)

// Prefix starts the name of every advisory topic.
const Prefix = "ActiveMQ.Advisory."

// MessageType is the JMSType of an advisory.
const MessageType = "Advisory"

// Kinds is a set of subjects that advisories have.
type Kinds uint32

// The kinds of advisory.
const (
	Connections Kinds = 1 << iota
	Queues
	Topics
	TempQueues
	TempTopics
	Consumers
	VirtualConsumers // the same consumers, under the names of the topics and queues that feed theirs
	Producers
	Bridges
	ForwardFailed
	NewLeader
	Expired
	DeadLettered
	// The rest are published only where a policy asks for them.
	Delivered // a message has arrived at its destination
	Dispatched
	Consumed
	Discarded
	NoConsumer
	SlowConsumer
	FastProducer
	Full

	last = Full
)

// names holds what follows Prefix, for each kind in order.
var names = [...]string{
	"Connection", "Queue", "Topic", "TempQueue", "TempTopic", "Consumer", "VirtualDestination.Consumer", "Producer",
	"NetworkBridge", "NetworkBridge.ForwardFailure", "MasterBroker", "Expired", "MessageDLQd",
	"MessageDelivered", "MessageDispatched", "MessageConsumed", "MessageDiscarded", "NoConsumer", "SlowConsumer", "FastProducer", "FULL",
}

func (k Kinds) name() string {
	for i, name := range names {
		if k == 1<<i {
			return name
		}
	}
	return ""
}

// About returns the kind that announces the making and removal of d.
func About(d message.Destination) Kinds { return Queues << (d.Kind - message.Queue) }

// Topic returns where an advisory of one kind about d is published.
func (k Kinds) Topic(d message.Destination) message.Destination {
	name := Prefix + k.name()
	if k&(Connections|Queues|Topics|TempQueues|TempTopics|Bridges|ForwardFailed|NewLeader) == 0 {
		family := ".Queue."
		if d.Kind.IsTopic() {
			family = ".Topic."
		}
		if d.Kind.IsTemporary() && k&(Consumers|Producers|Expired|NoConsumer) == 0 {
			family = ".Temp" + family[1:]
		}
		if name += family + strings.ReplaceAll(d.Name, ",", "&sbquo;"); d.IsZero() {
			name = Prefix + k.name() + ".Anonymous"
		}
	}
	return message.Destination{Kind: message.Topic, Name: name}
}

// Pattern returns the topics of a kind that has one for each destination.
func (k Kinds) Pattern() message.Destination {
	return message.Destination{Kind: message.Topic, Name: Prefix + k.name() + ".>"}
}

// HeardBy returns the kinds that a topic pattern may match. A pattern has to spell out its first segment,
// so that one for all topics does not get the broker's own.
func HeardBy(pattern string) (kinds Kinds) {
	rest, ok := strings.CutPrefix(pattern, "ActiveMQ.")
	if !ok {
		return 0
	}
	second, rest, _ := strings.Cut(rest, ".")
	third, _, _ := strings.Cut(rest, ".")
	switch {
	case second != "Advisory" && second != "*" && second != ">":
	case second == ">" || third == ">" || third == "*":
		kinds = last<<1 - 1
	default:
		for i, name := range names {
			if first, _, _ := strings.Cut(name, "."); first == third {
				kinds |= 1 << i
			}
		}
	}
	return kinds
}

// IsTopic reports whether d is, or is a pattern of, advisory topics only.
func IsTopic(d message.Destination) bool {
	if !strings.Contains(d.Name, Prefix) {
		return false
	}
	for _, part := range d.Parts() {
		if part.Kind != message.Topic || !strings.HasPrefix(part.Name, Prefix) {
			return false
		}
	}
	return true
}
