package activemq

import (
	"maps"
	"time"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/admin/internal/jolokia"
)

type destinationView struct {
	*Site
	root jolokia.Name
	report.Destination
	figures func() *report.Statistics
}

type (
	attributes = map[string]func(destinationView) any
	operation  = func(destinationView, jolokia.Arguments) (any, error)
)

var destinationAttributes = attributes{
	"Name":               func(d destinationView) any { return message.ParseDestination(d.Name).Name },
	"QueueSize":          func(d destinationView) any { return d.Messages },
	"EnqueueCount":       func(d destinationView) any { return d.figures().Enqueued },
	"DequeueCount":       func(d destinationView) any { return d.figures().Dequeued },
	"DispatchCount":      func(d destinationView) any { return d.figures().Dispatched },
	"InFlightCount":      func(d destinationView) any { return d.InFlight },
	"ExpiredCount":       func(d destinationView) any { return d.figures().Expired },
	"ConsumerCount":      func(d destinationView) any { return int64(d.Consumers) },
	"ProducerCount":      func(d destinationView) any { return int64(d.figures().Producers) },
	"AverageEnqueueTime": func(d destinationView) any { return d.figures().Waits.Average() },
	"MinEnqueueTime":     func(d destinationView) any { return d.figures().Waits.Least },
	"MaxEnqueueTime":     func(d destinationView) any { return d.figures().Waits.Most },
	"StoreMessageSize":   func(d destinationView) any { return d.Bytes },
	"AverageMessageSize": func(d destinationView) any { return d.Bytes / max(d.Messages, 1) },
	// Waiting messages are on disk, so a destination has no share of the memory to fill.
	"MemoryPercentUsage":   func(destinationView) any { return 0 },
	"MemoryUsageByteCount": func(destinationView) any { return int64(0) },
	"DLQ":                  func(d destinationView) any { return d.State == report.HealthDeadLetters },
	"Subscriptions": func(d destinationView) any {
		return d.subscriberNames(d.root, func(s *subscriber) bool { return s.destination.String() == d.Name })
	},
}

var destinationOperations = map[string]operation{
	"resetStatistics() void": func(d destinationView, _ jolokia.Arguments) (any, error) {
		return nil, d.Admin.ResetStatistics(d.Name)
	},
	"sendTextMessage(java.lang.String) java.lang.String": func(d destinationView, a jolokia.Arguments) (any, error) {
		return d.send(nil, a.Text(0))
	},
	"sendTextMessage(java.util.Map,java.lang.String) java.lang.String": func(d destinationView, a jolokia.Arguments) (any, error) {
		return d.send(a[0], a.Text(1))
	},
	// The user who logged in to the admin port is the sender, whichever one these name.
	"sendTextMessage(java.lang.String,java.lang.String,java.lang.String) java.lang.String": func(d destinationView, a jolokia.Arguments) (any, error) {
		return d.send(nil, a.Text(0))
	},
	"sendTextMessage(java.util.Map,java.lang.String,java.lang.String,java.lang.String) java.lang.String": func(d destinationView, a jolokia.Arguments) (any, error) {
		return d.send(a[0], a.Text(1))
	},
}

var topicKind = jolokia.Kind[destinationView]{
	Class: "org.apache.activemq.broker.jmx.TopicView", Attributes: destinationAttributes, Operations: destinationOperations,
}

var queueKind = jolokia.Kind[destinationView]{
	Class: "org.apache.activemq.broker.jmx.QueueView",
	Attributes: joined(destinationAttributes, attributes{
		"Paused": func(d destinationView) any { return d.Paused },
		"FirstMessageTimestamp": func(d destinationView) any {
			if d.Messages == 0 {
				return int64(0)
			}
			return time.Now().UnixMilli() - int64(d.OldestAge*1000)
		},
	}),
	Operations: joined(destinationOperations, map[string]operation{
		"pause() void": func(d destinationView, _ jolokia.Arguments) (any, error) {
			return nil, d.Admin.SetPaused(d.Context, d.Name, true)
		},
		"resume() void": func(d destinationView, _ jolokia.Arguments) (any, error) {
			return nil, d.Admin.SetPaused(d.Context, d.Name, false)
		},

		"purge() void": work{do: remove, result: nothing}.run,
		"removeMessage(java.lang.String) boolean":          work{do: remove, pick: byID, result: whether}.run,
		"removeMatchingMessages(java.lang.String) int":     work{do: remove, pick: bySelector}.run,
		"removeMatchingMessages(java.lang.String,int) int": work{do: remove, pick: bySelector, limited: true}.run,

		"moveMessageTo(java.lang.String,java.lang.String) boolean":          work{do: move, pick: byID, result: whether}.run,
		"moveMatchingMessagesTo(java.lang.String,java.lang.String) int":     work{do: move, pick: bySelector}.run,
		"moveMatchingMessagesTo(java.lang.String,java.lang.String,int) int": work{do: move, pick: bySelector, limited: true}.run,

		"copyMessageTo(java.lang.String,java.lang.String) boolean":          work{do: duplicate, pick: byID, result: whether}.run,
		"copyMatchingMessagesTo(java.lang.String,java.lang.String) int":     work{do: duplicate, pick: bySelector}.run,
		"copyMatchingMessagesTo(java.lang.String,java.lang.String,int) int": work{do: duplicate, pick: bySelector, limited: true}.run,

		"retryMessages() int":                    work{do: replay}.run,
		"retryMessage(java.lang.String) boolean": work{do: replay, pick: byID, result: whether}.run,

		"browse() [Ljavax.management.openmbean.CompositeData;": func(d destinationView, _ jolokia.Arguments) (any, error) {
			return d.browse("")
		},
		"browse(java.lang.String) [Ljavax.management.openmbean.CompositeData;": func(d destinationView, a jolokia.Arguments) (any, error) {
			return d.browse(a.Text(0))
		},
		"getMessage(java.lang.String) javax.management.openmbean.CompositeData": func(d destinationView, a jolokia.Arguments) (any, error) {
			found, err := d.browse(byID(a.Text(0)))
			if len(found) == 0 {
				return nil, err
			}
			return found[0], err
		},
	}),
}

func joined[V any](a, b map[string]V) map[string]V {
	both := maps.Clone(a)
	maps.Copy(both, b)
	return both
}
