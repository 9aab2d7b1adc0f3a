package settings

import (
	"errors"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm/message"
)

// VirtualTopic makes each of some topics feed the queues named Prefix, the topic's name and Postfix.
type VirtualTopic struct {
	Topics          string // a name or pattern
	Prefix, Postfix string // in which a segment may be *
	// SelectorAware gives a queue only what one of its consumers would take.
	SelectorAware bool
	// RememberSelectors counts the selectors of consumers that have left.
	RememberSelectors bool
	// Local leaves out messages that came over a bridge.
	Local bool
	// SkipFullQueues leaves out a queue that is at its limit, instead of holding the sender.
	SkipFullQueues bool
	// KeepDestination delivers the copies as coming from the topic.
	KeepDestination bool
	// QueueRightSuffices lets a user read a queue without the right to read its topic.
	QueueRightSuffices bool
}

// DefaultVirtualTopic returns ActiveMQ's own: VirtualTopic.X feeds Consumer.NAME.VirtualTopic.X.
func DefaultVirtualTopic() VirtualTopic {
	return VirtualTopic{Topics: "VirtualTopic.>", Prefix: "Consumer.*."}
}

// Check says why the queues of a virtual topic could not be told from their names.
func (v *VirtualTopic) Check() error {
	for segment := range strings.SplitSeq(v.Prefix+"topic"+v.Postfix, ".") {
		if segment != "*" && strings.ContainsAny(segment, "*>,") {
			return errors.New(`in a prefix or postfix * stands for one whole segment, as in "Consumer.*.", and there is no other wildcard`)
		}
	}
	return nil
}

// Source divides the name or pattern of a queue that v feeds: the topic, and the two parts around it, which name the consumer.
func (v *VirtualTopic) Source(queue message.Destination) (before, topic, after string, ok bool) {
	if queue.Kind != message.Queue {
		return "", "", "", false
	}
	rest := queue.Name
	for prefix, more := v.Prefix, true; more; {
		var want, got string
		if want, prefix, more = strings.Cut(prefix, "."); !more {
			rest, ok = strings.CutPrefix(rest, want)
		} else if got, rest, ok = strings.Cut(rest, "."); ok {
			ok = got == want || want == "*" && got != ">"
		}
		if !ok {
			return "", "", "", false
		}
	}
	before, topic = queue.Name[:len(queue.Name)-len(rest)], rest
	for postfix := v.Postfix; postfix != "" && ok; {
		wantAt, gotAt := strings.LastIndexByte(postfix, '.'), strings.LastIndexByte(topic, '.')
		if wantAt < 0 {
			topic, ok = strings.CutSuffix(topic, postfix)
			break
		}
		if ok = gotAt >= 0 && (postfix[wantAt:] == ".*" || postfix[wantAt:] == topic[gotAt:]); ok {
			postfix, topic = postfix[:wantAt], topic[:gotAt]
		}
	}
	ok = ok && topic != "" && message.Destination{Kind: message.Topic, Name: v.Topics}.Covers(message.Destination{Kind: message.Topic, Name: topic})
	return before, topic, rest[len(topic):], ok
}

// AllVirtualTopics returns the virtual topics in force, in order of precedence.
func (r *Routing) AllVirtualTopics() []VirtualTopic {
	if r.NoDefaultVirtualTopic {
		return r.VirtualTopics
	}
	return append(slices.Clip(r.VirtualTopics), DefaultVirtualTopic())
}

// FeedsPattern reports whether a pattern is itself a queue, that of one consumer for several virtual topics.
func (r *Routing) FeedsPattern(pattern message.Destination) bool {
	return slices.ContainsFunc(r.AllVirtualTopics(), func(v VirtualTopic) bool {
		before, _, after, ok := v.Source(pattern)
		return ok && !strings.ContainsAny(before+after, "*>")
	})
}
