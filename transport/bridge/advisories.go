package bridge

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

const (
	// ActiveMQ may discard the advisories that exceed a consumer's prefetch, so that is as large as it can be.
	advisoryPrefetch = 32_766
	advisoriesPerAck = 100
	// bridgeSubscription starts the name of a durable subscription that a bridge of ActiveMQ's has made.
	bridgeSubscription = "NC-DS_"
)

// advisories turns what the other broker announces into demand for the forwarder. Only the reader uses it.
type advisories struct {
	*link
	unacknowledged int32
}

func (a *advisories) consumer() codec.ConsumerID {
	return codec.ConsumerID{Connection: a.id, Session: 1, Value: 1}
}

func (a *advisories) subscription() *codec.ConsumerInfo {
	// All of them, since a consumer of orders.> is announced under that name, whichever of its queues are included.
	topics := advisory.Consumers.Pattern().Name
	if a.options.VirtualConsumers {
		topics += "," + advisory.VirtualConsumers.Pattern().Name
	}
	if a.options.Temporaries {
		topics += "," + temporaryAdvisory(message.TempQueue).Name + "," + temporaryAdvisory(message.TempTopic).Name
	}
	return &codec.ConsumerInfo{
		ID: a.consumer(), Destination: message.Destination{Kind: message.Topic, Name: topics}, Prefetch: advisoryPrefetch, DispatchAsync: true,
	}
}

func (a *advisories) heard(m *codec.Message) error {
	if a.unacknowledged++; a.unacknowledged == advisoriesPerAck {
		a.post(&codec.MessageAck{
			Destination: m.Destination, Consumer: a.consumer(), Kind: codec.StandardAck, Last: m.ID, Count: a.unacknowledged,
		})
		a.unacknowledged = 0
	}
	virtual := advisory.HeardBy(m.Destination.Name) == advisory.VirtualConsumers
	switch about := m.Data.(type) {
	case *codec.ConsumerInfo:
		if virtual {
			about.SubscriptionName = "" // It counts while its consumer is there.
		}
		if d := a.demandOf(about); d != nil {
			d.key.virtual = virtual
			return a.forwarder.update(d)
		}
	case *codec.RemoveInfo:
		if id, ok := about.ID.(*codec.ConsumerID); ok {
			key := a.consumerKey(*id)
			key.virtual = virtual
			return a.forwarder.update(&demand{key: key})
		}
	case *codec.RemoveSubscriptionInfo:
		return a.forwarder.update(&demand{key: a.durableKey(about.ClientID, about.Name)})
	case *codec.DestinationInfo:
		if about.Destination.Kind.IsTemporary() && about.Operation == codec.RemoveDestination {
			a.forwarder.removeProxy(about.Destination)
		} else if path := a.extend(about.BrokerPath); about.Destination.Kind.IsTemporary() && path != nil {
			a.forwarder.addProxy(about.Destination.Clone(), path)
		}
	}
	return nil
}

func (a *advisories) consumerKey(id codec.ConsumerID) demandKey {
	id.Connection = strings.Clone(id.Connection)
	return demandKey{link: a.session.Link(), consumer: id}
}

func (a *advisories) durableKey(clientID, name string) demandKey {
	return demandKey{link: a.session.Link(), clientID: strings.Clone(clientID), name: strings.Clone(name)}
}

// extend returns a path with the other broker added, or nil if it has been here or has come too far.
func (a *advisories) extend(wire []codec.Object) []string {
	path := codec.BrokerIDs(wire)
	if !within(a.options.ConsumerTTL, len(path)) || slices.Contains(path, a.self) {
		return nil
	}
	for i := range path {
		path[i] = strings.Clone(path[i])
	}
	return append(path, a.conn.Broker.ID)
}

// demandOf returns nil for a consumer that does not count.
func (a *advisories) demandOf(info *codec.ConsumerInfo) *demand {
	d := &demand{key: a.consumerKey(info.ID), selector: strings.Clone(info.Selector), path: a.extend(info.BrokerPath)}
	if info.SubscriptionName != "" {
		d.key = a.durableKey(info.ClientID, info.SubscriptionName)
	}
	// A temporary destination's messages go to its owner as soon as it is known, so its consumers say nothing new.
	d.destinations = slices.DeleteFunc(info.Destination.Clone().Parts(), func(part message.Destination) bool {
		return part.Kind.IsTemporary() || part.Check() != nil || !a.options.permits(part) || d.key.isDurable() && part.Kind != message.Topic
	})
	// An idle bridge's subscription has lost its path, and may be for this very cluster.
	unknownPath := len(d.path) == 1 && strings.HasPrefix(info.SubscriptionName, bridgeSubscription)
	if d.path == nil || len(d.destinations) == 0 || info.Browser || unknownPath {
		return nil
	}
	return d
}
