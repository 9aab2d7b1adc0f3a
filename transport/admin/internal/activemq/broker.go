package activemq

import (
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/admin/internal/jolokia"
)

type brokerView struct {
	*Site
	root jolokia.Name
}

var brokerKind = jolokia.Kind[brokerView]{
	Class: "org.apache.activemq.broker.jmx.BrokerView",
	Attributes: map[string]func(brokerView) any{
		"BrokerName":        func(b brokerView) any { return b.root.Properties["brokerName"] },
		"BrokerId":          func(b brokerView) any { return b.Facts.ID },
		"BrokerVersion":     func(b brokerView) any { return b.Facts.Version },
		"Uptime":            func(b brokerView) any { return report.Span(time.Since(b.Facts.Started)) },
		"UptimeMillis":      func(b brokerView) any { return time.Since(b.Facts.Started).Milliseconds() },
		"Slave":             func(brokerView) any { return false }, // It is the leader that answers.
		"Persistent":        func(brokerView) any { return true },
		"StatisticsEnabled": func(brokerView) any { return true },

		"TotalMessageCount":       func(b brokerView) any { return b.messageCount() },
		"TotalEnqueueCount":       func(b brokerView) any { return b.totals().Enqueued },
		"TotalDequeueCount":       func(b brokerView) any { return b.totals().Dequeued },
		"TotalConsumerCount":      func(b brokerView) any { return len(b.allConsumers()) },
		"TotalProducerCount":      func(b brokerView) any { return int64(b.totals().Producers) },
		"CurrentConnectionsCount": func(b brokerView) any { return len(b.allConnections()) },
		"TotalQueuesCount":        func(b brokerView) any { return len(b.ofKind(message.Queue)) },
		"TotalTopicsCount":        func(b brokerView) any { return len(b.ofKind(message.Topic)) },

		"StoreLimit":         func(b brokerView) any { return b.Facts.StoreLimit },
		"StorePercentUsage":  func(b brokerView) any { return percent(b.Facts.StoreUsed, b.Facts.StoreLimit) },
		"MemoryLimit":        func(b brokerView) any { return b.Facts.MemoryLimit },
		"MemoryPercentUsage": func(b brokerView) any { return percent(b.Facts.MemoryUsed, b.Facts.MemoryLimit) },
		// There is one store, which has what ActiveMQ keeps in its temporary and its scheduler's store too.
		"TempLimit":                     func(brokerView) any { return int64(0) },
		"TempPercentUsage":              func(brokerView) any { return 0 },
		"JobSchedulerStorePercentUsage": func(b brokerView) any { return percent(b.Facts.StoreUsed, b.Facts.StoreLimit) },

		"Queues":          func(b brokerView) any { return b.names(message.Queue) },
		"Topics":          func(b brokerView) any { return b.names(message.Topic) },
		"TemporaryQueues": func(b brokerView) any { return b.names(message.TempQueue) },
		"TemporaryTopics": func(b brokerView) any { return b.names(message.TempTopic) },
		"QueueSubscribers": func(b brokerView) any {
			return b.subscriberNames(b.root, func(s *subscriber) bool { return s.destination.Kind == message.Queue })
		},
		"TopicSubscribers": func(b brokerView) any {
			return b.subscriberNames(b.root, func(s *subscriber) bool { return s.destination.Kind == message.Topic && s.durable == nil })
		},
		"DurableTopicSubscribers": func(b brokerView) any {
			return b.subscriberNames(b.root, func(s *subscriber) bool { return s.durable != nil && s.active() })
		},
		"InactiveDurableTopicSubscribers": func(b brokerView) any {
			return b.subscriberNames(b.root, func(s *subscriber) bool { return !s.active() })
		},
		"TransportConnectors": func(b brokerView) any { return b.connectors() },
	},
	Operations: map[string]func(brokerView, jolokia.Arguments) (any, error){
		"resetStatistics() void": func(b brokerView, _ jolokia.Arguments) (any, error) { return nil, b.Admin.ResetAllStatistics() },
		"addQueue(java.lang.String) void": func(b brokerView, a jolokia.Arguments) (any, error) {
			return nil, b.Admin.Create(b.Context, "queue://"+a.Text(0))
		},
		"addTopic(java.lang.String) void": func(b brokerView, a jolokia.Arguments) (any, error) {
			return nil, b.Admin.Create(b.Context, "topic://"+a.Text(0))
		},
		"removeQueue(java.lang.String) void": func(b brokerView, a jolokia.Arguments) (any, error) {
			return nil, b.Admin.Remove(b.Context, "queue://"+a.Text(0))
		},
		"removeTopic(java.lang.String) void": func(b brokerView, a jolokia.Arguments) (any, error) {
			return nil, b.Admin.Remove(b.Context, "topic://"+a.Text(0))
		},
		"destroyDurableSubscriber(java.lang.String,java.lang.String) void": func(b brokerView, a jolokia.Arguments) (any, error) {
			return nil, b.Admin.Remove(b.Context, subscriptionPrefix+url.PathEscape(a.Text(0))+"/"+url.PathEscape(a.Text(1)))
		},
		"getTransportConnectorByType(java.lang.String) java.lang.String": func(b brokerView, a jolokia.Arguments) (any, error) {
			for _, address := range b.Facts.URLs {
				if strings.HasPrefix(address, a.Text(0)+"://") {
					return address, nil
				}
			}
			return nil, nil
		},
	},
}

func (s *Site) messageCount() (count int64) {
	for _, d := range s.allDestinations() {
		count += d.Messages
	}
	return count
}

func (s *Site) totals() *report.Statistics {
	if s.total == nil {
		s.total = new(report.Statistics)
		for kind := range destinationTypes {
			for _, figures := range s.statistics(s.ofKind(kind)) {
				s.total.Add(&figures)
			}
		}
	}
	return s.total
}

func (b brokerView) names(kind message.DestinationKind) []jolokia.Name {
	names := []jolokia.Name{}
	for _, d := range b.ofKind(kind) {
		names = append(names, destinationName(b.root, d.Name))
	}
	return names
}

var healthKind = jolokia.Kind[*Site]{
	Class:      "org.apache.activemq.broker.jmx.HealthView",
	Attributes: map[string]func(*Site) any{"CurrentStatus": func(s *Site) any { return s.healthStatus() }},
	Operations: map[string]func(*Site, jolokia.Arguments) (any, error){
		"healthStatus() java.lang.String": func(s *Site, _ jolokia.Arguments) (any, error) { return s.healthStatus(), nil },
		"healthList() java.util.List": func(s *Site, _ jolokia.Arguments) (any, error) {
			list := []map[string]string{}
			for _, p := range s.Facts.Worries {
				list = append(list, map[string]string{"healthId": p.Condition, "level": "WARNING", "message": p.Text, "resource": p.Node})
			}
			return list, nil
		},
	},
}

func (s *Site) healthStatus() string {
	if len(s.Facts.Worries) == 0 {
		return "Good"
	}
	return fmt.Sprintf("Getting Worried { %s }", s.Facts.Worries[0].Text)
}
