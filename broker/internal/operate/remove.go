package operate

import (
	"context"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/census"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// removeTurn is how many destinations are removed between two commits.
const removeTurn = 256

// Remove deletes a queue or durable subscription that has no consumer, with its messages, scheduled ones too.
func (o *Operator) Remove(ctx context.Context, name string) error {
	return o.commit(ctx, func() error {
		p, err := o.removable(name, anyMessage)
		if err != nil {
			return err
		}
		return o.Catalog.Delete(o.session.Caller, p.queue, p.schedule)
	})
}

// removable finds what a name stands for, and says why that cannot be removed, if it cannot.
func (o *Operator) removable(name string, through fsm.MessageID) (place, error) {
	p, err := o.find(name, access.Admin)
	switch {
	case err != nil:
		return place{}, err
	case p.queue == nil && p.schedule == nil:
		return p, refusal.BadDestination.Errorf("%.200q holds nothing to remove: name one of its durable subscriptions", p.destination)
	case p.queue != nil && p.destination.Kind.IsTemporary():
		return p, refusal.InUse.Errorf("%s goes when its connection closes", p.queue)
	}
	for _, q := range []*dispatch.Queue{p.queue, p.schedule} {
		if q == nil {
			continue
		}
		if err := o.Catalog.CheckUnused(q); err != nil {
			return p, err
		}
		if through != anyMessage && o.hasNewerThan(q, through) {
			return p, refusal.InUse.Errorf("%s has been sent messages since they were counted", q)
		}
	}
	return p, nil
}

func (o *Operator) hasNewerThan(q *dispatch.Queue, id fsm.MessageID) bool {
	for priority := range message.MaxPriority + 1 {
		if _, ok := q.Messages().Next(priority, id); ok {
			return true
		}
	}
	return q.Inflow.Total(o.Term.Committed()).Messages > 0
}

// RemoveAll removes what it can of many destinations. After an error, the result has those that are known to be done.
func (o *Operator) RemoveAll(ctx context.Context, ask report.Removal) (result report.Removed, err error) {
	through, err := parseThrough(ask.Through)
	if err != nil {
		return result, err
	}
	o.Term.Do(func() { result.Through = FormatID(o.Term.LastStored()) })
	names, err := o.expand(ask.Destinations)
	result.Items = make([]report.RemovedItem, 0, len(names))
	for turn := range slices.Chunk(names, removeTurn) {
		var items []report.RemovedItem
		if err = o.commit(ctx, func() error {
			for _, name := range turn {
				items = append(items, o.removeOne(name, through, ask.DryRun))
			}
			return nil
		}); err != nil {
			break
		}
		result.Items = append(result.Items, items...)
	}
	return result, err
}

func (o *Operator) removeOne(name string, through fsm.MessageID, dryRun bool) report.RemovedItem {
	item := report.RemovedItem{Destination: name}
	p, err := o.removable(name, through)
	if p.queue != nil {
		item.Destination, item.Messages = p.name(), int64(p.queue.Messages().Len())
	}
	if p.schedule != nil {
		item.Destination, item.Scheduled = p.name(), int64(p.schedule.Messages().Len())
	}
	if err == nil && !dryRun {
		err = o.Catalog.Delete(o.session.Caller, p.queue, p.schedule)
	}
	if err != nil {
		item.Refusal = err.Error()
	}
	return item
}

// expand puts in the place of each pattern the names of what lies wholly within it, as far as the user sees that.
func (o *Operator) expand(texts []string) (names []string, err error) {
	var patterns []message.Destination
	for _, text := range texts {
		if !isPattern(text) {
			names = append(names, text)
			continue
		}
		d := message.ParseDestination(text)
		if err := routing.CheckPattern(d); err != nil {
			return nil, err
		}
		patterns = append(patterns, d)
	}
	if len(patterns) > 0 {
		outside := func(d message.Destination) bool { return !routing.AnyCovers(patterns, d) }
		o.Census.Read(func(v *census.View) {
			for _, d := range v.Destinations.Rows() {
				if d.Stores() && !slices.ContainsFunc(d.Guards, outside) && o.seesRow(d) {
					names = append(names, d.Name)
				}
			}
		})
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Assign makes a durable subscription another user's.
func (o *Operator) Assign(ctx context.Context, name, user string) error {
	return o.commit(ctx, func() error {
		if err := o.requireOperator(); err != nil {
			return err
		}
		q, err := o.FindQueue(name, false, access.Admin)
		switch {
		case err != nil:
			return err
		case q.Role != fsm.Subscription:
			return refusal.BadDestination.Errorf("%s belongs to no user: name a durable subscription, as in subscription://CLIENT-ID/NAME", q)
		case len(q.Attachments()) > 0:
			return refusal.InUse.Errorf("%s has a consumer; disconnect that first", q)
		}
		d := q.Declaration
		d.User = strings.Clone(user)
		o.Catalog.Redeclare(q, d)
		return nil
	})
}
