package operate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/broker/internal/txn"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// listTurn is how many things a listing looks at each time it has the lock.
const listTurn = 256

// inTurns visits what gather returns, both under the lock, and lets clients in between.
func inTurns[T any](term *commit.Term, gather func() []T, visit func(T)) {
	var items []T
	term.Do(func() { items = gather() })
	for turn := range slices.Chunk(items, listTurn) {
		term.Do(func() {
			for _, item := range turn {
				visit(item)
			}
		})
	}
}

// eachConsumer is inTurns for the open consumers.
func (p *Parts) eachConsumer(visit func(*consume.Consumer)) {
	var consumers []*consume.Consumer
	inTurns(p.Term, p.Sessions.All, func(s *session.Session) { consumers = slices.AppendSeq(consumers, s.Receiver.Consumers()) })
	inTurns(p.Term, func() []*consume.Consumer { return consumers }, func(c *consume.Consumer) {
		if !c.Closed() {
			visit(c)
		}
	})
}

// counts returns a queue's figures. All that a schedule holds counts as scheduled.
func (p *Parts) counts(q *dispatch.Queue) report.Counts {
	messages := q.Messages()
	if q.Role == fsm.Schedule {
		return report.Counts{Scheduled: int64(messages.Len())}
	}
	c := report.Counts{Messages: int64(messages.Len()), Bytes: messages.Bytes(), InFlight: int64(q.InFlight()), Consumers: len(q.Attachments())}
	setCounters(&c, &q.Counters)
	for priority := range c.ByPriority {
		c.ByPriority[priority] = int64(messages.LenAt(priority))
		if oldest, ok := messages.Next(priority, 0); ok {
			c.OldestAge = max(c.OldestAge, float64(p.Term.Now()-oldest.ID.Time())/1000)
		}
	}
	return c
}

func setCounters(c *report.Counts, from *dispatch.Counters) {
	c.Enqueued, c.Dequeued, c.Expired, c.DeadLettered = from.Stored, from.Removed, from.Expired, from.DeadLettered+from.Discarded
}

// Totals returns the figures of the whole broker, which name no destination.
func (p *Parts) Totals() report.Totals {
	totals := report.Totals{Connections: map[message.Protocol]int{}}
	inTurns(p.Term, p.Catalog.All, func(q *dispatch.Queue) {
		counts := p.counts(q)
		totals.Add(&counts)
	})
	totals.Consumers = 0
	inTurns(p.Term, p.Sessions.All, func(s *session.Session) {
		totals.Connections[s.Protocol]++
		totals.Consumers += s.Receiver.ConsumerCount()
	})
	p.Term.Do(func() {
		setCounters(&totals.Counts, &p.Dispatcher.Counters)
		totals.Traffic, totals.Branches = p.traffic(), p.Transactions.PreparedCount()
	})
	return totals
}

func (p *Parts) traffic() report.Traffic {
	sends := &p.Publisher.Counters
	return report.Traffic{Sent: sends.Published, Refused: sends.Refused, Delivered: p.Hub.Delivered()}
}

// Traffic returns the whole broker's traffic, or nil unless the user runs the cluster.
func (o *Operator) Traffic() (traffic *report.Traffic) {
	if o.session.User.MayOperate() {
		o.Term.Do(func() { traffic = new(o.traffic()) })
	}
	return traffic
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
	return scope{pattern: pattern}, routing.CheckPattern(pattern)
}

func (s scope) has(d message.Destination) bool {
	return s == scope{} || s.pattern.Covers(d) || d.Covers(s.pattern)
}

func (s scope) hasQueue(q *dispatch.Queue) bool {
	if s.subscription != "" {
		return nameOf(q) == s.subscription
	}
	return slices.ContainsFunc(guardsOf(q), s.has)
}

// Destinations lists, in no order, the queues and durable subscriptions within a pattern, which may
// be empty, and the topics that have live subscribers or scheduled messages.
func (o *Operator) Destinations(pattern string) ([]report.Destination, error) {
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
	inTurns(o.Term, o.Catalog.All, func(q *dispatch.Queue) {
		if !q.Dropped() && (q.Role != fsm.Schedule || q.Messages().Len() > 0) && within.hasQueue(q) && o.seesQueue(q) {
			add(nameOf(q), q.Paused, o.counts(q))
		}
	})
	o.eachConsumer(func(c *consume.Consumer) {
		for _, topic := range c.LiveTopics() {
			if within.has(topic) && o.sees(topic) {
				add(topic.String(), false, report.Counts{Consumers: 1})
			}
		}
	})
	return list, nil
}

