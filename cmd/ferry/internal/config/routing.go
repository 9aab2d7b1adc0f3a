package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/fsm/message"
)

func (c *Config) routingSettings() []setting {
	r := &c.Broker.Routing
	return []setting{
		{"destinations", "queues and topics that exist from the start", destinations(&r.Declared, checkDeclared)},
		{"virtual_topics", "topics that also feed consumer queues", tables(c.readVirtualTopic)},
		{"default_virtual_topic", "let VirtualTopic.X feed the queues Consumer.NAME.VirtualTopic.X", negated(&r.NoDefaultVirtualTopic)},
		{"forwards", "destinations that copy their messages to others", tables(c.readForward)},
		{"mirrors", "queues that copy their messages to a topic", tables(c.readMirror)},
	}
}

func destinations(target *[]message.Destination, check func(string) error) value {
	var names []string
	v := list(&names, "A,B", check)
	read := v.read
	v.read = func(r *reader, n *node) error {
		err := read(r, n)
		*target = nil
		for _, name := range names {
			*target = append(*target, message.ParseDestination(name))
		}
		return err
	}
	v.show = func() string {
		var shown []string
		for _, d := range *target {
			shown = append(shown, d.String())
		}
		return QuoteList(shown)
	}
	return v
}

// checkDeclared lets a queue have a wildcard, as a virtual topic's may.
func checkDeclared(text string) error {
	if d := message.ParseDestination(text); d.Kind == message.Topic && d.IsPattern() || text == ">" {
		return fmt.Errorf("%q is not the name of one queue or topic", text)
	}
	return CheckPattern(text)
}

// checkDeclaredPatterns refuses a wildcard that nothing would feed.
func (c *Config) checkDeclaredPatterns() error {
	r := &c.Broker.Routing
	for _, d := range r.Declared {
		if d.IsPattern() && !r.FeedsPattern(d) {
			return c.problem("destinations", "%q has a wildcard, and is not the consumer queue of a virtual topic", d)
		}
	}
	return nil
}

// bareName returns a pattern that may only be of one kind without its prefix.
func bareName(kind message.DestinationKind, text string) (string, error) {
	name := strings.TrimPrefix(text, kind.String()+"://")
	if message.ParseDestination(name).Name != name || strings.Contains(name, ",") {
		return "", fmt.Errorf("%q must be the name or pattern of one %s", text, kind)
	}
	return name, CheckPattern(kind.String() + "://" + name)
}

func virtualTopicSettings(v *settings.VirtualTopic) []setting {
	return []setting{
		{key: "topics", value: text(&v.Topics, "")},
		{key: "prefix", value: text(&v.Prefix, "")},
		{key: "postfix", value: text(&v.Postfix, "")},
		{key: "selector_aware", value: boolean(&v.SelectorAware)},
		{key: "remember_selectors", value: boolean(&v.RememberSelectors)},
		{key: "local", value: boolean(&v.Local)},
		{key: "skip_full_queues", value: boolean(&v.SkipFullQueues)},
		{key: "keep_destination", value: boolean(&v.KeepDestination)},
		{key: "require_topic_right", value: negated(&v.QueueRightSuffices)},
	}
}

func (c *Config) readVirtualTopic(r *reader, name string, table *node) {
	v := settings.DefaultVirtualTopic()
	v.Topics = name
	r.readTable(table, virtualTopicSettings(&v))
	var err error
	v.Topics, err = bareName(message.Topic, v.Topics)
	r.report(table, errors.Join(err, v.Check()))
	if v.RememberSelectors && !v.SelectorAware {
		r.report(table, errors.New("remember_selectors needs selector_aware"))
	}
	c.Broker.Routing.VirtualTopics = append(c.Broker.Routing.VirtualTopics, v)
}

func forwardSettings(f *settings.Forward, all *[]message.Destination) []setting {
	return []setting{
		{key: "to", value: destinations(all, func(text string) error { return checkTarget(text, "") })},
		{key: "when", value: selectorsByTarget(&f.To)},
		{key: "keep", value: choice(&f.Keep, string(settings.KeepNever), string(settings.KeepAlways), string(settings.KeepUnmatched))},
	}
}

func checkTarget(name, selector string) error {
	if err := CheckPattern(name); err != nil {
		return err
	}
	return (&settings.Target{Destination: message.ParseDestination(name), Selector: selector}).Check()
}

