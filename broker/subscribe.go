package broker

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
)

// Subscription says what a consumer takes, and how.
type Subscription struct {
	// Destination is a name, a pattern or a composite. If it is zero, Filters says which topics.
	Destination message.Destination
	// Filters feed one consumer. A message that matches several comes once.
	Filters  []Filter
	Selector string
	// NoLocal leaves out what this connection, or for a durable subscription its client id, publishes.
	NoLocal bool

	// Durable names a subscription of the session's client id. One that exists
	// with other topics or another selector is replaced, unless Resume is set.
	Durable string
	// Resume attaches to the durable subscription as it is.
	Resume bool
	// Shared makes the durable name global, and lets consumers compete for its messages.
	Shared bool
	// Transient removes the durable subscription with its last consumer.
	Transient bool

	// Exclusive gives one consumer all of a queue while it is there.
	Exclusive bool
	// Browse shows a queue's messages and takes none.
	Browse bool
	// Priority fills a consumer before those with a lower one.
	Priority int
	// Prefetch is the most deliveries that may be unsettled. With zero they flow only by Grant.
	Prefetch int
	// AutoAck settles each delivery after the Flush that wrote it.
	AutoAck bool
	// KeepUnsettled lets a live topic subscriber have a message again that it returns as Released
	// or Failed, as far as the limits on topic memory allow. Otherwise such a message is gone.
	KeepUnsettled bool
	// Context comes back in each Delivery.
	Context any
}

// Subscribe opens a consumer. Its deliveries may reach the sink before Subscribe returns; to get
// a reply out first, subscribe with no prefetch, Confirm, and then SetPrefetch.
func (s *Session) Subscribe(options Subscription) (*Consumer, error) {
	options.Destination, options.Filters = options.Destination.Clone(), cloneFilters(options.Filters)
	options.Selector, options.Durable = strings.Clone(strings.TrimSpace(options.Selector)), strings.Clone(options.Durable)
	parsed, err := selector.Parse(options.Selector)
	if err != nil {
		return nil, refuse(BadSelector, "%v", err)
	}
	sources, err := s.sourcesOf(&options)
	if err != nil {
		return nil, err
	}

	b := s.broker
	defer b.unlock()
	if err := s.enterToRecord(); err != nil {
		return nil, err
	}
	if limit := b.config.Limits.MaxConsumers; len(s.consumers) >= limit {
		return nil, refuse(LimitReached, "the connection has reached its limit of %d consumers", limit)
	}
	if s.lastConsumer++; s.lastConsumer == 1 {
		s.proveLeadership()
	}
	c := &Consumer{session: s, number: s.lastConsumer, options: options, selector: parsed, patterns: sources.patterns}
	c.prefetch = min(max(options.Prefetch, 0), b.config.Limits.MaxPrefetch)
	c.reach = c.prefetch
	if options.Durable != "" {
		err = c.attachDurable(sources)
	} else {
		err = c.attach(sources)
	}
	if err != nil {
		return nil, err
	}
	addTo(&s.consumers, c)
	return c, nil
}

// proveLeadership holds the session's output until a batch that is still open has been committed. A deposed
// leader commits nothing, and so cannot bring a client what that has acknowledged to the successor.
func (s *Session) proveLeadership() {
	s.record(0)
	s.out.floor = s.lastBatch
}

// sources is what a Subscription names.
type sources struct {
	named    []message.Destination // queues and temporary destinations
	patterns []message.Destination // of queues
	filters  []Filter
}

func cloneFilters(filters []Filter) []Filter {
	filters = slices.Clone(filters)
	for i, f := range filters {
		filters[i].Pattern, filters[i].Extra = strings.Clone(f.Pattern), strings.Clone(f.Extra)
	}
	return filters
}

// sourcesOf runs without the lock.
func (s *Session) sourcesOf(options *Subscription) (found sources, err error) {
	found.filters = options.Filters
	var parts []message.Destination
	if !options.Destination.IsZero() {
		if parts, err = appendParts(nil, options.Destination); err != nil {
			return found, err
		}
	}
	for _, d := range parts {
		if err := s.CheckRead(d); err != nil {
			return found, err
		}
		switch {
		case d.Kind == message.Topic:
			found.filters = append(found.filters, Filter{Pattern: d.Name, NoLocal: options.NoLocal})
		case d.IsPattern():
			found.patterns = append(found.patterns, d)
		default:
			found.named = append(found.named, d)
		}
	}
	return found, s.checkFilters(found.filters)
}