// Subscriptions lists the durable subscriptions, in no order.
func (o *Operator) Subscriptions() (list []report.Subscription) {
	inTurns(o.Term, o.Catalog.All, func(q *dispatch.Queue) {
		if q.Dropped() || q.Role != fsm.Subscription || !o.seesQueue(q) {
			return
		}
		s := report.Subscription{
			Destination: report.Destination{Name: nameOf(q), Paused: q.Paused, Counts: o.counts(q)},
			ClientID:    q.Owner, Selector: q.Selector, Topics: []string{},
		}
		for _, f := range q.Filters {
			s.Topics = append(s.Topics, routing.Topic(f.Pattern).String())
		}
		list = append(list, s)
	})
	return list
}

// Consumers lists, in no order, the consumers of the destinations within a pattern, which may be empty.
func (o *Operator) Consumers(pattern string) (list []report.Consumer, err error) {
	within, err := parseScope(pattern)
	if err != nil {
		return nil, err
	}
	o.eachConsumer(func(c *consume.Consumer) {
		sources := sourcesOf(c)
		inScope := slices.ContainsFunc(sources, within.has) || within == scope{} || c.Durable() != nil && within.hasQueue(c.Durable())
		names := make([]string, 0, len(sources))
		for _, d := range sources {
			if o.sees(d) || d.Covers(within.pattern) && o.sees(within.pattern) {
				names = append(names, d.String())
			}
		}
		if c.Durable() != nil && o.seesQueue(c.Durable()) {
			names = []string{nameOf(c.Durable())}
		}
		if inScope && (len(names) > 0 || o.session.ActsFor(c.Receiver.Caller.UserName())) {
			list = append(list, describeConsumer(c, strings.Join(names, ",")))
		}
	})
	return list, nil
}

// sourcesOf returns the names and patterns that a consumer asked for.
func sourcesOf(c *consume.Consumer) []message.Destination {
	switch {
	case c.Durable() != nil:
		return guardsOf(c.Durable())
	case c.Options.Destination.IsZero():
		return c.LiveTopics()
	default:
		return c.Options.Destination.Parts()
	}
}

func describeConsumer(c *consume.Consumer, destination string) report.Consumer {
	owner, status := c.Receiver.Caller, c.Status()
	return report.Consumer{
		ID: fmt.Sprintf("%s/%d", owner.ID, c.Number), Connection: owner.ID, Destination: destination,
		Client: describeClient(owner), Selector: c.Options.Selector, Exclusive: c.Options.Exclusive, Browser: c.Options.Browse,
		Prefetch: status.Prefetch, Unacknowledged: status.Unsettled, Delivered: status.Delivered,
	}
}

func describeClient(c *caller.Caller) report.Client {
	return report.Client{Protocol: c.Protocol.String(), Address: c.RemoteAddress, User: c.UserName(), ClientID: c.ClientID}
}

// Connections lists, in no order, the user's own connections or, for one who runs the cluster, all.
func (o *Operator) Connections() (list []report.Connection) {
	inTurns(o.Term, o.Sessions.All, func(s *session.Session) {
		if !s.Closed() && o.session.ActsFor(s.UserName()) {
			list = append(list, report.Connection{
				ID: s.ID, Client: describeClient(s.Caller), Since: s.Since.UTC(),
				Consumers: s.Receiver.ConsumerCount(), Transactions: s.Transactions.Count(),
			})
		}
	})
	return list
}

// Branches lists, in no order, the prepared XA branches that the user may settle.
func (o *Operator) Branches() (list []report.Branch) {
	inTurns(o.Term, o.Transactions.Prepared, func(t *txn.Transaction) {
		if !t.IsPrepared() || !o.session.ActsFor(t.User) {
			return
		}
		branch := report.Branch{XID: t.XID, User: t.User, Holds: []string{}}
		branch.Sends, branch.Acknowledgements = t.Steps()
		for q := range t.Holdings() {
			branch.Holds = append(branch.Holds, nameOf(q))
		}
		slices.Sort(branch.Holds)
		list = append(list, branch)
	})
	return list
}
