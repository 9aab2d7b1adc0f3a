package routing

import (
	"slices"

	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
)

// Table is the routing settings, ready to be asked. It never changes, and so needs no lock.
type Table struct {
	settings settings.Routing
	virtual  []settings.VirtualTopic
	named    map[message.Destination][]*forward
	patterns []*forward
}

type forward struct {
	settings.Forward
	selectors []*selector.Selector // by target
}

// NewTable keeps the memory of r. A target whose selector does not parse gets everything, which loses nothing.
func NewTable(r settings.Routing) *Table {
	t := &Table{settings: r, virtual: r.AllVirtualTopics(), named: map[message.Destination][]*forward{}}
	for _, given := range r.Forwards {
		f := &forward{Forward: given}
		for _, target := range f.To {
			parsed, _ := selector.Parse(target.Selector)
			f.selectors = append(f.selectors, parsed)
		}
		if f.From.IsPattern() {
			t.patterns = append(t.patterns, f)
		} else {
			t.named[f.From] = append(t.named[f.From], f)
		}
	}
	return t
}

// Settings returns what the table was made from, which must not be changed.
func (t *Table) Settings() *settings.Routing { return &t.settings }

// Copies reports whether there is any forward or mirror. A nil Table has none.
func (t *Table) Copies() bool {
	return t != nil && len(t.settings.Forwards)+len(t.settings.Mirrors) > 0
}

// CopiesFrom reports whether a forward or mirror applies to d.
func (t *Table) CopiesFrom(d message.Destination) bool {
	if !t.Copies() || d.IsPattern() {
		return false
	}
	queue := func(m settings.Mirror) bool {
		return message.Destination{Kind: message.Queue, Name: m.Queues}.Covers(d)
	}
	return len(t.named[d]) > 0 || slices.ContainsFunc(t.settings.Mirrors, queue) ||
		slices.ContainsFunc(t.patterns, func(f *forward) bool { return Matches(f.From, d) })
}

// AppendTargets appends where a message goes on from d, and reports whether d keeps it too. A nil message matches every selector.
func (t *Table) AppendTargets(targets []message.Destination, d message.Destination, m *message.Message) (_ []message.Destination, kept bool) {
	forwarded := false
	for _, forwards := range [...][]*forward{t.named[d], t.patterns} {
		for _, f := range forwards {
			if !Matches(f.From, d) {
				continue
			}
			before := len(targets)
			for i, target := range f.To {
				if m == nil || f.selectors[i].Matches(m, 0) {
					targets = append(targets, target.Destination)
				}
			}
			forwarded = true
			kept = kept || f.Keep == settings.KeepAlways || f.Keep == settings.KeepUnmatched && len(targets) == before
		}
	}
	for i := range t.settings.Mirrors {
		if topic, ok := t.settings.Mirrors[i].Topic(d); ok && topic.Check() == nil {
			targets = append(targets, topic)
		}
	}
	return targets, kept || !forwarded
}

// Trace finds the destination that a message sent to a name or composite has arrived at, and the one
// that passed it on, if any. A body is stored once for all its copies, so that is how a copy is told.
func (t *Table) Trace(sent message.Destination, arrived func(message.Destination) bool) (at, from message.Destination, ok bool) {
	if arrived(sent) {
		return sent, from, true
	}
	reached := sent.Parts()
	if i := slices.IndexFunc(reached, arrived); i >= 0 {
		return reached[i], from, true
	}
	for i := 0; i < len(reached) && t.Copies(); i++ {
		targets, _ := t.AppendTargets(nil, reached[i], nil)
		for _, target := range targets {
			if arrived(target) {
				return target, reached[i], true
			}
			if !slices.Contains(reached, target) {
				reached = append(reached, target)
			}
		}
	}
	return at, from, false
}
