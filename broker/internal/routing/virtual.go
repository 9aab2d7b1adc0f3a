package routing

import (
	"strings"

	"github.com/ferrymq/ferry/fsm/message"
)

const virtualPrefix = "VirtualTopic."

// IsVirtual reports whether a topic also feeds consumer queues.
func IsVirtual(topic message.Destination) bool { return strings.HasPrefix(topic.Name, virtualPrefix) }

// VirtualSource returns the topic VirtualTopic.X that feeds the queue Consumer.NAME.VirtualTopic.X.
func VirtualSource(d message.Destination) (message.Destination, bool) {
	rest, ok := strings.CutPrefix(d.Name, "Consumer.")
	if !ok || d.Kind != message.Queue {
		return message.Destination{}, false
	}
	_, name, _ := strings.Cut(rest, ".")
	return Topic(name), IsVirtual(Topic(name))
}

// VirtualQueue returns the queue through which a consumer of Consumer.NAME.VirtualTopic.> reads a topic.
func VirtualQueue(pattern, topic message.Destination) (message.Destination, bool) {
	source, ok := VirtualSource(pattern)
	if !ok || !source.Covers(topic) {
		return message.Destination{}, false
	}
	d := message.Destination{Kind: message.Queue, Name: strings.TrimSuffix(pattern.Name, source.Name) + topic.Name}
	return d, CheckName(d) == nil
}
