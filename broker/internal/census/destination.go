package census

import (
	"strings"

	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/publish"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
)

// Destination is the row of a queue, a topic or a durable subscription. What lists look at most comes first.
type Destination struct {
	// Listed is unset for a topic that has neither live subscribers nor scheduled messages.
	Listed bool
	Paused bool
	Health Health
	Name   string
	Search string // its name and its topics, in lower case
	Guards []message.Destination
	Oldest int64
	report.Counts

	Filters int // how many of the Guards are a subscription's topics
	// These are from the declaration of a subscription or a temporary destination.
	User, ClientID, Selector string

	queue, schedule *dispatch.Queue
	declaredAt      uint64
	subscribers     int // live ones
	// A topic stores nothing, so it has these instead of counts of what was stored and removed.
	published, copies uint64
	tallied           bool
	lively, dropped   bool
	trend             trend
}

// Key makes a Destination a listing.Row.
func (d *Destination) Key() string { return d.Name }

// IsSubscription reports whether it is a durable subscription.
func (d *Destination) IsSubscription() bool {
	return strings.HasPrefix(d.Name, dispatch.SubscriptionPrefix)
}

// Stores reports whether it has a queue or a schedule, which could be removed.
func (d *Destination) Stores() bool { return d.queue != nil || d.schedule != nil }

// Traffic returns how many messages have come and gone under this leader.
func (d *Destination) Traffic() (in, out uint64) {
	return d.Enqueued + d.published, d.Dequeued + d.copies
}

// Describe returns a row as operators see it.
func (v *View) Describe(d *Destination) report.Destination {
	described := report.Destination{Name: d.Name, Paused: d.Paused, State: d.Health.Word(), Counts: d.Counts}
	described.Enqueued, described.Dequeued = d.Traffic()
	described.Deliveries += d.copies
	described.OldestAge = v.age(d.Oldest)
	return described
}

// row returns the row of that name, and makes one if need be.
func (v *View) row(name string, guards ...message.Destination) *Destination {
	d := v.Destinations.Get(name)
	if d == nil {
		d = &Destination{Name: name, Search: strings.ToLower(name), Guards: guards, Oldest: never}
		if v.Destinations.Add(d); d.IsSubscription() {
			v.Subscriptions.Add(d)
		}
	}
	return d
}

func (c *Census) readQueue(q *dispatch.Queue) {
	if q.Role == fsm.Recent {
		return // It is no backlog.
	}
	v := &c.view
	d := v.byQueue[q]
	if d == nil {
		if q.Dropped() {
			return
		}
		d = v.row(q.AdminName(), q.Origin())
		v.byQueue[q] = d
	}
	slot := &d.queue
	if q.Role == fsm.Schedule {
		slot = &d.schedule
	}
	switch {
	case q.Dropped():
		if delete(v.byQueue, q); *slot != q { // Another has taken its name.
			return
		}
		*slot, d.Paused = nil, d.Paused && q != d.queue
	case q.Role != fsm.Schedule && (d.queue != q || d.declaredAt != q.DeclaredAt):
		if d.queue != q {
			d.trend = trend{depth: d.trend.depth}
		}
		d.declare(q)
	default:
		*slot = q
	}
	c.recount(d)
}

func (d *Destination) declare(q *dispatch.Queue) {
	d.queue, d.declaredAt, d.Paused = q, q.DeclaredAt, q.Paused
	if d.User = q.User; q.Role == fsm.Subscription {
		d.Guards, d.Filters, d.ClientID, d.Selector = GuardsOf(q), len(q.Filters), q.Owner, selector.AsWritten(q.Selector)
		words := []string{d.Name, q.Owner, q.Name}
		for _, topic := range d.Guards {
			words = append(words, topic.String())
		}
		d.Search = strings.ToLower(strings.Join(words, "\n"))
	}
}

// recount reads a row's queues again, and drops the row if nothing is left of it.
func (c *Census) recount(d *Destination) {
	v := &c.view
	if !d.lively {
		d.lively, v.lively = true, append(v.lively, d)
	}
	counts, oldest := report.Counts{}, int64(never)
	if d.queue != nil {
		counts, oldest = CountsOf(d.queue)
		d.trend.inspect(d.queue, &counts)
	}
	if d.schedule != nil {
		counts.Scheduled = int64(d.schedule.Messages().Len())
	}
	counts.Consumers += d.subscribers
	subtract(&v.sum, &d.Counts)
	v.sum.Add(&counts)
	if v.oldest = min(v.oldest, oldest); d.Oldest == v.oldest && oldest > d.Oldest {
		v.oldest = 0
	}
	counts.InRate, counts.OutRate = d.InRate, d.OutRate
	d.Counts, d.Oldest, d.Listed = counts, oldest, d.queue != nil || d.subscribers > 0 || counts.Scheduled > 0
	if d.judge(v.Now); !d.Stores() && d.subscribers == 0 && (!d.tallied || d.Guards[0].Kind.IsTemporary()) {
		c.drop(d)
	}
}

func (c *Census) drop(d *Destination) {
	v := &c.view
	d.dropped = true
	if v.Destinations.Remove(d); d.IsSubscription() {
		v.Subscriptions.Remove(d)
	}
	if d.tallied {
		c.Publisher.Tallies.Forget(d.Guards[0])
	}
	if d.trend.depth > 0 {
		v.gone = append(v.gone, report.Sample{Destination: d.Name, Out: uint64(d.trend.depth)})
	}
}

func subtract(c, other *report.Counts) {
	for priority, n := range other.ByPriority {
		c.ByPriority[priority] -= n
	}
	c.Messages, c.Bytes, c.InFlight, c.Scheduled = c.Messages-other.Messages, c.Bytes-other.Bytes, c.InFlight-other.InFlight, c.Scheduled-other.Scheduled
	c.Enqueued, c.Dequeued, c.Expired = c.Enqueued-other.Enqueued, c.Dequeued-other.Dequeued, c.Expired-other.Expired
	c.Consumers, c.DeadLettered, c.Deliveries = c.Consumers-other.Consumers, c.DeadLettered-other.DeadLettered, c.Deliveries-other.Deliveries
}

// readTally also counts a topic's new messages for the patterns by which live subscribers get them.
func (c *Census) readTally(tally *publish.Tally) {
	v := &c.view
	d := v.row(tally.Topic.String(), tally.Topic)
	news := tally.Published - min(d.published, tally.Published)
	d.tallied, d.published, d.copies = true, tally.Published, tally.Copies
	c.recount(d)
	counted := map[*Destination]bool{}
	for _, buffer := range c.Topics.Subscribers(tally.Topic) {
		for _, pattern := range v.patternsOf(buffer) {
			if routing.Matches(pattern.Guards[0], tally.Topic) {
				if pattern.copies += news; !counted[pattern] {
					pattern.published, counted[pattern] = pattern.published+news, true
				}
			}
		}
	}
}
