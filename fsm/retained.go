package fsm

import (
	"iter"
	"strings"

	"github.com/ferrymq/ferry/fsm/message"
)

// retainedMessage is the part of a Ref that a send sets.
type retainedMessage struct {
	slot
	group    uint32
	deadline int64
}

func (m *retainedMessage) ref() Ref {
	return Ref{ID: m.id, Blob: Blob{m.at, m.size}, Flags: m.flags, Group: m.group, Deadline: m.deadline}
}

// retain keeps topic's memory.
func (s *State) retain(topic string, ref *Ref) {
	s.hold(ref)
	kept := retainedMessage{slot{id: ref.ID, at: ref.Blob.At, size: ref.Blob.Size, flags: ref.Flags}, ref.Group, ref.Deadline}
	if old, replaced := s.retained.Set(topic, kept); replaced {
		s.release(new(old.ref()))
	} else {
		s.footprint.add(retainedOverhead, len(topic))
	}
}

func (s *State) clearRetained(topic string) {
	if old, ok := s.retained.Delete(topic); ok {
		s.release(new(old.ref()))
		s.footprint.remove(retainedOverhead, len(topic))
	}
}

func (s *State) copyRetained(topic string, queue QueueID) {
	if ref, ok := s.RetainedOn(topic); ok {
		ref.ID, ref.Flags = s.nextID(ref.ID.Priority()), ref.Flags|Retained
		s.store(ref, []Target{{Queue: queue}}, nil)
	}
}

// Retained yields each topic's retained message, in the order of their names. No record may be applied meanwhile.
func (s *State) Retained() iter.Seq2[string, Ref] {
	return func(yield func(string, Ref) bool) {
		s.retained.All(func(topic string, m retainedMessage) bool { return yield(topic, m.ref()) })
	}
}

// RetainedTopics returns how many topics have a retained message.
func (s *State) RetainedTopics() int { return s.retained.Len() }

// RetainedOn returns one topic's retained message.
func (s *State) RetainedOn(topic string) (Ref, bool) {
	m, ok := s.retained.Get(topic)
	return m.ref(), ok
}

// RetainedSearch finds the retained messages of the topics that a pattern covers, in the order of their names.
// It can stop and go on later, whatever is applied in between.
type RetainedSearch struct {
	// Pattern is a topic's name or a pattern.
	Pattern string

	from string // no earlier name is left to look at
	done bool
}

// Done reports whether the search has reached its end.
func (x *RetainedSearch) Done() bool { return x.done }

// missesPerSeek is about how many steps to the next name cost as much as a search for one.
const missesPerSeek = 8

// Continue looks at up to budget topics, and returns how many that were. It skips the stretches of names that the pattern
// cannot cover. If visit returns false it stops, and shows that message again the next time.
func (x *RetainedSearch) Continue(s *State, budget int, visit func(topic string, ref Ref) bool) (looked int) {
	pattern := message.Destination{Kind: message.Topic, Name: x.Pattern}
	for paused := false; !x.done && !paused; {
		misses := 0
		x.done = true
		for topic, m := range s.retained.From(x.from) {
			covered := pattern.Covers(message.Destination{Kind: message.Topic, Name: topic})
			if paused = looked == budget || covered && !visit(topic, m.ref()); paused {
				x.from, x.done = topic, false
				break
			}
			if looked++; covered {
				misses = 0
			} else if misses++; misses == missesPerSeek {
				x.from, x.done = nextCandidate(x.Pattern, topic)
				break
			}
		}
	}
	return looked
}

// nextCandidate returns a name above one that the pattern does not cover, such that it covers none in between.
func nextCandidate(pattern, name string) (next string, none bool) {
	const afterDot = "/" // the next byte
	start := 0           // of the segment in name
	for want := range strings.SplitSeq(pattern, ".") {
		if start > len(name) || want == ">" {
			return name + "\x00", false
		}
		got, _, _ := strings.Cut(name[start:], ".")
		if want != "*" && want != got {
			switch wanted := name[:start] + want; {
			case name < wanted:
				return wanted, false
			case name < wanted+".":
				return wanted + ".", false
			case start == 0:
				return "", true
			default:
				return name[:start-1] + afterDot, false
			}
		}
		start += len(got) + 1
	}
	if start > len(name) {
		return name + "\x00", false
	}
	return name[:start-1] + afterDot, false // The name has more segments than the pattern.
}
