package operate

import (
	"cmp"

	"github.com/ferrymq/ferry/broker/internal/census"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Statistic is one destination's figures as ActiveMQ has them, where a topic includes its durable subscriptions.
type Statistic struct {
	Destination message.Destination
	report.Counts
	Dispatched uint64
	Producers  int
}

// Statistics returns the figures of the queues or topics that a pattern covers, in no order.
func (o *Operator) Statistics(pattern message.Destination) (all []Statistic) {
	var destinations []message.Destination
	o.Term.Do(func() { destinations = o.existing(pattern) })
	published := map[string]uint64{}
	if pattern.Kind == message.Topic {
		rows, _, _ := o.ListDestinations(report.Listing{Within: pattern.String()}) // A pattern that it refuses matches nothing.
		for i := range rows.Items {
			published[rows.Items[i].Name] = rows.Items[i].Enqueued
		}
	}
	census.InTurns(o.Term, destinations, func(d message.Destination) {
		if !o.sees(d) {
			return
		}
		s, queues := Statistic{Destination: d, Producers: o.Sessions.ProducerCount(d)}, []*dispatch.Queue{o.Catalog.Named(d)}
		if d.Kind == message.Topic {
			queues = o.Catalog.FedBy(d)
		}
		for _, q := range queues {
			if q != nil && (q.Role == fsm.Subscription || d.Kind != message.Topic) {
				counts := o.counts(q)
				s.Add(&counts)
				s.Dispatched += q.Counters.Delivered
			}
		}
		s.Consumers, s.Enqueued = o.ConsumerCount(d), cmp.Or(published[d.String()], s.Enqueued)
		all = append(all, s)
	})
	return all
}

func (o *Operator) existing(pattern message.Destination) (found []message.Destination) {
	switch {
	case !pattern.IsPattern() && (pattern.Kind == message.Topic || o.Catalog.Named(pattern) != nil):
		return []message.Destination{pattern}
	case !pattern.IsPattern():
	case pattern.Kind == message.Topic:
		for topic := range o.KnownTopics() {
			if pattern.Covers(topic) {
				found = append(found, topic)
			}
		}
	default:
		for _, q := range o.Catalog.All() {
			if q.Role == fsm.Plain && pattern.Covers(q.Destination) {
				found = append(found, q.Destination)
			}
		}
	}
	return found
}
