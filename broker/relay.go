package broker

import (
	"context"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/bridging"
	"github.com/ferrymq/ferry/broker/internal/catalog"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/publish"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Relay says how a message from another broker is stored. Neither its producer's sequence nor its _AMQ_DUPL_ID
// is looked at, and a failure leaves the transaction as it was.
type Relay struct {
	Tx     *Tx
	NoHold bool
	// ID, unless it is zero, makes a repeat recognisable among the destination's last DuplicateIDs.
	ID fsm.DuplicateID
	// Redelivered says that a consumer may have had the message.
	Redelivered bool
	// Skip, if set, names the consumer queues of a virtual topic that get their copy by another way.
	Skip func(queue message.Destination) bool
	// Into, if set, is the one subscription to get the message.
	Into *Adoption
}

// Relay stores a message from another broker, unless it is a repeat.
func (b *Bridge) Relay(m *message.Message, options Relay) (repeated bool, err error) {
	return relay(b.Session, b.bridges, m, &options)
}

func relay(s *Session, bridges *bridging.Bridges, m *message.Message, o *Relay) (repeated bool, err error) {
	r := publish.Relay{ID: o.ID, Redelivered: o.Redelivered}
	if skip := o.Skip; o.Into != nil {
		r.Into = o.Into.arrivals.Queue
	} else if m.Destination.Kind == message.Topic {
		r.Skip = func(q *dispatch.Queue, m *message.Message) bool {
			if q.Role != fsm.Plain {
				return bridges.WasMigrated(q, m)
			}
			isConsumerQueue := len(s.parts.Settings.Routing().Bindings(q.Destination)) > 0
			return isConsumerQueue && skip != nil && skip(q.Destination)
		}
	}
	send := publish.Send{By: s.inner.Caller, Message: m, NoHold: o.NoHold, Relay: &r}
	if o.Tx != nil {
		send.Tx = o.Tx.inner
	}
	s.parts.Publisher.Prepare(&send)
	err = s.inner.DoAndWait(func(w commit.Waiter) (err error) {
		if repeated = o.Into != nil && bridges.Has(o.Into.arrivals, m); repeated {
			s.inner.CoverAll() // Its other copy may not be committed yet.
			return nil
		}
		if repeated, err = s.parts.Publisher.PublishRelayed(w, &send); err == nil && o.Into != nil {
			bridges.Migrated(o.Into.arrivals, m)
		}
		return err
	})
	return repeated, public(err)
}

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
