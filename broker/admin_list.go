package broker

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// listTurn is how many things a listing looks at each time it has the lock.
const listTurn = 256

// inTurns visits what gather returns, both under the lock, and lets clients in between. It is called without the lock.
func inTurns[T any](b *Broker, gather func() []T, visit func(T)) {
	b.lock()
	items := gather()
	b.unlock()
	for turn := range slices.Chunk(items, listTurn) {
		b.lock()
		for _, item := range turn {
			visit(item)
		}
		b.unlock()
	}
}

func (b *Broker) allQueues() []*queue     { return slices.Collect(maps.Values(b.queues)) }
func (b *Broker) allSessions() []*Session { return slices.Collect(maps.Keys(b.sessions)) }

// eachConsumer is inTurns for the open consumers.
func (b *Broker) eachConsumer(visit func(*Consumer)) {
	var consumers []*Consumer
	inTurns(b, b.allSessions, func(s *Session) { consumers = slices.AppendSeq(consumers, maps.Keys(s.consumers)) })
	inTurns(b, func() []*Consumer { return consumers }, func(c *Consumer) {
		if !c.closed {
			visit(c)
		}
	})
}

// counts returns a queue's figures. All that a schedule holds counts as scheduled.
func (q *queue) counts() report.Counts {
	stored := q.messages()
	if q.Role == fsm.Schedule {
		return report.Counts{Scheduled: int64(stored.Len())}
	}
	c := report.Counts{
		Messages: int64(stored.Len()), Bytes: stored.Bytes(), InFlight: int64(q.inFlight()), Consumers: len(q.takers),
		Enqueued: q.counters.stored, Dequeued: q.counters.removed, Expired: q.counters.expired,
		DeadLettered: q.counters.deadLettered + q.counters.discarded,
	}
	for priority := range priorities {
		c.ByPriority[priority] = int64(stored.LenAt(priority))
		if oldest, ok := stored.Next(priority, 0); ok {
			c.OldestAge = max(c.OldestAge, float64(nowMillis()-oldest.ID.Time())/1000)
		}
	}
	return c
}

func (q *queue) inFlight() int { return min(max(q.held.len-q.delayed.Len(), 0), q.messages().Len()) }

// Totals returns the figures of the whole broker, which name no destination.
func (b *Broker) Totals() report.Totals {
	totals := report.Totals{Connections: map[message.Protocol]int{}}
	inTurns(b, b.allQueues, func(q *queue) {
		counts := q.counts()
		totals.Add(&counts)
	})
	totals.Consumers = 0
	inTurns(b, b.allSessions, func(s *Session) {
		totals.Connections[s.client.Protocol]++
		totals.Consumers += len(s.consumers)
	})
	b.lock()
	defer b.unlock()
	c := &b.counters
	totals.Enqueued, totals.Dequeued, totals.Expired, totals.DeadLettered = c.stored, c.removed, c.expired, c.deadLettered+c.discarded
	totals.Traffic, totals.Branches = c.traffic(), len(b.preparedBranches())
	return totals
}

func (c *counters) traffic() report.Traffic {
	return report.Traffic{Sent: c.published, Refused: c.refused, Delivered: c.delivered}
}

// Traffic returns the whole broker's traffic, or nil unless the user runs the cluster.
func (a *Admin) Traffic() *report.Traffic {
	if !a.user.MayOperate() {
		return nil
	}
	a.broker.lock()
	defer a.broker.unlock()
	return new(a.broker.counters.traffic())
}

// scope is what a listing is narrowed to: nothing, a name or pattern, or a durable subscription.
type scope struct {
	pattern      message.Destination
	subscription string
}

func parseScope(text string) (scope, error) {
	if text == "" || strings.HasPrefix(text, subscriptionPrefix) {
		return scope{subscription: text}, nil
	}
	pattern := message.ParseDestination(text)
	return scope{pattern: pattern}, checkPattern(pattern)
}

func (s scope) has(d message.Destination) bool {
	return s == scope{} || s.pattern.Covers(d) || d.Covers(s.pattern)
}

func (s scope) hasQueue(q *queue) bool {
	if s.subscription != "" {
		return q.adminName() == s.subscription
	}
	return slices.ContainsFunc(q.guardedBy(), s.has)
}

// Destinations lists, in no order, the queues and durable subscriptions within a pattern, which may
// be empty, and the topics that have live subscribers or scheduled messages.
func (a *Admin) Destinations(pattern string) ([]report.Destination, error) {
	within, err := parseScope(pattern)
	if err != nil {
		return nil, err
	}
	var list []report.Destination
	places := map[string]int{}
	add := func(name string, paused bool, counts report.Counts) {
		if _, ok := places[name]; !ok {
			places[name], list = len(list), append(list, report.Destination{Name: name})
		}
		d := &list[places[name]]
		d.Paused = d.Paused || paused
		d.Add(&counts)
	}
	inTurns(a.broker, a.broker.allQueues, func(q *queue) {
		if !q.dropped && (q.Role != fsm.Schedule || q.messages().Len() > 0) && within.hasQueue(q) && a.seesQueue(q) {
			add(q.adminName(), q.Paused, q.counts())
		}
	})
	a.broker.eachConsumer(func(c *Consumer) {
		for _, topic := range c.liveTopics() {
			if within.has(topic) && a.sees(topic) {
				add(topic.String(), false, report.Counts{Consumers: 1})
			}
		}
	})
	return list, nil
}

