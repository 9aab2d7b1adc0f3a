package activemq

import (
	"encoding/xml"

	"github.com/ferrymq/ferry/fsm/message"
)

// Pages are the web console's XML pages by their file names. Each returns what to encode.
var Pages = map[string]func(*Site) any{
	"queues.jsp":      func(s *Site) any { return s.destinationPage(message.Queue) },
	"topics.jsp":      func(s *Site) any { return s.destinationPage(message.Topic) },
	"subscribers.jsp": (*Site).subscriberPage,
}

type page[T any] struct {
	XMLName xml.Name
	Items   []T
}

type destinationElement struct {
	XMLName xml.Name
	Name    string           `xml:"name,attr"`
	Stats   destinationStats `xml:"stats"`
}

type destinationStats struct {
	Size      int64  `xml:"size,attr"`
	Consumers int    `xml:"consumerCount,attr"`
	Enqueued  uint64 `xml:"enqueueCount,attr"`
	Dequeued  uint64 `xml:"dequeueCount,attr"`
}

func (s *Site) destinationPage(kind message.DestinationKind) any {
	all := page[destinationElement]{XMLName: xml.Name{Local: kind.String() + "s"}}
	destinations := s.ofKind(kind)
	for i, figures := range s.statistics(destinations) {
		d := &destinations[i]
		all.Items = append(all.Items, destinationElement{
			xml.Name{Local: kind.String()}, message.ParseDestination(d.Name).Name, destinationStats{d.Messages, d.Consumers, figures.Enqueued, figures.Dequeued},
		})
	}
	return all
}

type subscriberElement struct {
	XMLName          xml.Name `xml:"subscriber"`
	ClientID         string   `xml:"clientId,attr"`
	SubscriptionName string   `xml:"subscriptionName,attr"`
	ConnectionID     string   `xml:"connectionId,attr"`
	DestinationName  string   `xml:"destinationName,attr"`
	Selector         string   `xml:"selector,attr"`
	Active           string   `xml:"active,attr"`
	Stats            figures  `xml:"stats"`
}

// subscriberPage lists the topics' subscribers, durable or not.
func (s *Site) subscriberPage() any {
	all := page[subscriberElement]{XMLName: xml.Name{Local: "subscribers"}}
	for _, view := range s.subscribers() {
		if view.destination.Kind == message.Topic {
			all.Items = append(all.Items, subscriberElement{
				ClientID: view.ClientID, SubscriptionName: view.subscriptionName(), ConnectionID: view.connectionID(),
				DestinationName: view.destination.Name, Selector: view.Selector, Stats: view.figures(),
				Active: map[bool]string{true: "yes", false: "no"}[view.active()],
			})
		}
	}
	return all
}
