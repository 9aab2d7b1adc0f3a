package operate

import (
	"slices"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/census"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/publish"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Statistic is one destination's figures as ActiveMQ has them, where a topic includes its durable subscriptions.
type Statistic struct {
	Destination message.Destination
	Stored      report.Counts
	report.Statistics
}

// StatisticsWithin returns the figures of the queues or topics that a pattern covers, in no order.
func (o *Operator) StatisticsWithin(pattern message.Destination) (all []Statistic) {
	var destinations []message.Destination
	o.Term.Do(func() { destinations = o.existing(pattern) })
	census.InTurns(o.Term, destinations, func(d message.Destination) {
		if !o.sees(d) {
			return
		}
		s := Statistic{Destination: d, Statistics: o.statistics(d)}
		for _, q := range o.queuesOf(d) {
			s.Stored.Add(new(o.counts(q)))
		}
		s.Stored.Consumers = o.ConsumerCount(d)
		all = append(all, s)
	})
	return all
}

// Statistics returns the figures of each of some queues and topics. Those that the user may not see are zero.
func (o *Operator) Statistics(names []string) (all []report.Statistics) {
	census.InTurns(o.Term, names, func(name string) {
		var s report.Statistics
		if d := message.ParseDestination(name); o.sees(d) {
			s = o.statistics(d)
		}
		all = append(all, s)
	})
	return all
}

// queuesOf returns a queue itself, or a topic's durable subscriptions.
func (o *Operator) queuesOf(d message.Destination) (queues []*dispatch.Queue) {
	if d.Kind != message.Topic {
		if q := o.Catalog.Named(d); q != nil {
			queues = append(queues, q)
		}
		return queues
	}
	for _, q := range o.Catalog.FedBy(d) {
		if q.Role == fsm.Subscription {
			queues = append(queues, q)
		}
	}
	return queues
}

// countedUnder is queuesOf such that each subscription belongs to one name or pattern, and so counts once in a sum.
func (o *Operator) countedUnder(d message.Destination) []*dispatch.Queue {
	return slices.DeleteFunc(o.queuesOf(d), func(q *dispatch.Queue) bool { return census.GuardsOf(q)[0] != d })
}

func (o *Operator) statistics(d message.Destination) (s report.Statistics) {
	for _, q := range o.countedUnder(d) {
		s.Add(new(q.Statistics()))
	}
	if d.Kind.IsTopic() {
		topic := o.Publisher.Tallies.Of(d).Statistics()
		s.Enqueued = 0 // A message counts once, however many subscriptions have stored it.
		s.Add(&topic)
	}
	s.Producers = o.Sessions.ProducerCount(d)
	return s
}

// ResetStatistics has the statistics of a queue or topic start again.
func (o *Operator) ResetStatistics(name string) error {
	return o.session.Do(func() error {
		p, err := o.find(name, access.Admin)
		if err != nil {
			return err
		}
		for _, q := range o.countedUnder(p.destination) {
			q.ResetStatistics()
		}
		o.Publisher.Tallies.Of(p.destination).ResetStatistics()
		return nil
	})
}

// ResetAllStatistics is ResetStatistics for every destination. It takes a user who runs the cluster.
func (o *Operator) ResetAllStatistics() error {
	var queues []*dispatch.Queue
	var tallies []*publish.Tally
	err := o.session.Do(func() error {
		if err := o.requireOperator(); err != nil {
			return err
		}
		queues, tallies = o.Catalog.All(), o.Publisher.Tallies.All()
		return nil
	})
	census.InTurns(o.Term, queues, (*dispatch.Queue).ResetStatistics)
	census.InTurns(o.Term, tallies, (*publish.Tally).ResetStatistics)
	return err
}

func (o *Operator) existing(pattern message.Destination) (found []message.Destination) {
	switch {
	case !pattern.IsPattern() && (pattern.Kind == message.Topic || o.Catalog.Named(pattern) != nil):
		return []message.Destination{pattern}
	case !pattern.IsPattern():
	case pattern.Kind == message.Topic:
		topics := o.KnownTopics()
		for _, tally := range o.Publisher.Tallies.All() {
			if !tally.Topic.IsPattern() && !advisory.IsTopic(tally.Topic) {
				topics[tally.Topic] = struct{}{}
			}
		}
		for topic := range topics {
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
