package operate

import (
	"github.com/ferrymq/ferry/broker/internal/census"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/session"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
)

// counts returns a queue's figures as they are now.
func (p *Parts) counts(q *dispatch.Queue) report.Counts {
	counts, oldest := census.CountsOf(q)
	if counts.Messages > 0 {
		counts.OldestAge = float64(max(p.Term.Now()-oldest, 0)) / 1000
	}
	return counts
}

// Totals returns the figures of the whole broker, which name no destination.
func (p *Parts) Totals() report.Totals {
	totals := report.Totals{Connections: map[message.Protocol]int{}}
	p.wireCensus()
	p.Census.Read(func(v *census.View) { totals.Counts = v.Totals() })
	var sessions []*session.Session
	p.Term.Do(func() {
		all := &p.Dispatcher.Counters // which include queues that are gone
		totals.Enqueued, totals.Dequeued, totals.Expired, totals.DeadLettered = all.Stored, all.Removed, all.Expired, all.DeadLettered+all.Discarded
		totals.Traffic, totals.Branches, sessions = p.traffic(), p.Transactions.PreparedCount(), p.Sessions.All()
	})
	for _, s := range sessions {
		totals.Connections[s.Protocol]++
	}
	return totals
}

func (p *Parts) traffic() report.Traffic {
	sends := &p.Publisher.Counters
	return report.Traffic{Sent: sends.Published, Refused: sends.Refused, Delivered: p.Hub.Delivered(), Duplicates: sends.Repeated}
}

// Traffic returns the whole broker's traffic, or nil unless the user may watch the cluster.
func (o *Operator) Traffic() (traffic *report.Traffic) {
	if o.session.User.MayWatch() {
		o.Term.Do(func() { traffic = new(o.traffic()) })
	}
	return traffic
}
