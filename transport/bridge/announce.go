package bridge

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

// maxAnnounced keeps a name or selector within what a string of OpenWire's holds.
const maxAnnounced = 16 << 10

// temporaryAdvisory is where the temporary destinations of a kind are announced.
func temporaryAdvisory(kind message.DestinationKind) message.Destination {
	d := message.Destination{Kind: kind}
	return advisory.About(d).Topic(d)
}

// topic is where a demand for one destination is announced. From a third broker it goes on as an ordinary one.
func (d *demand) topic(destination message.Destination) message.Destination {
	if d.key.virtual && len(d.path) == 0 {
		return advisory.VirtualConsumers.Topic(destination)
	}
	return advisory.Consumers.Topic(destination)
}

func isDemandAdvisory(d message.Destination) bool {
	const kinds = advisory.Consumers | advisory.VirtualConsumers | advisory.TempQueues | advisory.TempTopics
	return d.Kind == message.Topic && advisory.HeardBy(d.Name)&kinds != 0
}

// announcer tells the other broker what is wanted here, as ActiveMQ's advisories do. Only the pump uses it.
type announcer struct {
	*link
	known       map[demandKey]*announcement
	temporaries map[message.Destination]*codec.DestinationInfo // that it has been told of
	// listener is the other side's consumer of advisories, and zero until that has been opened.
	listener codec.ConsumerID
	topics   []message.Destination
	replies  bool  // whether it is told of temporary destinations
	numbers  int64 // of consumers and advisories
}

// announcement is a demand with a consumer for each of its destinations that the other side has been told of.
type announcement struct {
	*demand
	told map[message.Destination]told
}

// told is a consumer, with the topic on which it was announced.
type told struct {
	*codec.ConsumerInfo
	topic message.Destination
}

func newAnnouncer(l *link) *announcer {
	return &announcer{link: l, known: map[demandKey]*announcement{}, temporaries: map[message.Destination]*codec.DestinationInfo{}}
}

// subscribe is called by the reader.
func (a *announcer) subscribe(info *codec.ConsumerInfo) {
	listener, topics := info.ID, info.Destination.Clone().Parts()
	listener.Connection = strings.Clone(listener.Connection)
	if !a.receives || !slices.ContainsFunc(topics, isDemandAdvisory) {
		return
	}
	a.session.Then(func() error {
		if a.topics != nil {
			return nil
		}
		a.listener, a.topics = listener, topics
		return a.announceAll()
	})
}

func (a *announcer) announceAll() error {
	if a.replies = anyCovers(a.topics, temporaryAdvisory(message.TempQueue)) && a.hub.carriesReplies(a.link); a.replies {
		a.session.WatchTemporaries(a.announceTemporary)
	}
	list := &codec.BrokerSubscriptionInfo{ID: &codec.BrokerID{Value: a.self}, Name: a.broker.Name(), Subscriptions: []codec.Object{}}
	for _, known := range a.known {
		if err := a.reconcile(known); err != nil {
			return err
		}
		for _, info := range known.told {
			if known.key.isDurable() {
				list.Subscriptions = append(list.Subscriptions, info.ConsumerInfo)
			}
		}
	}
	switch {
	case a.options.DynamicOnly || a.conn.Terms.Version < codec.SubscriptionsVersion:
		return nil
	case a.conn.Broker.Ferry:
		list.Subscriptions = nil // which says that it has now heard of all
	case len(list.Subscriptions) > math.MaxInt16:
		return nil
	}
	return a.output.write(list)
}

func (a *announcer) update(d *demand) error {
	if !a.receives || len(d.destinations) == 0 && a.known[d.key] == nil {
		return nil
	}
	known := cmp.Or(a.known[d.key], &announcement{told: map[message.Destination]told{}})
	if known.demand, a.known[d.key] = d, known; len(d.destinations) == 0 {
		delete(a.known, d.key)
	}
	return a.reconcile(known)
}

// reconcile tells the other side how a demand differs from what it has been told.
func (a *announcer) reconcile(known *announcement) error {
	if a.topics == nil || slices.Contains(known.path, a.conn.Broker.ID) {
		return nil
	}
	for _, d := range known.destinations {
		if known.told[d].ConsumerInfo == nil && a.isOfInterest(known.demand, d) && (!known.offline || !a.options.DynamicOnly) {
			known.told[d] = told{a.describe(known.demand, d), known.topic(d)}
			if err := a.advise(known.told[d].topic, known.told[d].ConsumerInfo); err != nil {
				return err
			}
		}
	}
	for d, info := range known.told {
		if slices.Contains(known.destinations, d) {
			continue
		}
		delete(known.told, d)
		err := a.advise(info.topic, &codec.RemoveInfo{ID: &info.ID})
		if err == nil && known.key.isDurable() {
			err = a.advise(info.topic, &codec.RemoveSubscriptionInfo{ClientID: info.ClientID, Name: info.SubscriptionName})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *announcer) isOfInterest(wanted *demand, d message.Destination) bool {
	return len(d.Name) <= maxAnnounced && codec.CheckName(d) == nil && a.options.permits(d) &&
		(d.Kind.IsTemporary() && a.replies || !d.Kind.IsTemporary() && anyOverlaps(a.topics, wanted.topic(d)))
}

func (a *announcer) describe(d *demand, destination message.Destination) *codec.ConsumerInfo {
	a.numbers++
	info := &codec.ConsumerInfo{
		ID: codec.ConsumerID{Connection: a.id, Session: 2, Value: a.numbers}, Destination: destination,
		Prefetch: activeMQPrefetch, DispatchAsync: true, BrokerPath: codec.PathOf(d.path), NetworkSubscription: len(d.path) > 0,
	}
	if len(d.selector) <= maxAnnounced && !destination.Kind.IsTopic() {
		info.Selector = d.selector
	}
	if d.key.isDurable() {
		// The names stay the same from one connection to the next, and differ for each topic and each way here.
		info.ClientID = fmt.Sprintf("%.1000s/%.1000s", d.key.link, d.key.clientID)
		info.SubscriptionName = fmt.Sprintf("%.1000s/%s", d.key.name, destination.Name)
	} else if len(d.path) > 0 {
		info.NetworkConsumerPath = []codec.Object{&d.key.consumer}
	}
	return info
}

func (a *announcer) announceTemporary(d message.Destination, added bool) error {
	path := a.hub.pathOf(d)
	if len(d.Name) > maxAnnounced || codec.CheckName(d) != nil || slices.Contains(path, a.conn.Broker.ID) {
		return nil
	}
	info := &codec.DestinationInfo{Connection: codec.ConnectionID{Value: a.id}, Destination: d, BrokerPath: codec.PathOf(path)}
	if added {
		a.temporaries[d] = info
	} else if info = a.temporaries[d]; info == nil {
		return nil // It was the other side's own.
	} else {
		delete(a.temporaries, d)
		info.Operation = codec.RemoveDestination
	}
	return a.advise(temporaryAdvisory(d.Kind), info)
}

func (a *announcer) advise(topic message.Destination, about codec.Object) error {
	a.numbers++
	producer := codec.ProducerID{Connection: a.id, Session: 2, Value: 1}
	return a.output.write(&codec.MessageDispatch{Consumer: a.listener, Destination: topic, Message: &codec.Message{
		Kind: codec.TypeMessage, JMSType: advisory.MessageType, Destination: topic, Timestamp: time.Now().UnixMilli(),
		Producer: producer, ID: codec.MessageID{Producer: producer, Sequence: a.numbers}, Extras: codec.Extras{Data: about},
	}})
}
