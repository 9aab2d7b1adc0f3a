package openwire

import (
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

// advisoryTopics are the two that every Java connection listens to. A client refuses to send to a temporary
// destination until it has heard of it there.
var advisoryTopics = map[message.DestinationKind]message.Destination{
	message.TempQueue: {Kind: message.Topic, Name: advisory.Prefix + "TempQueue"},
	message.TempTopic: {Kind: message.Topic, Name: advisory.Prefix + "TempTopic"},
}

// isAboutTemporaries reports whether a consumer wants nothing but advisoryTopics. Any other is an ordinary consumer.
func isAboutTemporaries(d message.Destination) bool {
	return len(d.Name) <= maxIDLength && advisory.IsTopic(d) && !slices.ContainsFunc(d.Parts(), func(part message.Destination) bool {
		return part != advisoryTopics[message.TempQueue] && part != advisoryTopics[message.TempTopic]
	})
}

// maxListeners bounds a connection's consumers of temporary destinations. A client needs one.
const maxListeners = 16

// listen makes the consumer hear of the temporary destinations that its topics cover, starting with all that
// exist. Advisories need no rights and ignore the prefetch, since every Java connection depends on them.
func (l *login) listen(listener *consumer, topics message.Destination) error {
	var kinds []message.DestinationKind
	for kind, topic := range advisoryTopics {
		if slices.ContainsFunc(topics.Parts(), func(part message.Destination) bool { return part.Covers(topic) }) {
			kinds = append(kinds, kind)
		}
	}
	if len(kinds) == 0 {
		return nil
	}
	if l.listeners >= maxListeners {
		return refuse(broker.LimitReached, "this connection has %d consumers of advisories on temporary destinations, which is the limit", maxListeners)
	}
	l.listeners++
	o := l.output
	l.session.Then(func() error {
		o.listeners[listener] = kinds
		return nil
	})
	listener.unwatch = func() {
		l.listeners--
		l.session.Then(func() error {
			delete(o.listeners, listener)
			return nil
		})
	}
	l.session.WatchTemporaries(o.announce)
	return nil
}

func (o *output) announce(about message.Destination, added bool) error {
	if len(about.Name) > maxIDLength || codec.CheckName(about) != nil {
		return nil // made over another protocol, with a name that would break this client
	}
	for listener, kinds := range o.listeners {
		if slices.Contains(kinds, about.Kind) {
			if err := o.advise(listener, about, added); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *output) advise(to *consumer, about message.Destination, added bool) error {
	info := &codec.DestinationInfo{Destination: about, Operation: codec.RemoveDestination}
	if added {
		info.Operation = codec.AddDestination
	}
	o.sequence++
	producer, topic := codec.ProducerID{Connection: "ID:ferry-advisory"}, advisoryTopics[about.Kind]
	return o.write(&codec.MessageDispatch{Consumer: to.id, Destination: topic, Message: &codec.Message{
		Kind: codec.TypeMessage, JMSType: advisory.MessageType, Destination: topic, Timestamp: time.Now().UnixMilli(),
		Producer: producer, ID: codec.MessageID{Producer: producer, Sequence: o.sequence},
		Extras: codec.Extras{Data: info},
	}})
}
