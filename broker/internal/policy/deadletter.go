package policy

import (
	"cmp"
	"strings"

	"github.com/ferrymq/ferry/fsm/message"
)

// DeadLetterTarget returns where the dead letters of origin go. Subscriber is CLIENT:NAME for a durable subscription.
func (p *Policy) DeadLetterTarget(origin message.Destination, subscriber string) message.Destination {
	target := message.Destination{Kind: message.Queue, Name: p.DeadLetterQueue}
	if p.DeadLetterToTopic.Value {
		target.Kind = message.Topic
	}
	if p.DeadLetter != Individual || origin.Kind.IsTemporary() {
		return target
	}
	prefix, suffix := "ActiveMQ.DLQ.Queue.", p.DeadLetterSuffix.Value
	if origin.Kind == message.Topic {
		prefix = "ActiveMQ.DLQ.Topic."
	}
	if prefix = cmp.Or(p.DeadLetterPrefix, prefix); p.NoDeadLetterPrefix.Value {
		prefix = ""
	}
	// What fails in a dead-letter queue stays there, or the names would grow without end.
	marked := prefix+suffix != "" && strings.HasPrefix(origin.Name, prefix) && strings.HasSuffix(origin.Name, suffix)
	if origin.Kind == message.Queue && (marked || strings.HasPrefix(origin.Name, "ActiveMQ.DLQ")) {
		return origin
	}
	name := origin.Name
	if subscriber != "" && p.DeadLetterPerSubscriber.Value {
		name += "." + subscriber
	}
	target.Name = prefix + oneName.Replace(name) + suffix
	return target
}

// A subscription's pattern or name must not turn the name of its dead letter queue into a pattern or a composite.
var oneName = strings.NewReplacer("*", "_", ">", "_", ",", "_")

// Discards reports whether such a message gets no dead letter, wherever it waited.
func (p *Policy) Discards(persistent, expired bool) bool {
	return p.DeadLetter == Discard || !persistent && p.DiscardNonPersistent.Value || expired && p.DiscardExpired.Value
}

// DeadLetterDeadline returns when a dead letter made now expires, or zero.
func (p *Policy) DeadLetterDeadline(now int64) int64 {
	if p.DeadLetterTTL.Value == 0 {
		return 0
	}
	return now + p.DeadLetterTTL.Value.Milliseconds()
}
