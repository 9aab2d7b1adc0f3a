package bridge

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

// topicFeeds has one live and one durable subscription for all the topics that the other broker wants,
// so that a message crosses once however many subscribers it has there.
type topicFeeds struct {
	f *forwarder
	// live and durable count the demands for each pattern.
	live, durable               map[string]int
	liveChanged, durableChanged bool
	liveStream                  *stream
	// stored is what the durable subscription covers, and the live one therefore leaves out.
	stored atomic.Pointer[topicSet]
	// heard has the durable subscriptions that this connection has been told of.
	heard map[demandKey]bool
}

// topicSet finds a name among many without looking at each. It never changes.
type topicSet struct {
	names    map[string]int
	patterns []message.Destination
}

func (s *topicSet) covers(topic message.Destination) bool {
	return s != nil && (s.names[topic.Name] > 0 || anyCovers(s.patterns, topic))
}

func (t *topicFeeds) count(topic message.Destination, durable bool, change int) {
	counts, changed := t.live, &t.liveChanged
	if durable {
		counts, changed = t.durable, &t.durableChanged
	}
	*changed = *changed || counts[topic.Name] == 0
	if counts[topic.Name] += change; counts[topic.Name] == 0 {
		delete(counts, topic.Name)
		*changed = true
	}
}

// filters leaves out what the link's user may not read.
func (t *topicFeeds) filters(counts map[string]int) (filters []broker.Filter) {
	for _, pattern := range slices.Sorted(maps.Keys(counts)) {
		if err := t.f.session.CheckRead(message.Destination{Kind: message.Topic, Name: pattern}); err != nil {
			t.f.record.failed(err)
		} else {
			filters = append(filters, broker.Filter{Pattern: pattern, NoLocal: true})
		}
	}
	return filters
}

// subscribe brings the two subscriptions up to date.
func (t *topicFeeds) subscribe() error {
	if t.durableChanged {
		t.durableChanged = false
		filters, set := t.filters(t.durable), &topicSet{names: map[string]int{}}
		for _, filter := range filters {
			if topic := (message.Destination{Kind: message.Topic, Name: filter.Pattern}); topic.IsPattern() {
				set.patterns = append(set.patterns, topic)
			} else {
				set.names[topic.Name]++
			}
		}
		if err := t.f.session.KeepTopics(filters, func() { t.stored.Store(set) }); err != nil {
			return err
		}
		t.f.outboxes.recount()
	}
	if !t.liveChanged {
		return nil
	}
	t.liveChanged = false
	if t.liveStream != nil {
		return t.liveStream.consumer.SetFilters(t.filters(t.live))
	}
	options, to, s := &t.f.options, t.f.conn.Broker.ID, new(stream)
	var err error
	s.consumer, err = t.f.take(broker.Subscription{Filters: t.filters(t.live), Prefetch: t.f.prefetch(), Context: s},
		broker.MessageFilter{Name: t.f.id, Accept: func(m *message.Message) bool {
			return m.Destination.IsComposite() ||
				!t.stored.Load().covers(m.Destination) && options.permits(m.Destination) && options.letsLeave(codec.BrokerPath(m), to)
		}})
	if err == nil {
		t.liveStream = s
	}
	return err
}

// rememberedDemand is how a durable subscription of the other broker's is kept in a note, since ActiveMQ announces
// one only while it has a consumer. It is stored, so it may only gain fields.
type rememberedDemand struct {
	Topics []string `json:"topics"`
	Path   []string `json:"path"`
}

func (t *topicFeeds) space() string { return t.f.session.DemandSpace() }

func (t *topicFeeds) remember(d, old *demand) {
	if t.heard[d.key] = true; len(d.destinations) == 0 {
		delete(t.heard, d.key)
	}
	if t.f.options.DynamicOnly {
		t.f.outboxes.recount()
	}
	if old != nil && slices.Equal(old.destinations, d.destinations) {
		return
	}
	var value []byte
	if len(d.destinations) > 0 {
		kept := rememberedDemand{Path: d.path}
		for _, topic := range d.destinations {
			kept.Topics = append(kept.Topics, topic.Name)
		}
		value, _ = json.Marshal(kept) // Strings cannot fail.
	}
	t.f.session.SetNote(t.space(), d.key.clientID+"\x00"+d.key.name, string(value))
}

func (t *topicFeeds) remembered() (demands []*demand) {
	t.durableChanged = true
	for key, value := range t.f.session.Notes(t.space()) {
		var kept rememberedDemand
		if err := json.Unmarshal([]byte(value), &kept); err != nil {
			t.f.record.failed(err)
			continue
		}
		clientID, name, _ := strings.Cut(key, "\x00")
		d := &demand{key: t.f.advisories.durableKey(clientID, name), path: kept.Path, offline: true}
		for _, name := range kept.Topics {
			if topic := (message.Destination{Kind: message.Topic, Name: name}); t.f.options.permits(topic) && !t.f.options.StaticBridge {
				d.destinations = append(d.destinations, topic)
			}
		}
		demands = append(demands, d)
	}
	return demands
}

func (t *topicFeeds) storesNothing() bool {
	set := t.stored.Load()
	return set != nil && len(set.names)+len(set.patterns) == 0
}

// holdsBack reports whether the durable subscription has to wait for a subscriber to come back.
func (t *topicFeeds) holdsBack() bool {
	return t.f.options.DynamicOnly && len(t.heard) == 0 && len(t.f.options.Durable) == 0
}
