package bridge

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

const (
	advisoryPrefix   = "ActiveMQ.Advisory."
	consumerAdvisory = advisoryPrefix + "Consumer."
	// maxAnnounced keeps a name or selector within what a string of OpenWire's holds.
	maxAnnounced = 16 << 10
)

var temporaryAdvisories = map[message.DestinationKind]message.Destination{
	message.TempQueue: {Kind: message.Topic, Name: advisoryPrefix + "TempQueue"},
	message.TempTopic: {Kind: message.Topic, Name: advisoryPrefix + "TempTopic"},
}

// advisoryTopic is where the consumers of d are announced.
func advisoryTopic(d message.Destination) message.Destination {
	if d.Kind.IsTopic() {
		return message.Destination{Kind: message.Topic, Name: consumerAdvisory + "Topic." + d.Name}
	}
	return message.Destination{Kind: message.Topic, Name: consumerAdvisory + "Queue." + d.Name}
}

func isDemandAdvisory(d message.Destination) bool {
	return d.Kind == message.Topic && (strings.HasPrefix(d.Name, consumerAdvisory) ||
		strings.HasPrefix(d.Name, advisoryPrefix+"VirtualDestination.Consumer.") || strings.HasPrefix(d.Name, advisoryPrefix+"Temp"))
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
	told map[message.Destination]*codec.ConsumerInfo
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
	if a.replies = anyCovers(a.topics, temporaryAdvisories[message.TempQueue]) && a.hub.carriesReplies(a.link); a.replies {
		a.session.WatchTemporaries(a.announceTemporary)
	}
	list := &codec.BrokerSubscriptionInfo{ID: &codec.BrokerID{Value: a.self}, Name: a.broker.Name(), Subscriptions: []codec.Object{}}
	for _, known := range a.known {
		if err := a.reconcile(known); err != nil {
			return err
		}
		for _, info := range known.told {
			if known.key.isDurable() {
				list.Subscriptions = append(list.Subscriptions, info)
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
	if !a.receives {
		return nil
	}
	known := cmp.Or(a.known[d.key], &announcement{told: map[message.Destination]*codec.ConsumerInfo{}})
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
		if known.told[d] == nil && a.isOfInterest(d) && (!known.offline || !a.options.DynamicOnly) {
			known.told[d] = a.describe(known.demand, d)
			if err := a.advise(advisoryTopic(d), known.told[d]); err != nil {
				return err
			}
		}
	}
	for d, info := range known.told {
		if slices.Contains(known.destinations, d) {
			continue
		}
		delete(known.told, d)
		err := a.advise(advisoryTopic(d), &codec.RemoveInfo{ID: &info.ID})
		if err == nil && known.key.isDurable() {
			err = a.advise(advisoryTopic(d), &codec.RemoveSubscriptionInfo{ClientID: info.ClientID, Name: info.SubscriptionName})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *announcer) isOfInterest(d message.Destination) bool {
	return len(d.Name) <= maxAnnounced && codec.CheckName(d) == nil && a.options.permits(d) &&
		(d.Kind.IsTemporary() && a.replies || !d.Kind.IsTemporary() && anyOverlaps(a.topics, advisoryTopic(d)))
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
	return a.advise(temporaryAdvisories[d.Kind], info)
}

func (a *announcer) advise(topic message.Destination, about codec.Object) error {
	a.numbers++
	producer := codec.ProducerID{Connection: a.id, Session: 2, Value: 1}
	return a.output.write(&codec.MessageDispatch{Consumer: a.listener, Destination: topic, Message: &codec.Message{
		Kind: codec.TypeMessage, JMSType: "Advisory", Destination: topic, Timestamp: time.Now().UnixMilli(),
		Producer: producer, ID: codec.MessageID{Producer: producer, Sequence: a.numbers}, Extras: codec.Extras{Data: about},
	}})
}
