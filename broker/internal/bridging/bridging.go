// Package bridging is what a bridge or a migration needs of the broker beyond what any client has:
// word of who consumes, outboxes, and a way into one durable subscription.
package bridging

import (
	"slices"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/catalog"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/operate"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/fsm/message"
)

// Bridges serves the bridges of one term. Until the first of them watches, no other part calls it.
type Bridges struct {
	*operate.Parts
	// Identify gives a message a number that it keeps on its way through other brokers.
	Identify func(*message.Message) uint64

	watchers    map[*session.Session]func(Demand) error
	numbers     map[*consume.Consumer]uint64
	lastNumber  uint64
	arrivals    map[*dispatch.Queue]*Arrivals
	arrivalsSum int
}

// New returns a term's Bridges.
func New(parts *operate.Parts) *Bridges {
	return &Bridges{
		Parts: parts, watchers: map[*session.Session]func(Demand) error{},
		numbers: map[*consume.Consumer]uint64{}, arrivals: map[*dispatch.Queue]*Arrivals{},
	}
}

// Demand is a consumer or a durable subscription, as another broker is to hear of it.
type Demand struct {
	// Either Consumer is set, or Durable is.
	Consumer          uint64
	ClientID, Durable string
	// Destinations is empty once it has gone.
	Destinations []message.Destination
	// Feeders are the virtual topics and forwards that feed a Consumer, for a bridge that asks for those.
	Feeders  []message.Destination
	Selector string
	// Offline is set on a durable subscription that has no consumer.
	Offline bool
}

// Watch calls watch on a session's pump for each demand that exists, and then for each change.
func (b *Bridges) Watch(s *session.Session, watch func(Demand) error) {
	b.Hub.ConsumerChanged = b.consumerChanged
	b.Catalog.WatchDurables(b.durableChanged)
	b.watchers[s] = watch
	for _, q := range b.Catalog.Durables() {
		if !catalog.IsOutbox(q) {
			b.tell(s, demandOfDurable(q))
		}
	}
	for _, other := range b.Sessions.All() {
		for c := range other.Receiver.Consumers() {
			if d, ok := b.demandOf(c); ok {
				b.tell(s, d)
			}
		}
	}
}

// tell leaves out the names that the bridge's user may not send to, for which nothing could be stored anyway.
func (b *Bridges) tell(s *session.Session, d Demand) {
	if s.Closed() {
		delete(b.watchers, s)
		return
	}
	shut := func(to message.Destination) bool { return !to.IsPattern() && !s.User.May(access.Write, to) }
	d.Destinations, d.Feeders = slices.DeleteFunc(slices.Clone(d.Destinations), shut), slices.DeleteFunc(slices.Clone(d.Feeders), shut)
	watch := b.watchers[s]
	s.Receiver.Output.AddCall(func() error { return watch(d) }, 0)
}

func (b *Bridges) tellAll(d Demand) {
	for s := range b.watchers {
		b.tell(s, d)
	}
}

func (b *Bridges) demandOf(c *consume.Consumer) (d Demand, ok bool) {
	if isRelayed(c) {
		return d, false
	}
	d = Demand{Consumer: b.numbers[c], Destinations: c.Wants(), Feeders: c.Feeders(), Selector: c.Options.Selector}
	switch {
	case len(d.Destinations)+len(d.Feeders) == 0:
		delete(b.numbers, c)
	case d.Consumer == 0:
		b.lastNumber++
		d.Consumer, b.numbers[c] = b.lastNumber, b.lastNumber
	}
	return d, d.Consumer != 0
}

// isRelayed reports whether a consumer stands for another broker: a bridge's, or a migration's.
func isRelayed(c *consume.Consumer) bool {
	by := c.Receiver.Caller
	return by.IsBridge() || caller.IsMigration(by.ConnectionID)
}

func (b *Bridges) consumerChanged(c *consume.Consumer) {
	if q := c.Durable(); q != nil && !q.Dropped() && !catalog.IsOutbox(q) {
		b.tellAll(demandOfDurable(q))
	}
	if d, ok := b.demandOf(c); ok {
		b.tellAll(d)
	}
}

func (b *Bridges) durableChanged(q *dispatch.Queue, created bool) {
	switch {
	case catalog.IsOutbox(q):
		return
	case q.Dropped():
		b.forgetArrivals(q)
	case created && len(b.watchers) > 0:
		b.noteArrivals(q)
	}
	b.tellAll(demandOfDurable(q))
}

func demandOfDurable(q *dispatch.Queue) Demand {
	d := Demand{ClientID: q.Owner, Durable: q.Name, Offline: len(q.Attachments()) == 0}
	for _, f := range q.Filters {
		if !q.Dropped() {
			d.Destinations = append(d.Destinations, routing.Topic(f.Pattern))
		}
	}
	return d
}