func selectorsByTarget(targets *[]settings.Target) value {
	return value{shape: tableNode, read: func(r *reader, n *node) error {
		const example = `give each target its selector, as in when = {"queue://big" = "size > 10"}`
		if n.kind != tableNode {
			return errors.New(example)
		}
		for _, name := range n.keys {
			selector := n.values[name]
			if selector.kind != scalarNode || strings.TrimSpace(selector.text) == "" {
				return errors.New(example)
			}
			r.at(name).report(selector, checkTarget(name, selector.text))
			*targets = append(*targets, settings.Target{Destination: message.ParseDestination(name), Selector: selector.text})
		}
		return nil
	}, show: func() string {
		var pairs []string
		for _, t := range *targets {
			pairs = append(pairs, Quote(t.Destination.String())+" = "+Quote(t.Selector))
		}
		return "{" + strings.Join(pairs, ", ") + "}"
	}}
}

func (c *Config) readForward(r *reader, pattern string, table *node) {
	var (
		f      settings.Forward
		all    []message.Destination
		before = len(*r.problems)
	)
	r.report(table, CheckPattern(pattern))
	r.readTable(table, forwardSettings(&f, &all))
	for _, d := range all {
		if slices.ContainsFunc(f.To, func(t settings.Target) bool { return t.Destination == d }) {
			r.report(table, fmt.Errorf("%s is a target twice; keep one", d))
		}
		f.To = append(f.To, settings.Target{Destination: d})
	}
	if len(f.To) == 0 && len(*r.problems) == before {
		r.report(table, errors.New("there is nothing to forward to; add to or when"))
	}
	routing := &c.Broker.Routing
	for _, f.From = range patterns(pattern) {
		if slices.ContainsFunc(routing.Forwards, func(other settings.Forward) bool { return other.From == f.From }) {
			r.report(table, fmt.Errorf("%s is forwarded already; merge the two", f.From))
		}
		routing.Forwards = append(routing.Forwards, f)
	}
}

func mirrorSettings(m *settings.Mirror) []setting {
	return []setting{{key: "prefix", value: text(&m.Prefix, "")}, {key: "postfix", value: text(&m.Postfix, "")}}
}

func (c *Config) readMirror(r *reader, pattern string, table *node) {
	name, err := bareName(message.Queue, pattern)
	m := settings.Mirror{Queues: name, Prefix: settings.DefaultMirrorPrefix}
	r.readTable(table, mirrorSettings(&m))
	if r.report(table, err); strings.ContainsAny(m.Prefix+m.Postfix, "*>,") {
		r.report(table, errors.New("a mirror's prefix and postfix can have no wildcard or comma"))
	}
	c.Broker.Routing.Mirrors = append(c.Broker.Routing.Mirrors, m)
}

func (c *Config) checkRouting() error {
	if err := c.Broker.Routing.CheckCycles(); err != nil {
		return c.problem("forwards", "%w", err)
	}
	return c.checkDeclaredPatterns()
}

func (c *Config) writeRouting(out *strings.Builder) {
	r := &c.Broker.Routing
	for i, v := range r.VirtualTopics {
		name, unset := v.Topics, settings.DefaultVirtualTopic()
		if slices.ContainsFunc(r.VirtualTopics[:i], func(other settings.VirtualTopic) bool { return other.Topics == name }) {
			name = fmt.Sprintf("%s %d", name, i+1)
		}
		unset.Topics = name
		writeTable(out, "virtual_topics", name, virtualTopicSettings(&v), virtualTopicSettings(&unset))
	}
	for _, f := range r.Forwards {
		var all, none []message.Destination
		filtered := settings.Forward{Keep: f.Keep}
		for _, t := range f.To {
			if t.Selector == "" {
				all = append(all, t.Destination)
			} else {
				filtered.To = append(filtered.To, t)
			}
		}
		writeTable(out, "forwards", f.From.String(), forwardSettings(&filtered, &all), forwardSettings(&settings.Forward{}, &none))
	}
	for _, m := range r.Mirrors {
		writeTable(out, "mirrors", m.Queues, mirrorSettings(&m), mirrorSettings(&settings.Mirror{Prefix: settings.DefaultMirrorPrefix}))
	}
}