func checkPattern(d message.Destination) error {
	if err := d.Check(); err != nil {
		return refuse(BadDestination, "%v", err)
	}
	if d.IsPattern() && strings.Count(d.Name, ".") >= maxPatternSegments {
		return refuse(BadDestination, "the pattern %.100q is over the limit of %d segments", d, maxPatternSegments)
	}
	return nil
}

func (s *Session) checkFilters(filters []Filter) error {
	if size := declarationSize(&fsm.Declaration{Filters: filters}); size > maxFiltersSize {
		return refuse(LimitReached, "%d bytes of topic filters are over the limit of %d", size, maxFiltersSize)
	}
	for _, f := range filters {
		if err := checkPattern(topicOf(f)); err != nil {
			return err
		}
	}
	return s.requireFilters(filters)
}

func (c *Consumer) attach(from sources) error {
	b, s := c.broker(), c.session
	var queues, tempTopics []*queue
	for _, d := range from.named {
		q, err := b.queueFor(d)
		if err == nil && d.Kind.IsTemporary() {
			err = s.requireOwner(q)
		}
		if err != nil {
			return err
		}
		s.lastBatch = max(s.lastBatch, q.declaredAt)
		if d.Kind.IsTopic() {
			tempTopics = append(tempTopics, q)
		} else if !slices.ContainsFunc(from.patterns, func(p message.Destination) bool { return p.Covers(d) }) {
			queues = append(queues, q)
		}
	}
	hasTopics := len(from.filters)+len(tempTopics) > 0 || c.options.Destination.IsZero()
	if c.options.Browse {
		if hasTopics {
			return refuse(BadDestination, "only queues can be browsed")
		}
		c.browse(queues)
		return nil
	}
	if hasTopics {
		c.live = newLiveFeed(c)
		c.live.setFilters(from.filters)
		for _, q := range tempTopics {
			b.topics.add(&c.live.subscriber, q.Destination, c.options.NoLocal)
		}
	}
	for _, q := range queues {
		q.join(c, false)
	}
	if len(c.patterns) > 0 {
		b.wildcards[c] = struct{}{}
		for _, q := range b.named {
			c.followQueue(q)
		}
	}
	return nil
}

func (f *liveFeed) setFilters(filters []Filter) {
	f.filters = filters
	f.consumer.broker().topics.replace(&f.subscriber, filters)
}

func (x *topicIndex) replace(s *subscriber, filters []Filter) {
	x.remove(s)
	for _, f := range filters {
		x.add(s, topicOf(f), f.NoLocal)
	}
}

func (c *Consumer) filters() []Filter {
	switch {
	case c.durable != nil:
		return c.durable.Filters
	case c.live != nil:
		return c.live.filters
	default:
		return nil
	}
}

// SetFilters changes the topics of a live or durable subscription. What is waiting for it stays.
func (c *Consumer) SetFilters(filters []Filter) error {
	filters = cloneFilters(filters)
	invalid := c.session.checkFilters(filters)
	defer c.broker().unlock()
	if err := cmp.Or(c.enterToRecord(), invalid); err != nil {
		return err
	}
	switch q := c.durable; {
	case c.live != nil:
		c.live.setFilters(filters)
	case q == nil || q.dropped:
		return refuse(IllegalState, "the consumer has no topic subscription")
	case !slices.Equal(q.Filters, filters):
		d := q.Declaration
		d.Filters = filters
		c.broker().redeclare(q, d)
		fallthrough
	default:
		c.session.lastBatch = max(c.session.lastBatch, q.declaredAt)
	}
	return nil
}

// CheckRead says whether the session could subscribe to a name or pattern.
func (s *Session) CheckRead(d message.Destination) error {
	return cmp.Or(checkPattern(d), s.requireRead(d))
}
