// Package activemq shows a broker as ActiveMQ's monitoring tools expect one: as its beans and its XML pages.
package activemq

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/admin/internal/jolokia"
)

const domain = "org.apache.activemq"

// Site is a broker as one user sees it during one request.
type Site struct {
	Context context.Context
	Admin   *broker.Admin
	Facts   Facts

	// A bulk request would otherwise make these listings again for each of its parts.
	destinations  []report.Destination
	subscriptions []report.Subscription
	consumers     []report.Consumer
	connections   []report.Connection
	total         *report.Statistics
}

// Facts are what the beans tell beyond the broker's listings. Sizes are in bytes.
type Facts struct {
	Name, ID, Version       string
	Started                 time.Time
	URLs                    []string
	StoreUsed, StoreLimit   int64
	MemoryUsed, MemoryLimit int64
	// Worries are the problems that keep the leader from taking sends.
	Worries []report.Problem
}

// Forget drops the listings, after an operation has changed something.
func (s *Site) Forget() {
	s.destinations, s.subscriptions, s.consumers, s.connections, s.total = nil, nil, nil, nil, nil
}

func remembered[T any](list *[]T, fetch func() []T, key func(T) string) []T {
	if *list == nil {
		*list = append([]T{}, fetch()...)
		slices.SortFunc(*list, func(a, b T) int { return strings.Compare(key(a), key(b)) })
	}
	return *list
}

// within finds nothing for a pattern that is refused.
func (s *Site) within(pattern string) []report.Destination {
	page, _, _ := s.Admin.ListDestinations(report.Listing{Within: pattern, AllTopics: true})
	return page.Items
}

func (s *Site) allDestinations() []report.Destination {
	return remembered(&s.destinations, func() []report.Destination { return s.within("") },
		func(d report.Destination) string { return d.Name })
}

func (s *Site) allConsumers() []report.Consumer {
	return remembered(&s.consumers, func() []report.Consumer { all, _ := s.Admin.Consumers(""); return all },
		func(c report.Consumer) string { return c.ID })
}

func (s *Site) allSubscriptions() []report.Subscription {
	return remembered(&s.subscriptions, s.Admin.Subscriptions, func(d report.Subscription) string { return d.Name })
}

func (s *Site) allConnections() []report.Connection {
	return remembered(&s.connections, s.Admin.Connections, func(c report.Connection) string { return c.ID })
}

const subscriptionPrefix = "subscription://"

// ofKind returns the queues or the topics, say.
func (s *Site) ofKind(kind message.DestinationKind) (found []report.Destination) {
	known := map[string]bool{}
	for _, d := range s.allDestinations() {
		if strings.HasPrefix(d.Name, kind.String()+"://") {
			found, known[d.Name] = append(found, d), true
		}
	}
	if kind != message.Topic {
		return found
	}
	for _, subscription := range s.allSubscriptions() { // Their topics exist, though nothing may have been published yet.
		for _, topic := range subscription.Topics {
			if !known[topic] {
				found, known[topic] = append(found, report.Destination{Name: topic}), true
			}
		}
	}
	return found
}

var destinationTypes = map[message.DestinationKind]string{
	message.Queue: "Queue", message.Topic: "Topic", message.TempQueue: "TempQueue", message.TempTopic: "TempTopic",
}

// encode writes text as ActiveMQ does within an object name.
var encode = strings.NewReplacer(":", "_", ",", "_", "'", "_", `"`, "_", "?", "&qe;", "=", "&amp;", "*", "&ast;").Replace

func destinationName(root jolokia.Name, text string) jolokia.Name {
	d := message.ParseDestination(text)
	return root.With("destinationType", destinationTypes[d.Kind], "destinationName", encode(d.Name))
}

// Beans returns the beans that a pattern could match. They have whichever broker name it asks for.
func (s *Site) Beans(pattern jolokia.Name) []jolokia.Bean {
	name, asked := pattern.Fixed("brokerName")
	if !asked {
		name = encode(s.Facts.Name)
	}
	root := jolokia.Name{Domain: domain, Properties: map[string]string{"type": "Broker", "brokerName": name}}
	beans := []jolokia.Bean{brokerKind.Bean(root, brokerView{s, root}), healthKind.Bean(root.With("service", "Health"), s)}
	for kind, text := range destinationTypes {
		if pattern.Allows("destinationType", text) {
			beans = append(beans, s.destinationBeans(root, kind, pattern)...)
		}
	}
	if pattern.Allows("endpoint", "Consumer") {
		for _, view := range s.subscribers() {
			beans = append(beans, view.bean(root))
		}
	}
	if pattern.Allows("connector", "clientConnectors") {
		beans = append(beans, s.connectorBeans(root)...)
	}
	return beans
}

func (s *Site) destinationBeans(root jolokia.Name, kind message.DestinationKind, pattern jolokia.Name) (beans []jolokia.Bean) {
	var found []report.Destination
	if name, ok := pattern.Fixed("destinationName"); ok { // An autoscaler's question costs the same at any size.
		wanted := message.Destination{Kind: kind, Name: name}.String()
		found = slices.DeleteFunc(s.within(wanted), func(d report.Destination) bool { return d.Name != wanted })
	}
	if len(found) == 0 {
		found = s.ofKind(kind)
	}
	class := &queueKind
	if kind.IsTopic() {
		class = &topicKind
	}
	all := sync.OnceValue(func() []report.Statistics { return s.statistics(found) })
	for i, d := range found {
		view := destinationView{s, root, d, func() *report.Statistics { return &all()[i] }}
		beans = append(beans, class.Bean(destinationName(root, d.Name), view))
	}
	return beans
}

func (s *Site) statistics(of []report.Destination) []report.Statistics {
	names := make([]string, len(of))
	for i := range of {
		names[i] = of[i].Name
	}
	return s.Admin.Statistics(names)
}

func percent(part, whole int64) int {
	return int(100 * float64(part) / float64(cmp.Or(whole, max(part, 1))))
}

// Changes reports whether an operation belongs in the log of who changed what. Sends do not.
func Changes(operation string) bool {
	others := []string{"browse", "get", "health", "connectionCount", "send"}
	return !slices.ContainsFunc(others, func(prefix string) bool { return strings.HasPrefix(operation, prefix) })
}
