package mqtt

import (
	"slices"
	"strconv"
	"sync"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/mqtt/codec"
)

// grant is what a client asked of one subscription: the options in the low byte, and above them
// the subscription identifier, if any. It is stored.
type grant uint64

func newGrant(options codec.Options, id uint32) grant { return grant(id)<<8 | grant(options) }

func (g grant) options() codec.Options { return codec.Options(g) }
func (g grant) id() uint32             { return uint32(g >> 8) }

func (g grant) filter(pattern string) broker.Filter {
	return broker.Filter{Pattern: pattern, NoLocal: g.options().NoLocal(), Extra: strconv.FormatUint(uint64(g), 10)}
}

// filterSet has the grants of a session's unshared subscriptions. The reader changes it, and the pump looks into it.
type filterSet struct {
	mu        sync.Mutex
	grants    map[string]grant // by pattern
	wildcards []string
	noLocals  int
}

func (s *filterSet) restore(filters []broker.Filter) {
	s.grants = make(map[string]grant, len(filters))
	for _, f := range filters {
		g, _ := strconv.ParseUint(f.Extra, 10, 64) // A filter that MQTT did not make gets no options.
		s.put(f.Pattern, grant(g))
	}
}

// find and count are for the reader, which needs no lock to look.
func (s *filterSet) find(pattern string) (g grant, ok bool) {
	g, ok = s.grants[pattern]
	return g, ok
}

func (s *filterSet) count() int       { return len(s.grants) }
func (s *filterSet) anyNoLocal() bool { return s.noLocals > 0 }

func (s *filterSet) put(pattern string, g grant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.grants == nil {
		s.grants = map[string]grant{}
	}
	before, existed := s.grants[pattern]
	if !existed && topicNamed(pattern).IsPattern() {
		s.wildcards = append(s.wildcards, pattern)
	}
	s.grants[pattern] = g
	s.noLocals += g.noLocals() - before.noLocals()
}

func (s *filterSet) drop(pattern string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.noLocals -= s.grants[pattern].noLocals()
	delete(s.grants, pattern)
	if i := slices.Index(s.wildcards, pattern); i >= 0 {
		s.wildcards = slices.Delete(s.wildcards, i, i+1)
	}
}

func (g grant) noLocals() int {
	if g.options().NoLocal() {
		return 1
	}
	return 0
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

// match adds the subscriptions by which the broker has sent a topic's message. A local message is the session's own.
func (s *filterSet) match(topic string, local bool, into *match) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g, ok := s.grants[topic]; ok {
		into.add(g, local)
	}
	for _, pattern := range s.wildcards {
		if broker.FilterMatches(pattern, topic) {
			into.add(s.grants[pattern], local)
		}
	}
}
