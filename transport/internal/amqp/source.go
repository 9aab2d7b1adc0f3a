package amqp

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/amqp/codec"
	"github.com/ferrymq/ferry/transport/internal/serve/destopt"
)

// Capabilities by which JMS clients ask for shared subscriptions.
const (
	sharedSubscriptions = "SHARED-SUBS"
	sharedCapability    = "shared"
	globalCapability    = "global" // the name is not within a client id
)

// durableName identifies a subscription that outlasts its link. The zero durableName is none.
type durableName struct {
	name   string
	shared bool
}

var (
	supportedOutcomes = []string{"amqp:accepted:list", "amqp:rejected:list", "amqp:released:list", "amqp:modified:list"}
	failedDelivery    = codec.State{Kind: codec.Modified, Failed: true}
)

func (l *outbound) open(request, reply *codec.Attach) (err error) {
	reply.Target = request.Target
	if slices.Contains(request.Desired, sharedSubscriptions) {
		reply.Offered = []string{sharedSubscriptions}
	}
	source, subscription := request.Source, broker.Subscription{Context: l, LimitsDeliveries: l.session.isQpidJMS, KeepUnsettled: request.SenderMode != codec.SendSettled}
	if source == nil {
		source, err = l.lookUp(request, &subscription)
	} else {
		err = l.describe(request, &subscription)
	}
	if err != nil {
		return err
	}
	if priority, ok := request.Properties["priority"].(int64); ok {
		subscription.Priority = int(min(max(priority, math.MinInt32), math.MaxInt32))
	}
	if l.consumer, err = l.session.client.Subscribe(subscription); err != nil {
		return err
	}
	if !subscription.Transient {
		l.durable = durableName{strings.Clone(subscription.Durable), subscription.Shared}
	}
	l.browsing, l.presettled, l.maxMessageSize = subscription.Browse, request.SenderMode == codec.SendSettled, request.MaxMessageSize
	if l.presettled && !l.browsing {
		l.session.conn.LimitSendBuffer()
	}
	l.defaultOutcome = failedDelivery
	if asked := source.DefaultOutcome; asked.IsOutcome() {
		l.defaultOutcome = codec.State{Kind: asked.Kind, Failed: asked.Failed, Undeliverable: asked.Undeliverable}
	}
	source.DefaultOutcome, source.Outcomes = l.defaultOutcome, supportedOutcomes
	reply.Source = source
	return nil
}

// describe turns the request's source into a subscription, and corrects the source to what the client gets.
func (l *outbound) describe(request *codec.Attach, s *broker.Subscription) (err error) {
	source := request.Source
	if s.Destination, err = l.resolve(source); err != nil {
		return err
	}
	if s.Destination.IsZero() {
		return refusal(invalidField, "the source has no address and is not dynamic")
	}
	_, options := destopt.Cut(source.Address)
	for name, value := range destopt.Consumer(options) {
		if err := destopt.Set(s, name, value); err != nil {
			return refusal(invalidField, "consumer.%.100s %v", name, err)
		}
	}
	s.Prefetch = 0 // Credit takes its place.
	for _, filter := range source.Filters {
		switch {
		case filter.NoLocal:
			s.NoLocal = true
		case s.Selector != "":
			return refusal(invalidField, "the source has more than one selector")
		default:
			s.Selector = filter.Selector
		}
	}
	if !s.Destination.Kind.IsTopic() {
		if s.Browse = s.Browse || source.DistributionMode == "copy"; s.Browse {
			source.DistributionMode = "copy"
		} else {
			source.DistributionMode = "move"
		}
		return nil
	}
	source.DistributionMode = "copy"
	return l.nameSubscription(request.Name, source, s)
}

func (l *outbound) nameSubscription(linkName string, source *codec.Terminus, s *broker.Subscription) error {
	s.Shared = slices.Contains(source.Capabilities, sharedCapability)
	durable := source.Durable > 0 && !source.Dynamic
	switch {
	case !s.Shared && !durable:
	case linkName == "" || len(linkName) > maxNameLength:
		return refusal(invalidField, "the link's name is that of its subscription, and must take 1 to %d bytes", maxNameLength)
	case s.Shared:
		s.Transient = !durable
		s.Durable = l.session.sharedName(linkName, slices.Contains(source.Capabilities, globalCapability), s.Transient)
	case !l.session.hasClientID:
		return refusal(resourceLocked, "a durable subscription needs a container-id that no other connection has, not %q", l.session.containerID)
	default:
		s.Durable = linkName
	}
	return nil
}

// sharedName keeps apart the four kinds of shared subscription, which the broker has in one name
// space. What follows a bar in a link's name only tells the links of one subscription apart.
func (c *connection) sharedName(linkName string, global, transient bool) string {
	name, _, _ := strings.Cut(linkName, "|")
	name = cmp.Or(name, "|")
	if transient {
		name += "|volatile"
	}
	if !global {
		name += "|client:" + c.containerID
	}
	return name
}

// lookUp finds the durable subscription that an attach without a source names.
func (l *outbound) lookUp(request *codec.Attach, s *broker.Subscription) (*codec.Terminus, error) {
	c := l.session.connection
	global := slices.Contains(request.Desired, globalCapability) || strings.HasSuffix(request.Name, "|global")
	for _, candidate := range []durableName{{request.Name, false}, {c.sharedName(request.Name, global, false), true}} {
		filters, selector, ok := c.client.Durable(candidate.name, candidate.shared)
		if !ok || !candidate.shared && !c.hasClientID {
			continue
		}
		s.Durable, s.Shared, s.Resume = candidate.name, candidate.shared, true
		source := durableSource(filters, selector)
		if candidate.shared {
			source.Capabilities = append(source.Capabilities, sharedCapability)
		}
		if candidate.shared && global {
			source.Capabilities = append(source.Capabilities, globalCapability)
		}
		return source, nil
	}
	return nil, refusal(notFound, "the link has no source, and no durable subscription is named %q", request.Name)
}

func durableSource(filters []broker.Filter, selector string) *codec.Terminus {
	const unsettledState = 2
	source := &codec.Terminus{Durable: unsettledState, ExpiryPolicy: "never", DistributionMode: "copy", Capabilities: []string{"topic"}}
	var patterns []string
	for _, filter := range filters {
		patterns = append(patterns, filter.Pattern)
	}
	source.Address = message.Destination{Kind: message.Topic, Name: strings.Join(patterns, ",")}.String()
	if selector != "" {
		source.Filters = append(source.Filters, codec.Filter{Name: "jms-selector", Selector: selector})
	}
	if len(filters) > 0 && filters[0].NoLocal {
		source.Filters = append(source.Filters, codec.Filter{Name: "no-local", NoLocal: true})
	}
	return source
}

// unsubscribe removes the link's durable subscription, if it has one.
func (l *outbound) unsubscribe() error {
	if l.durable.name == "" {
		return nil
	}
	return l.session.client.Unsubscribe(l.durable.name, l.durable.shared)
}
