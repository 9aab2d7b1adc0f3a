package mqtt

import (
	"strings"
	"unsafe"

	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/mqtt/codec"
)

const sharePrefix = "$share/"

// prefixes let a topic name stand for another kind of destination, so that any reply address can be answered.
var prefixes = [...]string{
	message.Queue:     "$queue/",
	message.TempQueue: "$temp-queue/",
	message.TempTopic: "$temp-topic/",
}

// A comma would make a name a composite, so it is written %2C. To keep that text itself apart, it
// becomes %252C, which in turn becomes %25252C, and so on. No other percent sign is touched.
const (
	escapedComma   = "%2C"
	escapedPercent = "%25"
)

func startsWithEscapedComma(text string) bool {
	text, ok := strings.CutPrefix(text, "%")
	for ok && strings.HasPrefix(text, "25") {
		text = text[2:]
	}
	return ok && strings.HasPrefix(text, "2C")
}

// appendName appends the broker's name for an MQTT topic or filter. As in ActiveMQ, the separators
// and wildcards of the two trade places.
func appendName(dst []byte, topic string) []byte {
	for i := range len(topic) {
		switch c := topic[i]; c {
		case '/':
			dst = append(dst, '.')
		case '.':
			dst = append(dst, '/')
		case '+':
			dst = append(dst, '*')
		case '*':
			dst = append(dst, '+')
		case '#':
			dst = append(dst, '>')
		case '>':
			dst = append(dst, '#')
		case ',':
			dst = append(dst, escapedComma...)
		default:
			if c == '%' && startsWithEscapedComma(topic[i:]) {
				dst = append(dst, escapedPercent...)
			} else {
				dst = append(dst, c)
			}
		}
	}
	return dst
}

// appendTopic undoes appendName. Another protocol's name may have a * or > within a segment, which
// stays as it is, since no topic name may hold a + or #.
func appendTopic(dst []byte, d message.Destination) []byte {
	dst = append(dst, prefixes[d.Kind]...)
	for i := 0; i < len(d.Name); i++ {
		c := d.Name[i]
		switch c {
		case '.':
			c = '/'
		case '/':
			c = '.'
		case '+':
			c = '*'
		case '#':
			c = '>'
		case '%':
			if strings.HasPrefix(d.Name[i:], escapedComma) {
				c, i = ',', i+2
			} else if startsWithEscapedComma(d.Name[i:]) {
				i += 2
			}
		}
		dst = append(dst, c)
	}
	return dst
}

func cutKind(topic string) (message.DestinationKind, string) {
	if strings.HasPrefix(topic, "$") {
		for kind, prefix := range prefixes {
			if name, ok := strings.CutPrefix(topic, prefix); ok && prefix != "" {
				return message.DestinationKind(kind), name
			}
		}
	}
	return message.Topic, topic
}

// appendDestination appends the name that topic stands for, and returns a destination that points to it.
func appendDestination(dst []byte, topic string) ([]byte, message.Destination) {
	kind, topic := cutKind(topic)
	start := len(dst)
	dst = appendName(dst, topic)
	return dst, message.Destination{Kind: kind, Name: unsafe.String(unsafe.SliceData(dst[start:]), len(dst)-start)}
}

func checkTopic(topic string) error {
	switch {
	case topic == "":
		return codec.Errorf(codec.ProtocolError, "the topic name is empty")
	case strings.IndexByte(topic, '+') >= 0 || strings.IndexByte(topic, '#') >= 0:
		return codec.Errorf(codec.BadTopicName, "the topic name %.100q has a wildcard", topic)
	}
	return nil
}

// parseFilter returns the broker's pattern for a topic filter, and whether it is shared.
func parseFilter(filter string) (pattern string, shared bool, err error) {
	refuse := func(problem string) (string, bool, error) {
		return "", false, codec.Errorf(codec.BadTopicFilter, "the topic filter %.100q %s", filter, problem)
	}
	levels, shared := strings.CutPrefix(filter, sharePrefix)
	if shared {
		var group string
		if group, levels, _ = strings.Cut(levels, "/"); group == "" || strings.ContainsAny(group, "+#") {
			return refuse("needs a share name without wildcards")
		}
	}
	if levels == "" {
		return refuse("names no topic")
	}
	if kind, _ := cutKind(levels); kind != message.Topic {
		return refuse("names a " + kind.String() + ", to which MQTT can only publish")
	}
	if strings.Contains(levels[:len(levels)-1], "#") {
		return refuse("goes on after #")
	}
	for level := range strings.SplitSeq(levels, "/") {
		if len(level) > 1 && strings.ContainsAny(level, "+#") {
			return refuse("has a wildcard that is not a whole level")
		}
	}
	return string(appendName(nil, levels)), shared, nil
}

func topicNamed(name string) message.Destination {
	return message.Destination{Kind: message.Topic, Name: name}
}
