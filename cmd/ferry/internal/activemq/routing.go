package activemq

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
	"github.com/ferrymq/ferry/fsm/message"
)

// routing carries the destination interceptors over. A file that lists any loses ActiveMQ's default ones.
func (im *importer) routing(broker *element) {
	r := settings.Routing{NoDefaultVirtualTopic: true}
	usual, mirrored := im.flag(broker, "useVirtualTopics", true), im.flag(broker, "useMirroredQueues", false)
	interceptors := broker.first("destinationInterceptors")
	if interceptors == nil && usual {
		r.VirtualTopics = append(r.VirtualTopics, settings.DefaultVirtualTopic())
	}
	if interceptors == nil && mirrored {
		r.Mirrors = append(r.Mirrors, settings.Mirror{Queues: ">", Prefix: settings.DefaultMirrorPrefix})
	}
	for _, e := range interceptors.all("mirroredQueue") {
		e.take("copyMessage")
		r.Mirrors = append(r.Mirrors, settings.Mirror{Queues: ">", Prefix: im.text(e, "prefix", settings.DefaultMirrorPrefix), Postfix: im.value(e, "postfix")})
	}
	for _, virtual := range interceptors.all("virtualDestinationInterceptor", "virtualDestinations") {
		for _, e := range virtual.all("virtualTopic") {
			im.virtualTopic(e, &r)
		}
	}
	for _, virtual := range interceptors.all("virtualDestinationInterceptor", "virtualDestinations") {
		for _, e := range slices.Concat(virtual.all("compositeQueue"), virtual.all("compositeTopic")) {
			im.composite(e, &r)
		}
	}
	im.declared(broker.first("destinations"), &r)
	im.writeVirtualTopics(broker, r.VirtualTopics)
	im.writeForwards(r.Forwards)
	for _, m := range r.Mirrors {
		t := im.out.table("mirrors", m.Queues)
		if t.set("prefix", config.Quote(m.Prefix)); m.Postfix != "" {
			t.set("postfix", config.Quote(m.Postfix))
		}
	}
}

// text takes an attribute that may be empty on purpose, or returns otherwise.
func (im *importer) text(e *element, name, otherwise string) string {
	if value := im.value(e, name); e.attribute(name).name != "" && value == e.peek(name) {
		return value
	}
	return otherwise
}

func (im *importer) virtualTopic(e *element, r *settings.Routing) {
	v := settings.VirtualTopic{
		Prefix: im.text(e, "prefix", "Consumer.*."), Postfix: im.value(e, "postfix"),
		SelectorAware: im.flag(e, "selectorAware", false), Local: im.flag(e, "local", false),
		SkipFullQueues: im.flag(e, "dropOnResourceLimit", false), KeepDestination: !im.flag(e, "setOriginalDestination", true),
	}
	if err := v.Check(); err != nil {
		im.skipElement(e, err.Error())
		return
	}
	topics := []string{"topic://>"}
	if e.peek("name") != "" {
		topics = im.names(e, "name", "topic")
	}
	for _, topic := range topics {
		v.Topics = message.ParseDestination(topic).Name
		r.VirtualTopics = append(r.VirtualTopics, v)
	}
}

func (im *importer) writeVirtualTopics(broker *element, all []settings.VirtualTopic) {
	cache := broker.first("plugins", "virtualSelectorCacheBrokerPlugin")
	cache.takeIf("singleSelectorPerDestination", "false")
	cache.takeIf("ignoreWildcardSelectors", "false")
	authorizes, usual := broker.peekChild("plugins", "authorizationPlugin"), false
	for i, v := range all {
		if v.QueueRightSuffices = authorizes; v == settings.DefaultVirtualTopic() {
			usual = true
			continue
		}
		t := im.out.table("virtual_topics", v.Topics)
		if len(t.keys) > 0 {
			t = im.out.table("virtual_topics", fmt.Sprintf("%s %d", v.Topics, i+1))
			t.set("topics", config.Quote(v.Topics))
		}
		if t.set("prefix", config.Quote(v.Prefix)); v.Postfix != "" {
			t.set("postfix", config.Quote(v.Postfix))
		}
		for _, s := range []struct {
			on         bool
			key, value string
		}{
			{v.SelectorAware, "selector_aware", "true"}, {v.SelectorAware && cache != nil, "remember_selectors", "true"},
			{v.Local, "local", "true"}, {v.SkipFullQueues, "skip_full_queues", "true"},
			{v.KeepDestination, "keep_destination", "true"}, {v.QueueRightSuffices, "require_topic_right", "false"},
		} {
			if s.on {
				t.set(s.key, s.value)
			}
		}
	}
	if !usual {
		im.out.table().set("default_virtual_topic", "false")
	}
}

