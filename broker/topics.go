package broker

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
)

// Filter is one topic name or pattern of a subscription. A wildcard at its start
// never matches a name that starts with $, which MQTT keeps for special topics.
type Filter = fsm.Filter

const maxPatternSegments = 256

func topicOf(f Filter) message.Destination {
	return message.Destination{Kind: message.Topic, Name: f.Pattern}
}

// subscriber is a durable subscription or a live consumer, as publishers see it.
type subscriber struct {
	selector *selector.Selector
	durable  *queue
	live     *liveFeed
	entries  []topicEntry
	// visit tells whether the present search has already found it.
	visit uint64
}

// isLocal reports whether a message from that session is the subscriber's own.
func (s *subscriber) isLocal(sender *Session) bool {
	switch {
	case sender == nil:
		return false
	case s.live != nil:
		return s.live.consumer.session == sender
	default:
		return s.durable.Owner != "" && s.durable.Owner == sender.client.ClientID
	}
}

type topicEntry struct {
	subscriber *subscriber
	pattern    message.Destination
	noLocal    bool
}

// topicIndex finds a topic's subscribers without looking at the others.
type topicIndex struct {
	exact    map[message.Destination][]topicEntry
	patterns patternNode
	visits   uint64
}

// patternNode is a tree of the segments of patterns.
type patternNode struct {
	children map[string]*patternNode
	entries  []topicEntry
}

// segmentsOf stops at >, which makes anything after it meaningless.
func segmentsOf(pattern string) []string {
	segments := strings.Split(pattern, ".")
	if i := slices.Index(segments, ">"); i >= 0 {
		return segments[:i+1]
	}
	return segments
}

// add keeps pattern's memory.
func (x *topicIndex) add(s *subscriber, pattern message.Destination, noLocal bool) {
	entry := topicEntry{s, pattern, noLocal}
	s.entries = append(s.entries, entry)
	if !pattern.IsPattern() {
		if x.exact == nil {
			x.exact = map[message.Destination][]topicEntry{}
		}
		x.exact[pattern] = append(x.exact[pattern], entry)
		return
	}
	node := &x.patterns
	for _, segment := range segmentsOf(pattern.Name) {
		if node.children == nil {
			node.children = map[string]*patternNode{}
		}
		if node.children[segment] == nil {
			node.children[segment] = new(patternNode)
		}
		node = node.children[segment]
	}
	node.entries = append(node.entries, entry)
}

func (x *topicIndex) remove(s *subscriber) {
	belongs := func(e topicEntry) bool { return e.subscriber == s }
	for _, entry := range s.entries {
		if entry.pattern.IsPattern() {
			x.patterns.remove(segmentsOf(entry.pattern.Name), belongs)
		} else {
			removeFrom(x.exact, entry.pattern, belongs)
		}
	}
	s.entries = nil
}

func (n *patternNode) remove(segments []string, belongs func(topicEntry) bool) {
	if len(segments) == 0 {
		n.entries = slices.DeleteFunc(n.entries, belongs)
	} else if child := n.children[segments[0]]; child != nil {
		if child.remove(segments[1:], belongs); len(child.entries) == 0 && len(child.children) == 0 {
			delete(n.children, segments[0])
		}
	}
}

// each visits once every subscriber that wants a message which sender sends to a topic.
func (x *topicIndex) each(topic message.Destination, m *message.Message, sender *Session, visit func(*subscriber)) {
	x.visits++
	consider := func(entries []topicEntry) {
		for _, e := range entries {
			s := e.subscriber
			if s.visit == x.visits || e.noLocal && s.isLocal(sender) {
				continue
			}
			if s.visit = x.visits; s.selector.Matches(m, 0) {
				visit(s)
			}
		}
	}
	x.entriesFor(topic, consider)
}

// entriesFor shows consider the entries whose pattern matches a topic. A subscriber may have several.
func (x *topicIndex) entriesFor(topic message.Destination, consider func([]topicEntry)) {
	consider(x.exact[topic])
	if topic.Kind == message.Topic && len(x.patterns.children) > 0 {
		x.patterns.match(topic.Name, true, !isSpecialTopic(topic.Name), consider)
	}
}

func isSpecialTopic(name string) bool { return strings.HasPrefix(name, "$") }

// filterMatches is the index's rule for one pattern.
func filterMatches(pattern, topic message.Destination) bool {
	first, _, _ := strings.Cut(pattern.Name, ".")
	return pattern.Covers(topic) && (first != "*" && first != ">" || !isSpecialTopic(topic.Name))
}

func (n *patternNode) match(name string, nameLeft, wildcards bool, consider func([]topicEntry)) {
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
