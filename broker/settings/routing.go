// Package settings declares the routing, handling and plug-in settings of a broker, once for those
// who read them from a config and for the broker's insides. In each type the zero value is the default.
package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
)

// Routing says which other destinations get a copy of a message.
type Routing struct {
	// VirtualTopics come before DefaultVirtualTopic, which applies too unless NoDefaultVirtualTopic is set.
	VirtualTopics         []VirtualTopic
	NoDefaultVirtualTopic bool
	Forwards              []Forward
	Mirrors               []Mirror
	// Declared destinations exist from the start.
	Declared []message.Destination
}

// Keep says when a destination that forwards also gets the message itself.
type Keep string

// The choices of Keep. The empty one is KeepNever.
const (
	KeepNever     Keep = "never"
	KeepAlways    Keep = "always"
	KeepUnmatched Keep = "unmatched" // if no target wanted it
)

// Forward copies what is sent to some destinations to others. ActiveMQ calls it a composite queue or topic.
type Forward struct {
	From message.Destination // a name or pattern
	To   []Target
	Keep Keep
}

// Target is a destination that gets the messages which match its selector, or all.
type Target struct {
	Destination message.Destination
	Selector    string
}

// Check says what is wrong with a target.
func (t *Target) Check() error {
	if d := t.Destination; d.IsPattern() || d.IsComposite() || d.Kind.IsTemporary() {
		return fmt.Errorf("%q is not the name of one queue or topic", d)
	}
	_, err := selector.Parse(t.Selector)
	return errors.Join(t.Destination.Check(), err)
}

// Mirror copies what some queues get to the topics named Prefix, the queue's name and Postfix.
type Mirror struct {
	Queues          string // a name or pattern
	Prefix, Postfix string
}

// DefaultMirrorPrefix is ActiveMQ's.
const DefaultMirrorPrefix = "VirtualTopic.Mirror."

// Topic returns the topic that mirrors d, if one does.
func (m *Mirror) Topic(d message.Destination) (message.Destination, bool) {
	if !(message.Destination{Kind: message.Queue, Name: m.Queues}).Covers(d) || d.IsPattern() {
		return message.Destination{}, false
	}
	return message.Destination{Kind: message.Topic, Name: m.Prefix + d.Name + m.Postfix}, true
}

// CheckCycles names a way on which a message would come back to a destination that it has passed.
func (r *Routing) CheckCycles() error {
	clean := map[message.Destination]bool{}
	var visit func(way []message.Destination) error
	visit = func(way []message.Destination) error {
		last := way[len(way)-1]
		if first := slices.Index(way, last); first < len(way)-1 {
			var names []string
			for _, d := range way[first:] {
				names = append(names, d.String())
			}
			return fmt.Errorf("messages would go round in a circle: %s", strings.Join(names, " -> "))
		}
		if clean[last] {
			return nil
		}
		for _, next := range r.successors(last) {
			if err := visit(append(way, next)); err != nil {
				return err
			}
		}
		clean[last] = true
		return nil
	}
	for _, f := range r.Forwards {
		for _, t := range f.To {
			if err := visit([]message.Destination{t.Destination}); err != nil {
				return err
			}
		}
	}
	return nil
}

// successors returns where a message goes from d. Of a virtual topic's queues it knows those that a forward names.
func (r *Routing) successors(d message.Destination) (next []message.Destination) {
	virtual := r.AllVirtualTopics()
	for _, f := range r.Forwards {
		if f.From.Covers(d) {
			for _, t := range f.To {
				next = append(next, t.Destination)
			}
		}
		for _, v := range virtual {
			queues := message.Destination{Kind: message.Queue, Name: v.Prefix + d.Name + v.Postfix}
			if (message.Destination{Kind: message.Topic, Name: v.Topics}).Covers(d) && queues.Covers(f.From) {
				next = append(next, f.From)
			}
		}
	}
	for _, m := range r.Mirrors {
		if topic, ok := m.Topic(d); ok {
			next = append(next, topic)
		}
	}
	return next
}

// Overlap reports whether some destination matches both patterns.
func Overlap(a, b message.Destination) bool {
	if a.Kind != b.Kind {
		return false
	}
	for left, right, moreLeft, moreRight := a.Name, b.Name, true, true; moreLeft || moreRight; {
		var x, y string
		hasX, hasY := moreLeft, moreRight
		x, left, moreLeft = strings.Cut(left, ".")
		y, right, moreRight = strings.Cut(right, ".")
		if x == ">" || y == ">" {
			return true
		}
		if !hasX || !hasY || x != y && x != "*" && y != "*" {
			return false
		}
	}
	return true
}
