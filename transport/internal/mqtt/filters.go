package mqtt

import (
	"maps"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/mqtt/codec"
)

// grant is what a client asked of one subscription: the options in the low byte, and above them
// the subscription identifier, if any. It is stored.
type grant uint64

func newGrant(options codec.Options, id uint32) grant { return grant(id)<<8 | grant(options) }

func (g grant) options() codec.Options { return codec.Options(g) }
func (g grant) id() uint32             { return uint32(g >> 8) }

// filterSet is a session's unshared subscriptions. It never changes once it is made.
type filterSet struct {
	grants    map[string]grant // by pattern
	wildcards []string
	noLocal   bool
}

func newFilterSet(grants map[string]grant) *filterSet {
	set := &filterSet{grants: grants}
	for pattern, g := range grants {
		set.noLocal = set.noLocal || g.options().NoLocal()
		if topicNamed(pattern).IsPattern() {
			set.wildcards = append(set.wildcards, pattern)
		}
	}
	return set
}

func restoreFilterSet(filters []broker.Filter) *filterSet {
	grants := make(map[string]grant, len(filters))
	for _, f := range filters {
		g, _ := strconv.ParseUint(f.Extra, 10, 64) // A filter that MQTT did not make gets no options.
		grants[f.Pattern] = grant(g)
	}
	return newFilterSet(grants)
}

// editable returns a copy of the grants.
func (s *filterSet) editable() map[string]grant {
	grants := make(map[string]grant, len(s.grants)+1)
	maps.Copy(grants, s.grants)
	return grants
}

func (s *filterSet) forBroker() []broker.Filter {
	filters := make([]broker.Filter, 0, len(s.grants))
	for pattern, g := range s.grants {
		filters = append(filters, broker.Filter{Pattern: pattern, NoLocal: g.options().NoLocal(), Extra: strconv.FormatUint(uint64(g), 10)})
	}
	return filters
}

// match is what the subscriptions that match a message ask for together.
type match struct {
	found             bool
	qos               uint8
	retainAsPublished bool
	ids               []uint32
}

func (m *match) reset() { *m = match{ids: m.ids[:0]} }

func (m *match) add(g grant, local bool) {
	options := g.options()
	if local && options.NoLocal() {
		return
	}
	m.found, m.qos = true, max(m.qos, options.QoS())
	m.retainAsPublished = m.retainAsPublished || options.RetainAsPublished()
	if g.id() != 0 {
		m.ids = append(m.ids, g.id())
	}
}

// match adds the subscriptions to a topic. A local message is the session's own.
func (s *filterSet) match(topic string, local bool, into *match) {
	if g, ok := s.grants[topic]; ok {
		into.add(g, local)
	}
	reserved := strings.HasPrefix(topic, "$")
	for _, pattern := range s.wildcards {
		if (!reserved || pattern[0] == '$') && topicNamed(pattern).Covers(topicNamed(topic)) {
			into.add(s.grants[pattern], local)
		}
	}
}