func (c *Consumer) liveTopics() (topics []message.Destination) {
	if c.live != nil {
		for _, entry := range c.live.subscriber.entries {
			topics = append(topics, entry.pattern)
		}
	}
	return topics
}

// Subscriptions lists the durable subscriptions, in no order.
func (a *Admin) Subscriptions() (list []report.Subscription) {
	inTurns(a.broker, a.broker.allQueues, func(q *queue) {
		if q.dropped || q.Role != fsm.Subscription || !a.seesQueue(q) {
			return
		}
		s := report.Subscription{
			Destination: report.Destination{Name: q.adminName(), Paused: q.Paused, Counts: q.counts()},
			ClientID:    q.Owner, Selector: q.Selector, Topics: []string{},
		}
		for _, f := range q.Filters {
			s.Topics = append(s.Topics, topicOf(f).String())
		}
		list = append(list, s)
	})
	return list
}

// Consumers lists, in no order, the consumers of the destinations within a pattern, which may be empty.
func (a *Admin) Consumers(pattern string) (list []report.Consumer, err error) {
	within, err := parseScope(pattern)
	if err != nil {
		return nil, err
	}
	a.broker.eachConsumer(func(c *Consumer) {
		sources := c.sources()
		inScope := slices.ContainsFunc(sources, within.has) || within == scope{} || c.durable != nil && within.hasQueue(c.durable)
		names := make([]string, 0, len(sources))
		for _, d := range sources {
			if a.sees(d) || d.Covers(within.pattern) && a.sees(within.pattern) {
				names = append(names, d.String())
			}
		}
		if c.durable != nil && a.seesQueue(c.durable) {
			names = []string{c.durable.adminName()}
		}
		if inScope && (len(names) > 0 || a.actsFor(c.session.User())) {
			list = append(list, c.describe(strings.Join(names, ",")))
		}
	})
	return list, nil
}

// sources returns the names and patterns that a consumer asked for.
func (c *Consumer) sources() []message.Destination {
	switch {
	case c.durable != nil:
		return c.durable.guardedBy()
	case c.options.Destination.IsZero():
		return c.liveTopics()
	default:
		return c.options.Destination.Parts()
	}
}

func (c *Consumer) describe(destination string) report.Consumer {
	return report.Consumer{
		ID: fmt.Sprintf("%s/%d", c.session.id, c.number), Connection: c.session.id, Destination: destination,
		Client: c.session.describe(), Selector: c.options.Selector, Exclusive: c.options.Exclusive, Browser: c.options.Browse,
		Prefetch: c.prefetch, Unacknowledged: c.unsettled.live, Delivered: c.issued - uint64(c.unwritten),
	}
}

func (s *Session) describe() report.Client {
	return report.Client{Protocol: s.client.Protocol.String(), Address: s.client.RemoteAddress, User: s.User(), ClientID: s.client.ClientID}
}

// Connections lists, in no order, the user's own connections or, for one who runs the cluster, all.
func (a *Admin) Connections() (list []report.Connection) {
	inTurns(a.broker, a.broker.allSessions, func(s *Session) {
		if !s.closed && a.actsFor(s.User()) {
			list = append(list, report.Connection{
				ID: s.id, Client: s.describe(), Since: s.since.UTC(), Consumers: len(s.consumers), Transactions: len(s.transactions),
			})
		}
	})
	return list
}

func (b *Broker) preparedBranches() []*transaction {
	return slices.DeleteFunc(slices.Collect(maps.Values(b.branches)), func(t *transaction) bool { return t.state != txPrepared })
}

// Branches lists, in no order, the prepared XA branches that the user may settle.
func (a *Admin) Branches() (list []report.Branch) {
	inTurns(a.broker, a.broker.preparedBranches, func(t *transaction) {
		if t.state != txPrepared || !a.actsFor(t.user) {
			return
		}
		branch := report.Branch{XID: t.xid, User: t.user, Sends: t.steps - len(t.settlements), Acknowledgements: len(t.settlements), Holds: []string{}}
		for q := range t.holdings() {
			branch.Holds = append(branch.Holds, q.adminName())
		}
		slices.Sort(branch.Holds)
		list = append(list, branch)
	})
	return list
}

// holdings counts the messages of each queue that wait for the transaction's end.
func (t *transaction) holdings() map[*queue]int {
	counts := map[*queue]int{}
	for i := range t.settlements {
		if q := t.settlements[i].delivery.queue; q != nil {
			counts[q]++
		}
	}
	return counts
}
