package broker

import (
	"context"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/bridging"
	"github.com/ferrymq/ferry/broker/internal/catalog"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
)

// Intake is the session of a migration.
type Intake struct {
	*Session
	bridges *bridging.Bridges
}

// Adoption is a durable subscription that a migration fills.
type Adoption struct{ arrivals *bridging.Arrivals }

// DurableSubscription describes one. A shared one has no ClientID.
type DurableSubscription struct {
	ClientID, Name, Selector string
	Filters                  []Filter
}

// OpenIntake is Connect for a migration.
func (b *Broker) OpenIntake(ctx context.Context, client Client) (*Intake, error) {
	s, err := b.Connect(ctx, client)
	if err != nil {
		return nil, err
	}
	return &Intake{s, b.bridges}, nil
}

// Relay is Bridge.Relay, without Redelivered.
func (i *Intake) Relay(m *message.Message, options Relay) (repeated bool, err error) {
	options.Redelivered = false
	return relay(i.Session, i.bridges, m, &options)
}

// SyncAll waits until every record so far is committed, whoever wrote it.
func (i *Intake) SyncAll(ctx context.Context) error {
	return i.paced(func(w commit.Waiter) error { return w.AwaitAll(ctx) })
}

// TopicsOutbox tells what waits in a link's outbox for topics.
func (i *Intake) TopicsOutbox(link string) (o report.Outbox) {
	i.parts.Term.Do(func() { o = i.bridges.TopicsBacklog(link) })
	return o
}

// Adopt creates a client's durable subscription, or finds it with the same topics and selector, and leaves any
// consumer of it alone. It takes all three rights to the topics.
func (i *Intake) Adopt(ctx context.Context, clientID string, options Subscription) (*Adoption, error) {
	request, err := consume.NewRequest(i.inner.Caller, consume.Options(options))
	if err != nil {
		return nil, public(err)
	}
	a := new(Adoption)
	err = i.paced(func(w commit.Waiter) (err error) {
		a.arrivals, err = i.bridges.Adopt(ctx, w, i.inner.Caller, strings.Clone(clientID), request)
		return err
	})
	return a, err
}

// Durables lists the durable subscriptions whose topics the user may read. It leaves out outboxes that are empty.
func (i *Intake) Durables() (list []DurableSubscription) {
	i.ifOpen(func() {
		for _, q := range i.parts.Catalog.Durables() {
			if i.inner.RequireFilters(q.Filters) == nil && (len(q.Filters) > 0 || !catalog.IsOutbox(q) || q.Messages().Len() > 0) {
				list = append(list, DurableSubscription{q.Owner, q.Name, q.Selector, slices.Clone(q.Filters)})
			}
		}
	})
	return list
}
