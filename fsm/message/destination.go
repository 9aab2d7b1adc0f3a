package message

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// MaxNameLength bounds a destination's name in bytes. It leaves room for MQTT's longest topic, escaped.
const MaxNameLength = 3 * 65535

// DestinationKind tells queues from topics. The values are stored.
type DestinationKind uint8

// The kinds of destination.
const (
	NoDestination DestinationKind = iota
	Queue
	Topic
	TempQueue
	TempTopic
)

func (k DestinationKind) String() string {
	return nameOf(k, "none", "queue", "topic", "temp-queue", "temp-topic")
}

// IsTopic reports whether every subscriber gets each message.
func (k DestinationKind) IsTopic() bool { return k == Topic || k == TempTopic }

// IsTemporary reports whether the destination lives only as long as the connection that made it.
func (k DestinationKind) IsTemporary() bool { return k == TempQueue || k == TempTopic }

// Destination is a queue or topic, named as in ActiveMQ. Dots divide a name into segments.
// In a pattern the segment * stands for any one segment, and > for whatever remains, even nothing.
// A composite lists several names between commas; each may have a prefix such as topic://.
type Destination struct {
	Kind DestinationKind
	Name string
}

// ParseDestination reads queue://name and /queue/name, and likewise for the other kinds.
// A bare name is a queue.
func ParseDestination(text string) Destination { return parseAs(Queue, text) }

var prefixes = [...][2]string{
	Queue:     {"/queue/", "queue://"},
	Topic:     {"/topic/", "topic://"},
	TempQueue: {"/temp-queue/", "temp-queue://"},
	TempTopic: {"/temp-topic/", "temp-topic://"},
}

func parseAs(bare DestinationKind, text string) Destination {
	for kind := Queue; kind <= TempTopic; kind++ {
		for _, prefix := range prefixes[kind] {
			if name, ok := strings.CutPrefix(text, prefix); ok {
				return Destination{kind, name}
			}
		}
	}
	return Destination{bare, text}
}

// String returns the form queue://name, or nothing for the zero Destination.
func (d Destination) String() string {
	if d.IsZero() {
		return ""
	}
	return d.Kind.String() + "://" + d.Name
}

// IsZero reports whether d names nothing.
func (d Destination) IsZero() bool { return d.Kind == NoDestination }

// IsComposite reports whether d lists several destinations.
func (d Destination) IsComposite() bool {
	return !d.Kind.IsTemporary() && strings.IndexByte(d.Name, ',') >= 0
}

// Parts returns the distinct destinations that a composite lists, or d alone.
func (d Destination) Parts() []Destination {
	if !d.IsComposite() {
		return []Destination{d}
	}
	var parts []Destination
	seen := map[Destination]bool{}
	for text := range strings.SplitSeq(d.Name, ",") {
		if part := parseAs(d.Kind, strings.TrimSpace(text)); !seen[part] {
			seen[part] = true
			parts = append(parts, part)
		}
	}
	return parts
}

// IsPattern reports whether a segment of d's name is a wildcard.
func (d Destination) IsPattern() bool {
	if d.Kind.IsTemporary() || strings.IndexByte(d.Name, '*') < 0 && strings.IndexByte(d.Name, '>') < 0 {
		return false
	}
	for segment := range strings.SplitSeq(d.Name, ".") {
		if segment == "*" || segment == ">" {
			return true
		}
	}
	return false
}

// Covers reports whether the pattern d matches all that other does. For a plain name, that is a match.
func (d Destination) Covers(other Destination) bool {
	if d.Kind != other.Kind || d.Kind.IsTemporary() {
		return d == other
	}
	pattern, name, nameLeft := d.Name, other.Name, true
	for {
		want, patternRest, patternLeft := strings.Cut(pattern, ".")
		if want == ">" {
			return true
		}
		if !nameLeft {
			return false
		}
		var got string
		got, name, nameLeft = strings.Cut(name, ".")
		if got == ">" || want != "*" && want != got {
			return false
		}
		if !patternLeft {
			return !nameLeft
		}
		pattern = patternRest
	}
}

// Check says what is wrong with d, which is not a composite, as a name or a pattern.
func (d Destination) Check() error {
	switch {
	case d.Kind < Queue || d.Kind > TempTopic:
		return errors.New("no destination is given")
	case d.Name == "":
		return fmt.Errorf("the %s has no name", d.Kind)
	case len(d.Name) > MaxNameLength:
		return fmt.Errorf("the %s's name is %d bytes long, over the limit of %d", d.Kind, len(d.Name), MaxNameLength)
	case !utf8.ValidString(d.Name) || strings.IndexByte(d.Name, 0) >= 0:
		return fmt.Errorf("the name %.100q is not UTF-8 text", d.Name)
	}
	return nil
}

// Clone returns a copy that shares no memory with d.
func (d Destination) Clone() Destination { return Destination{d.Kind, strings.Clone(d.Name)} }
