package migrate

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm/message"
)

const subscriptionPrefix = "subscription://"

// choice is what a migration has been asked to move.
type choice struct {
	everything    bool
	patterns      []message.Destination
	subscriptions []string
}

func parseChoice(names []string) (c choice, err error) {
	if len(names) == 0 {
		return choice{everything: true, patterns: []message.Destination{{Kind: message.Queue, Name: ">"}, {Kind: message.Topic, Name: ">"}}}, nil
	}
	for _, text := range names {
		if strings.HasPrefix(text, subscriptionPrefix) {
			c.subscriptions = append(c.subscriptions, text)
			continue
		}
		for _, pattern := range message.ParseDestination(text).Parts() {
			if pattern.Kind.IsTemporary() || pattern.Check() != nil {
				return c, fmt.Errorf("%q does not name a queue, a topic or a durable subscription", text)
			}
			c.patterns = append(c.patterns, pattern)
		}
	}
	return c, nil
}

func (c *choice) has(d message.Destination) bool {
	return slices.ContainsFunc(d.Parts(), func(part message.Destination) bool {
		return slices.ContainsFunc(c.patterns, func(pattern message.Destination) bool { return pattern.Covers(part) })
	})
}

// isNamed accepts a name with or without the escapes that listings show.
func (s *subscription) isNamed(text string) bool {
	return text == s.String() || text == subscriptionPrefix+s.clientID+"/"+s.name
}

func (s *subscription) String() string {
	return subscriptionPrefix + url.PathEscape(s.clientID) + "/" + url.PathEscape(s.name)
}

func (c *choice) ofSubscriptions(existing []subscription) (chosen []subscription, err error) {
	for _, text := range c.subscriptions {
		if !slices.ContainsFunc(existing, func(s subscription) bool { return s.isNamed(text) }) {
			return nil, fmt.Errorf("there is no %s", text)
		}
	}
	for _, s := range existing {
		if c.has(s.topics) || slices.ContainsFunc(c.subscriptions, s.isNamed) {
			chosen = append(chosen, s)
		}
	}
	return chosen, nil
}

// ofQueues orders the wanted queues. Dead letters come last, because draining the others may add to them.
func (c *choice) ofQueues(existing []string) ([]message.Destination, error) {
	chosen := map[message.Destination]bool{}
	for _, pattern := range c.patterns {
		// Without advisories a name has to be taken on trust. With them, a typing error must not create a queue.
		switch {
		case pattern.Kind != message.Queue || pattern.IsPattern():
		case len(existing) == 0:
			chosen[pattern] = true
		case !slices.Contains(existing, pattern.Name):
			return nil, fmt.Errorf("there is no queue %s", pattern.Name)
		}
	}
	for _, name := range existing {
		if queue := (message.Destination{Kind: message.Queue, Name: name}); c.has(queue) {
			chosen[queue] = true
		}
	}
	return slices.SortedFunc(maps.Keys(chosen), func(a, b message.Destination) int {
		return cmp.Or(cmp.Compare(strings.Count(a.Name, "DLQ"), strings.Count(b.Name, "DLQ")), cmp.Compare(a.Name, b.Name))
	}), nil
}
