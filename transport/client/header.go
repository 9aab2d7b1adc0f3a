package client

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/go-stomp/stomp/v3/frame"
)

const (
	durableHeader  = "activemq.subscriptionName"
	bodyKindHeader = "amq-msg-type"
)

// Header is a STOMP header for a send or a subscription: one of ActiveMQ's, such as
// correlation-id, reply-to or JMSXGroupID, or an application's own.
type Header struct{ Name, Value string }

// Priority sends a message with a priority from 0 to 9. Higher goes first, and the default is 4.
func Priority(priority int) Header { return Header{"priority", strconv.Itoa(priority)} }

// Expires sends a message that is dead-lettered if it is still waiting at t.
func Expires(t time.Time) Header { return Header{"expires", strconv.FormatInt(t.UnixMilli(), 10)} }

// Delay sends a message that is held back for d.
func Delay(d time.Duration) Header {
	return Header{"AMQ_SCHEDULED_DELAY", strconv.FormatInt(d.Milliseconds(), 10)}
}

// Text sends a UTF-8 body as text, which JMS consumers see as a TextMessage. The default is bytes.
func Text() Header { return Header{bodyKindHeader, "text"} }

// Selector subscribes to only the messages that match a JMS selector.
func Selector(condition string) Header { return Header{"selector", condition} }

// Durable subscribes to a topic under a name that collects messages while the client is away.
// It needs Options.ClientID.
func Durable(name string) Header { return Header{durableHeader, name} }

// Prefetch subscribes with at most n unacknowledged messages. The default is 1000 for a queue.
func Prefetch(n int) Header { return Header{"activemq.prefetchSize", strconv.Itoa(n)} }

// newFrame returns a frame that will ask for a receipt. That header comes first,
// so that even a broker that gives up on the rest can say which frame it refused.
func newFrame(command, destination string, headers []Header, own ...string) (*frame.Frame, error) {
	all := append(make([]string, 0, 12+len(own)+2*len(headers)), frame.Receipt, "", frame.Destination, stompName(destination))
	all = append(all, own...)
	for _, h := range headers {
		switch h.Name {
		case "", frame.Receipt, frame.Destination, frame.ContentLength, frame.Transaction, producerHeader, sequenceHeader:
			return nil, fmt.Errorf("the header %q cannot be set", h.Name)
		}
		all = append(all, h.Name, h.Value)
	}
	for _, text := range all {
		if strings.IndexByte(text, 0) >= 0 {
			return nil, fmt.Errorf("STOMP cannot carry the NUL in %.100q", text)
		}
	}
	return frame.New(command, all...), nil
}

// stompName spells queue://a and a bare name as /queue/a, which all brokers understand.
func stompName(destination string) string {
	if strings.HasPrefix(destination, "/") {
		return destination
	}
	if kind, name, ok := strings.Cut(destination, "://"); ok && (kind == "queue" || kind == "topic") {
		return "/" + kind + "/" + name
	}
	return "/queue/" + destination
}
