package migrate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/intake"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/openwire/peer"
)

const (
	// maxAdvisories is a prefetch that no broker's list of destinations or consumers should reach.
	maxAdvisories = 1 << 20
	// replayQuiet is the silence after which ferry has replayed its advisories.
	replayQuiet = 300 * time.Millisecond
)

// holdings is what a broker has, and who uses it.
type holdings struct {
	queues, temporaries []string
	consumers           []consumer
	clients             []client
	subscriptions       []subscription
	branches            []codec.TransactionID
	// unknown says what could not be found out.
	unknown []string
}

type consumer struct {
	destination    message.Destination
	clientID, name string
	path           []string // of a bridge's consumer: the brokers that it stands for
}

type client struct{ id, user, address string }

type subscription struct {
	clientID, name, selector string
	topics                   message.Destination
	noLocal                  bool
	// foreign is set on one that only its own protocol can describe.
	foreign bool
}

func (s *subscription) isBridges() bool {
	return strings.HasPrefix(s.name, "NC-DS_") || strings.HasPrefix(s.clientID, "bridge:")
}

func (s *subscription) consumerInfo() *codec.ConsumerInfo {
	return &codec.ConsumerInfo{Destination: s.topics, ClientID: s.clientID, SubscriptionName: s.name, Selector: s.selector, NoLocal: s.noLocal}
}

// advisories visits what a broker replays to a new consumer of an advisory topic.
// Without DispatchAsync, all that ActiveMQ has comes before the response.
func (c *connection) advisories(topic message.Destination, visit func(about codec.Object)) error {
	info := &codec.ConsumerInfo{Destination: topic, Prefetch: maxAdvisories}
	err := c.openConsumer(info, func(m *codec.Message) {
		if m != nil {
			visit(m.Data)
		}
	})
	if err != nil {
		return err
	}
	if deadline := time.Now().Add(10 * replayQuiet); c.Broker.Ferry {
		if err := c.await(replayQuiet, func() bool { return time.Now().After(deadline) }); err != nil && !errors.Is(err, errQuiet) {
			return err
		}
	}
	return c.closeConsumer(info.ID)
}

func (c *connection) destinations(kind advisory.Kinds) (names []string, err error) {
	err = c.advisories(kind.Topic(message.Destination{}), func(about codec.Object) {
		info, ok := about.(*codec.DestinationInfo)
		if ok && info.Operation == codec.AddDestination && !info.Destination.Kind.IsTopic() && !info.Destination.IsPattern() &&
			!info.Destination.IsComposite() && info.Destination.Kind.IsTemporary() == (kind != advisory.Queues) {
			names = append(names, strings.Clone(info.Destination.Name))
		}
	})
	return names, err
}

func (c *connection) consumers() (list []consumer, err error) {
	err = c.advisories(advisory.Consumers.Pattern(), func(about codec.Object) {
		if info, ok := about.(*codec.ConsumerInfo); ok && !info.Browser && !strings.HasPrefix(info.ID.Connection, ownPrefix) {
			found := consumer{destination: info.Destination.Clone(), clientID: strings.Clone(info.ClientID), name: strings.Clone(info.SubscriptionName)}
			for _, id := range codec.BrokerIDs(info.BrokerPath) {
				found.path = append(found.path, strings.Clone(id))
			}
			list = append(list, found)
		}
	})
	return list, err
}

func (c *connection) clients() (list []client, err error) {
	err = c.advisories(advisory.Connections.Topic(message.Destination{}), func(about codec.Object) {
		if info, ok := about.(*codec.ConnectionInfo); ok && !strings.HasPrefix(info.ID.Value, ownPrefix) && !strings.HasPrefix(info.ClientID, ownPrefix) {
			list = append(list, client{strings.Clone(info.ClientID), strings.Clone(info.User), strings.Clone(info.ClientIP)})
		}
	})
	return list, err
}

func (c *connection) preparedBranches() (ids []codec.TransactionID, err error) {
	err = c.request(&codec.TransactionInfo{Connection: codec.ConnectionID{Value: c.id}, Step: codec.Recover}, func(o codec.Object) {
		if response, ok := o.(*codec.DataArrayResponse); ok {
			for _, element := range response.Data {
				if id, ok := element.(*codec.TransactionID); ok {
					ids = append(ids, codec.TransactionID{Kind: id.Kind, FormatID: id.FormatID, Global: slices.Clone(id.Global), Qualifier: slices.Clone(id.Qualifier)})
				}
			}
		}
	})
	return ids, err
}

var errUnlisted = errors.New("the broker does not list its durable subscriptions, which takes ActiveMQ 5.14 or later")

// listSubscriptions asks as a bridge does, which is the one way to hear of those that are offline. A ferry
// also says which way its bridges with the other broker carry messages.
func listSubscriptions(ctx context.Context, b Broker, otherID string) (list []subscription, flow intake.Flow, err error) {
	c, err := dial(ctx, b)
	if err != nil {
		return nil, 0, err
	}
	defer c.close()
	answered := false
	visit := func(o codec.Object) {
		switch o := o.(type) {
		case *codec.IntegerResponse:
			flow |= intake.Flow(o.Result)
		case *codec.BrokerSubscriptionInfo:
			answered, list = true, subscriptionsIn(o)
		}
	}
	err = c.logInAsBroker(b, peer.Properties{
		intake.Property: cmp.Or(otherID, "none"), "name": c.id, "syncDurableSubs": "true", "consumerTTL": "-1",
		"dynamicallyIncludedDestinations": "[topic://>]",
	}, visit)
	if err == nil && c.Broker.Ferry {
		err = c.request(&codec.ControlCommand{Command: intake.List}, visit)
	}
	if err == nil && !answered {
		err = errUnlisted
	}
	return list, flow, err
}

func subscriptionsIn(info *codec.BrokerSubscriptionInfo) (list []subscription) {
	for _, o := range info.Subscriptions {
		if c, ok := o.(*codec.ConsumerInfo); ok && c.SubscriptionName != "" {
			s := subscription{
				clientID: strings.Clone(c.ClientID), name: strings.Clone(c.SubscriptionName), selector: strings.Clone(c.Selector),
				topics: c.Destination.Clone(), noLocal: c.NoLocal,
			}
			// ActiveMQ names an MQTT client's subscriptions after their quality of service.
			s.foreign = c.Browser || s.clientID == "" || strings.HasPrefix(s.name, "AT_LEAST_ONCE:") || strings.HasPrefix(s.name, "EXACTLY_ONCE:")
			list = append(list, s)
		}
	}
	slices.SortFunc(list, func(a, b subscription) int {
		return cmp.Or(cmp.Compare(a.clientID, b.clientID), cmp.Compare(a.name, b.name))
	})
	return list
}
