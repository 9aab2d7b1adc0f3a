package activemq

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/admin/internal/jolokia"
)

// subscriber is what ActiveMQ calls a subscription: a consumer, or a durable subscription with its consumer if it has one.
type subscriber struct {
	*Site
	report.Consumer
	destination message.Destination
	durable     *report.Subscription
}

func (s *Site) subscribers() (all []*subscriber) {
	attached := map[string]report.Consumer{}
	for _, c := range s.allConsumers() {
		if strings.HasPrefix(c.Destination, subscriptionPrefix) {
			attached[c.Destination] = c
		} else if c.Destination != "" {
			all = append(all, &subscriber{Site: s, Consumer: c, destination: message.ParseDestination(c.Destination).Parts()[0]})
		}
	}
	for _, d := range s.allSubscriptions() {
		view := &subscriber{Site: s, Consumer: attached[d.Name], durable: &d, destination: message.Destination{Kind: message.Topic}}
		if view.ClientID, view.Selector = d.ClientID, d.Selector; len(d.Topics) > 0 {
			view.destination = message.ParseDestination(d.Topics[0])
		}
		all = append(all, view)
	}
	return all
}

func (s *subscriber) active() bool { return s.Connection != "" }

func (s *subscriber) connectionID() string { return cmp.Or(s.Connection, "NOTSET") }

func (s *subscriber) subscriptionName() string {
	if s.durable == nil {
		return ""
	}
	name, _ := url.PathUnescape(s.durable.Name[strings.LastIndexByte(s.durable.Name, '/')+1:]) // The broker escaped it.
	return name
}

// figures are a subscriber's, under ActiveMQ's names. Pending leaves out what has been dispatched.
type figures struct {
	Pending      int64  `xml:"pendingQueueSize,attr"`
	InFlight     int64  `xml:"dispatchedQueueSize,attr"`
	Dispatched   uint64 `xml:"dispatchedCounter,attr"`
	Enqueued     uint64 `xml:"enqueueCounter,attr"`
	Acknowledged uint64 `xml:"dequeueCounter,attr"`
}

func (s *subscriber) figures() figures {
	if d := s.durable; d != nil {
		return figures{d.Messages - d.InFlight, d.InFlight, d.Dequeued + uint64(d.InFlight), d.Enqueued, d.Dequeued}
	}
	held := uint64(s.Unacknowledged)
	return figures{0, int64(held), s.Delivered, s.Delivered, s.Delivered - min(held, s.Delivered)}
}

func (s *subscriber) name(root jolokia.Name) jolokia.Name {
	id := s.ID
	if s.durable != nil {
		id = "Durable(" + s.ClientID + ":" + s.subscriptionName() + ")"
	}
	return destinationName(root, s.destination.String()).With("endpoint", "Consumer", "clientId", encode(cmp.Or(s.ClientID, s.Connection)), "consumerId", encode(id))
}

func (s *subscriber) bean(root jolokia.Name) jolokia.Bean {
	return subscriberKind.Bean(s.name(root), s)
}

func (s *Site) subscriberNames(root jolokia.Name, wanted func(*subscriber) bool) []jolokia.Name {
	names := []jolokia.Name{}
	for _, view := range s.subscribers() {
		if wanted(view) {
			names = append(names, view.name(root))
		}
	}
	return names
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

var subscriberKind = jolokia.Kind[*subscriber]{
	Class: "org.apache.activemq.broker.jmx.SubscriptionView",
	Attributes: map[string]func(*subscriber) any{
		"ClientId":                        func(s *subscriber) any { return s.ClientID },
		"ConnectionId":                    func(s *subscriber) any { return s.connectionID() },
		"UserName":                        func(s *subscriber) any { return orNull(s.User) },
		"SubscriptionName":                func(s *subscriber) any { return orNull(s.subscriptionName()) },
		"Selector":                        func(s *subscriber) any { return orNull(s.Selector) },
		"DestinationName":                 func(s *subscriber) any { return s.destination.Name },
		"DestinationQueue":                func(s *subscriber) any { return !s.destination.Kind.IsTopic() },
		"DestinationTopic":                func(s *subscriber) any { return s.destination.Kind.IsTopic() },
		"DestinationTemporary":            func(s *subscriber) any { return s.destination.Kind.IsTemporary() },
		"Active":                          func(s *subscriber) any { return s.active() },
		"Durable":                         func(s *subscriber) any { return s.durable != nil },
		"Exclusive":                       func(s *subscriber) any { return s.Exclusive },
		"SlowConsumer":                    func(s *subscriber) any { return s.State == report.HealthStuck },
		"PrefetchSize":                    func(s *subscriber) any { return s.Prefetch },
		"PendingQueueSize":                func(s *subscriber) any { return s.figures().Pending },
		"DispatchedQueueSize":             func(s *subscriber) any { return s.figures().InFlight },
		"MessageCountAwaitingAcknowledge": func(s *subscriber) any { return s.figures().InFlight },
		"DispatchedCounter":               func(s *subscriber) any { return s.figures().Dispatched },
		"EnqueueCounter":                  func(s *subscriber) any { return s.figures().Enqueued },
		"DequeueCounter":                  func(s *subscriber) any { return s.figures().Acknowledged },
	},
	Operations: map[string]func(*subscriber, jolokia.Arguments) (any, error){
		"destroy() void": func(s *subscriber, _ jolokia.Arguments) (any, error) {
			if s.durable == nil {
				return nil, jolokia.Invalid("only a durable subscription can be destroyed; stop the consumer's connection instead")
			}
			return nil, s.Admin.Remove(s.Context, s.durable.Name)
		},
	},
}
