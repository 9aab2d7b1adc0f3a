package operate

import (
	"slices"

	"github.com/ferrymq/ferry/broker/internal/census"
	"github.com/ferrymq/ferry/broker/internal/listing"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
)

func figure[R listing.Row, N int | int64 | uint64 | float64](of func(R) N) listing.Column[R] {
	return listing.Column[R]{Figure: func(row R) float64 { return float64(of(row)) }}
}

func text[R listing.Row](of func(R) string) listing.Column[R] { return listing.Column[R]{Text: of} }

// gravity orders by health, and within one state by a figure.
func gravity(health census.Health, then int64) int64 { return int64(health)<<40 + then }

var destinationColumns = listing.Columns[*census.Destination]{
	"": {}, "name": {},
	"state":     figure(func(d *census.Destination) int64 { return gravity(d.Health, d.Messages) }),
	"messages":  figure(func(d *census.Destination) int64 { return d.Messages }),
	"inflight":  figure(func(d *census.Destination) int64 { return d.InFlight }),
	"scheduled": figure(func(d *census.Destination) int64 { return d.Scheduled }),
	"consumers": figure(func(d *census.Destination) int { return d.Consumers }),
	"oldest":    figure(func(d *census.Destination) int64 { return -d.Oldest }),
	"size":      figure(func(d *census.Destination) int64 { return d.Bytes }),
	"in":        figure(func(d *census.Destination) float64 { return d.InRate }),
	"out":       figure(func(d *census.Destination) float64 { return d.OutRate }),
	"enqueued":  figure(func(d *census.Destination) uint64 { in, _ := d.Traffic(); return in }),
	"dequeued":  figure(func(d *census.Destination) uint64 { _, out := d.Traffic(); return out }),
}

// keeper returns the test for the rows that a listing asks for and that the user may see.
func (o *Operator) keeper(f *filter, unlisted bool) func(*census.Destination) bool {
	all, seesAll := f.isAll(), o.session.User.MayWatch()
	return func(d *census.Destination) bool {
		return (d.Listed || unlisted) && (all || f.keeps(d.Health, d.Search, d.Name, d.Guards)) && (seesAll || o.seesRow(d))
	}
}

// candidates spares a listing of one queue or subscription a look at all the others.
func candidates(v *census.View, within *scope) []*census.Destination {
	name := within.subscription
	if len(within.patterns) == 1 && within.patterns[0].Kind == message.Queue && !within.patterns[0].IsPattern() {
		name = within.patterns[0].String()
	}
	if name == "" {
		return v.Destinations.Rows()
	}
	return slices.DeleteFunc([]*census.Destination{v.Destinations.Get(name)}, func(d *census.Destination) bool { return d == nil })
}

// ListDestinations returns a page of destinations, and the totals of all that the user may see within the listing's scope.
func (o *Operator) ListDestinations(ask report.Listing) (page report.Page[report.Destination], totals report.Counts, err error) {
	f, err := parseFilter(&ask)
	if err != nil {
		return page, totals, err
	}
	o.Census.Read(func(v *census.View) {
		rows := candidates(v, &f.within)
		var picked report.Page[*census.Destination]
		picked, err = listing.Pick(rows, o.keeper(&f, ask.AllTopics), destinationColumns, ask)
		page = listing.Describe(picked, v.Describe)
		if f.within.isAll() && o.session.User.MayWatch() {
			totals = v.Totals()
		} else {
			totals = o.sum(v, rows, filter{within: f.within})
		}
	})
	return page, totals, err
}

func (o *Operator) sum(v *census.View, rows []*census.Destination, f filter) (totals report.Counts) {
	keeps := o.keeper(&f, false)
	for _, d := range rows {
		if keeps(d) {
			described := v.Describe(d)
			totals.Add(&described.Counts)
		}
	}
	if len(rows) > 1 { // A consumer counts once, however many of the destinations it has.
		consumers := slices.DeleteFunc(slices.Clone(v.Consumers.Rows()), func(c *census.Consumer) bool { return !o.keepsConsumer(&f, c) })
		totals.Consumers = len(consumers)
	}
	return totals
}

// ListSubscriptions returns a page of durable subscriptions.
func (o *Operator) ListSubscriptions(ask report.Listing) (page report.Page[report.Subscription], err error) {
	f, err := parseFilter(&ask)
	if err != nil {
		return page, err
	}
	o.Census.Read(func(v *census.View) {
		var picked report.Page[*census.Destination]
		picked, err = listing.Pick(v.Subscriptions.Rows(), o.keeper(&f, false), destinationColumns, ask)
		page = listing.Describe(picked, func(d *census.Destination) report.Subscription {
			s := report.Subscription{Destination: v.Describe(d), ClientID: d.ClientID, Selector: d.Selector, User: d.User, Topics: []string{}}
			for _, topic := range d.Guards[:d.Filters] {
				s.Topics = append(s.Topics, topic.String())
			}
			return s
		})
	})
	return page, err
}

// Problems returns what is wrong with the destinations, consumers and XA branches that the user may see.
func (o *Operator) Problems() (problems []report.Problem) {
	seesAll := o.session.User.MayWatch()
	o.Census.Read(func(v *census.View) {
		problems = append(o.Census.Problems(
			func(d *census.Destination) bool { return seesAll || o.seesRow(d) },
			func(c *census.Consumer) bool {
				name, visible := o.sourcesSeen(c, &scope{})
				return visible && name == c.Destination
			},
		), v.BranchProblems(o.watches)...)
	})
	return problems
}
