// Package routing says where a destination's name leads: composites, wildcards and virtual topics.
package routing

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	maxPatternSegments = 256
	maxCompositeParts  = 256
)

// CheckName accepts only the name of one destination.
func CheckName(d message.Destination) error {
	if err := d.Check(); err != nil {
		return refusal.BadDestination.Errorf("%v", err)
	}
	if d.IsPattern() || d.IsComposite() {
		return refusal.BadDestination.Errorf("%.200q names no single destination: wildcards are for consumers only", d)
	}
	return nil
}

// CheckPattern accepts a name or a pattern.
func CheckPattern(d message.Destination) error {
	if err := d.Check(); err != nil {
		return refusal.BadDestination.Errorf("%v", err)
	}
	if d.IsPattern() && strings.Count(d.Name, ".") >= maxPatternSegments {
		return refusal.BadDestination.Errorf("the pattern %.100q is over the limit of %d segments", d, maxPatternSegments)
	}
	return nil
}

// AppendParts appends the destinations that a composite lists, or d alone.
func AppendParts(parts []message.Destination, d message.Destination) ([]message.Destination, error) {
	if !d.IsComposite() {
		return append(parts, d), nil
	}
	if n := strings.Count(d.Name, ",") + 1; n > maxCompositeParts {
		return nil, refusal.BadDestination.Errorf("a composite of %d destinations is over the limit of %d", n, maxCompositeParts)
	}
	return append(parts, d.Parts()...), nil
}

// AnyCovers reports whether one of the patterns covers d.
func AnyCovers(patterns []message.Destination, d message.Destination) bool {
	return slices.ContainsFunc(patterns, func(p message.Destination) bool { return p.Covers(d) })
}

// Topic returns the topic of that name or pattern.
func Topic(name string) message.Destination {
	return message.Destination{Kind: message.Topic, Name: name}
}

// AnyFilterCovers reports whether one of a subscription's filters covers a topic.
func AnyFilterCovers(filters []fsm.Filter, topic message.Destination) bool {
	return slices.ContainsFunc(filters, func(f fsm.Filter) bool { return Topic(f.Pattern).Covers(topic) })
}