func (im *importer) composite(e *element, r *settings.Routing) {
	f := settings.Forward{To: im.targets(e), Keep: settings.KeepNever}
	if !im.flag(e, "forwardOnly", true) {
		f.Keep = settings.KeepAlways
	}
	if im.flag(e, "sendWhenNotMatched", false) {
		f.Keep = settings.KeepUnmatched
	}
	sources := im.names(e, "name", strings.ToLower(strings.TrimPrefix(e.name, "composite")))
	if len(f.To) == 0 || len(sources) == 0 {
		im.skipElement(e, "nothing is left to forward, so the destination keeps its messages")
		return
	}
	for _, source := range sources {
		f.From = message.ParseDestination(source)
		r.Forwards = append(r.Forwards, f)
		if err := r.CheckCycles(); err != nil {
			r.Forwards = r.Forwards[:len(r.Forwards)-1]
			im.skip(e, describe(e, ""), "it does not forward, because "+err.Error())
		}
	}
}

func (im *importer) targets(composite *element) (targets []settings.Target) {
	add := func(e *element, names []string, selector string) {
		for _, name := range names {
			t := settings.Target{Destination: message.ParseDestination(name), Selector: selector}
			if err := t.Check(); err != nil {
				im.skip(e, describe(e, ""), "nothing is forwarded to "+name+": "+err.Error())
			} else {
				targets = append(targets, t)
			}
		}
	}
	for _, to := range composite.all("forwardTo") {
		add(to, im.destinationsIn(to), "")
		for _, e := range to.all("filteredDestination") {
			names := slices.Concat(im.names(e, "queue", "queue"), im.names(e, "topic", "topic"), im.destinationsIn(e.first("destination")))
			if selector := im.value(e, "selector"); selector != "" {
				add(e, names, selector)
			} else if e.peek("selector") == "" {
				im.needless(e, describe(e, ""), "without a selector it matches nothing on ActiveMQ either")
			}
		}
	}
	return targets
}

// writeForwards merges the composites of one name, and the selectors of one target.
func (im *importer) writeForwards(forwards []settings.Forward) {
	for _, f := range forwards {
		var (
			order     []string
			selectors = map[string][]string{}
			keep      = settings.KeepNever
		)
		for _, same := range forwards {
			if same.From != f.From {
				continue
			}
			if keep != settings.KeepAlways && same.Keep != settings.KeepNever {
				keep = same.Keep
			}
			for _, t := range same.To {
				name := t.Destination.String()
				if selectors[name] == nil {
					order = append(order, name)
				}
				selectors[name] = append(selectors[name], t.Selector)
			}
		}
		var all, when []string
		for _, name := range order {
			switch list := selectors[name]; {
			case slices.Contains(list, ""):
				all = append(all, name)
			case len(list) == 1:
				when = append(when, config.Quote(name)+" = "+config.Quote(list[0]))
			default:
				when = append(when, config.Quote(name)+" = "+config.Quote("("+strings.Join(list, ") OR (")+")"))
			}
		}
		t := im.out.table("forwards", f.From.String())
		if len(all) > 0 {
			t.set("to", config.QuoteList(all))
		}
		if len(when) > 0 {
			t.set("when", "{"+strings.Join(when, ", ")+"}")
		}
		t.set("keep", config.Quote(string(keep)))
	}
}

func (im *importer) declared(list *element, r *settings.Routing) {
	names := slices.DeleteFunc(im.destinationsIn(list), func(name string) bool {
		d := message.ParseDestination(name)
		useless := d.IsPattern() && !r.FeedsPattern(d)
		if useless {
			im.needless(list, name+" in <destinations>", "a wildcard already covers the destinations that come later")
		}
		return useless
	})
	if len(names) > 0 {
		im.out.table().set("destinations", config.QuoteList(names))
	}
}
