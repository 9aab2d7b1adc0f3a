package routing

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
)

// Subscriber is a subscription to topics as publishers see it. Target is what gets the messages.
type Subscriber[T any] struct {
	Target   T
	Selector *selector.Selector

	// visit tells whether the present search has already found it.
	visit         uint64
	subscriptions []*subscription[T]
	byPattern     map[message.Destination]*subscription[T] // the same, once one of many has been looked for
	size          int                                      // of their filters in a record
}

// Topics returns the names and patterns that it subscribes to.
func (s *Subscriber[T]) Topics() (topics []message.Destination) {
	for _, sub := range s.subscriptions {
		topics = append(topics, sub.topic())
	}
	return topics
}

// subscription is one of a subscriber's names or patterns.
type subscription[T any] struct {
	fsm.Filter
	kind  message.DestinationKind
	place int // of its entry among those for the same pattern
}

func (s *subscription[T]) topic() message.Destination {
	return message.Destination{Kind: s.kind, Name: s.Pattern}
}

// entry is a subscription as a search meets it.
type entry[T any] struct {
	subscriber   *Subscriber[T]
	subscription *subscription[T]
	noLocal      bool
}

// without returns a list whose last entry has taken the place of a subscription's.
func without[T any](entries []entry[T], sub *subscription[T]) []entry[T] {
	last := len(entries) - 1
	entries[last].subscription.place = sub.place
	entries[sub.place], entries[last] = entries[last], entry[T]{}
	return entries[:last]
}

// Index finds a topic's subscribers without looking at the others. The zero value is empty.
type Index[T any] struct {
	exact    map[message.Destination][]entry[T]
	patterns patternNode[T]
	visits   uint64
}

// patternNode is a tree of the segments of patterns.
type patternNode[T any] struct {
	children map[string]*patternNode[T]
	entries  []entry[T]
}

// segmentsOf stops at >, which makes anything after it meaningless.
func segmentsOf(pattern string) []string {
	segments := strings.Split(pattern, ".")
	if i := slices.Index(segments, ">"); i >= 0 {
		return segments[:i+1]
	}
	return segments
}

// Add subscribes s to one more name or pattern, and keeps that one's memory.
func (x *Index[T]) Add(s *Subscriber[T], pattern message.Destination, noLocal bool) {
	x.add(s, pattern.Kind, fsm.Filter{Pattern: pattern.Name, NoLocal: noLocal})
}

func (x *Index[T]) add(s *Subscriber[T], kind message.DestinationKind, f fsm.Filter) {
	sub := &subscription[T]{Filter: f, kind: kind}
	e, pattern := entry[T]{s, sub, f.NoLocal}, sub.topic()
	if s.subscriptions, s.size = append(s.subscriptions, sub), s.size+sizeOf(f); s.byPattern != nil {
		s.byPattern[pattern] = sub
	}
	if !pattern.IsPattern() {
		if x.exact == nil {
			x.exact = map[message.Destination][]entry[T]{}
		}
		sub.place, x.exact[pattern] = len(x.exact[pattern]), append(x.exact[pattern], e)
		return
	}
	node := &x.patterns
	for _, segment := range segmentsOf(pattern.Name) {
		if node.children == nil {
			node.children = map[string]*patternNode[T]{}
		}
		if node.children[segment] == nil {
			node.children[segment] = new(patternNode[T])
		}
		node = node.children[segment]
	}
	sub.place, node.entries = len(node.entries), append(node.entries, e)
}

// Replace subscribes s to the filters and nothing else.
func (x *Index[T]) Replace(s *Subscriber[T], filters []fsm.Filter) {
	x.Remove(s)
	for _, f := range filters {
		x.add(s, message.Topic, f)
	}
}

// Remove ends all of s's subscriptions.
func (x *Index[T]) Remove(s *Subscriber[T]) {
	for _, sub := range s.subscriptions {
		x.unlist(s, sub)
	}
	s.subscriptions, s.byPattern = nil, nil
}

// unlist hides a subscription from searches.
func (x *Index[T]) unlist(s *Subscriber[T], sub *subscription[T]) {
	s.size -= sizeOf(sub.Filter)
	if pattern := sub.topic(); pattern.IsPattern() {
		x.patterns.remove(segmentsOf(pattern.Name), sub)
	} else if x.exact[pattern] = without(x.exact[pattern], sub); len(x.exact[pattern]) == 0 {
		delete(x.exact, pattern)
	}
}

func (n *patternNode[T]) remove(segments []string, sub *subscription[T]) {
	if len(segments) == 0 {
		n.entries = without(n.entries, sub)
	} else if child := n.children[segments[0]]; child != nil {
		if child.remove(segments[1:], sub); len(child.entries) == 0 && len(child.children) == 0 {
			delete(n.children, segments[0])
		}
	}
}

// Match visits once every subscriber that wants a message sent to a topic.
// isLocal says whether the message is that subscriber's own.
func (x *Index[T]) Match(topic message.Destination, m *message.Message, isLocal func(T) bool, visit func(T)) {
	x.visits++
	x.search(topic, func(entries []entry[T]) {
		for _, e := range entries {
			s := e.subscriber
			if s.visit == x.visits || e.noLocal && isLocal(s.Target) {
				continue
			}
			if s.visit = x.visits; s.Selector.Matches(m, 0) {
				visit(s.Target)
			}
		}
	})
}

// Subscribers returns all who subscribe to a topic, whatever their selectors.
func (x *Index[T]) Subscribers(topic message.Destination) (targets []T) {
	x.visits++
	x.search(topic, func(entries []entry[T]) {
		for _, e := range entries {
			if s := e.subscriber; s.visit != x.visits {
				s.visit, targets = x.visits, append(targets, s.Target)
			}
		}
	})
	return targets
}

// search shows consider the entries whose pattern matches a topic. A subscriber may have several.
func (x *Index[T]) search(topic message.Destination, consider func([]entry[T])) {
	consider(x.exact[topic])
	if topic.Kind == message.Topic && len(x.patterns.children) > 0 {
		x.patterns.match(topic.Name, true, !isSpecialTopic(topic.Name), consider)
	}
}

// A wildcard at the start of a pattern never matches a name that starts with $, which MQTT keeps for special topics.
func isSpecialTopic(name string) bool { return strings.HasPrefix(name, "$") }

// Matches is the index's rule for one pattern.
func Matches(pattern, topic message.Destination) bool {
	first, _, _ := strings.Cut(pattern.Name, ".")
	return pattern.Covers(topic) && (first != "*" && first != ">" || !isSpecialTopic(topic.Name))
}

func (n *patternNode[T]) match(name string, nameLeft, wildcards bool, consider func([]entry[T])) {
	if rest := n.children[">"]; rest != nil && wildcards {
		consider(rest.entries)
	}
	if !nameLeft {
		consider(n.entries)
		return
	}
	segment, name, nameLeft := strings.Cut(name, ".")
	if child := n.children[segment]; child != nil {
		child.match(name, nameLeft, true, consider)
	}
	if child := n.children["*"]; child != nil && wildcards {
		child.match(name, nameLeft, true, consider)
	}
}
