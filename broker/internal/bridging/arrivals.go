package bridging

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/catalog"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	// arrivalsLife is how long after a subscription was created, or last migrated into, its arrivals are known.
	arrivalsLife = time.Hour
	// maxArrivals bounds the ids of all subscriptions together. Past it a migration may double a message, but loses none.
	maxArrivals = 1 << 20
	scanTurn    = 1024
)

// Arrivals are the messages that a new durable subscription has got. While a subscriber moves here from a
// bridged broker, both of its subscriptions get the same messages, and its backlog must not bring those again.
type Arrivals struct {
	Queue *dispatch.Queue
	// published came through their topic, and migrated from the backlog.
	published, migrated map[uint64]struct{}
	// stored were in the subscription when the present migration began.
	stored map[uint64]struct{}
	until  time.Time
	expiry commit.Alarm
}

func (b *Bridges) noteArrivals(q *dispatch.Queue) *Arrivals {
	a := b.arrivals[q]
	if a == nil {
		a = &Arrivals{Queue: q, published: map[uint64]struct{}{}, migrated: map[uint64]struct{}{}}
		b.arrivals[q] = a
	}
	a.until = time.Now().Add(arrivalsLife)
	b.expireLater(a)
	b.Publisher.Routed = b.routed
	return a
}

func (b *Bridges) expireLater(a *Arrivals) {
	b.Term.Schedule(&a.expiry, time.Until(a.until), func() {
		if time.Now().Before(a.until) {
			b.expireLater(a)
		} else {
			b.forgetArrivals(a.Queue)
		}
	})
}

func (b *Bridges) forgetArrivals(q *dispatch.Queue) {
	if a := b.arrivals[q]; a != nil {
		b.Term.Cancel(&a.expiry)
		b.arrivalsSum -= len(a.published) + len(a.migrated)
		if delete(b.arrivals, q); len(b.arrivals) == 0 {
			b.Publisher.Routed = nil
		}
	}
}

func (b *Bridges) add(ids map[uint64]struct{}, id uint64) {
	if _, known := ids[id]; !known && b.arrivalsSum < maxArrivals {
		ids[id] = struct{}{}
		b.arrivalsSum++
	}
}

func (b *Bridges) routed(queues []*dispatch.Queue, m *message.Message) {
	var id uint64
	for _, q := range queues {
		if a := b.arrivals[q]; a != nil && b.Identify != nil {
			if id == 0 {
				id = b.Identify(m)
			}
			b.add(a.published, id)
		}
	}
}

// Skipping returns the test for the queues that have a topic's message by another way than the bridge that brings it.
// elsewhere, if set, names such consumer queues of virtual topics.
func (b *Bridges) Skipping(elsewhere func(message.Destination) bool) func(*dispatch.Queue, *message.Message) bool {
	return func(q *dispatch.Queue, m *message.Message) bool {
		if q.Role != fsm.Plain {
			return b.wasMigrated(q, m)
		}
		isConsumerQueue := len(b.Settings.Routing().Bindings(q.Destination)) > 0
		return isConsumerQueue && elsewhere != nil && elsewhere(q.Destination)
	}
}

// wasMigrated reports whether a subscription has had, from its backlog, a message that a bridge now brings.
func (b *Bridges) wasMigrated(q *dispatch.Queue, m *message.Message) bool {
	a := b.arrivals[q]
	if a == nil || len(a.migrated) == 0 {
		return false
	}
	_, known := a.migrated[b.Identify(m)]
	return known
}

// Has reports whether the subscription has already got a message of the backlog.
func (b *Bridges) Has(a *Arrivals, m *message.Message) bool {
	id := b.Identify(m)
	_, published := a.published[id]
	_, stored := a.stored[id]
	return published || stored
}

// Migrated notes that a message of the backlog has been stored.
func (b *Bridges) Migrated(a *Arrivals, m *message.Message) {
	if b.arrivals[a.Queue] == a {
		b.add(a.migrated, b.Identify(m))
	}
}

// Adopt creates another client's durable subscription, or finds it as it is wanted, for a migration to fill.
func (b *Bridges) Adopt(ctx context.Context, w commit.Waiter, by *caller.Caller, clientID string, request *consume.Request) (*Arrivals, error) {
	o, filters := request.Options(), request.Filters()
	if len(filters) == 0 || o.Durable == "" || clientID == "" || len(clientID)+len(o.Durable) > commit.MaxIdentifier {
		return nil, refusal.Invalid.Errorf("a durable subscription needs topics, a name and a client id")
	}
	for _, f := range filters {
		if err := cmp.Or(by.Require(access.Write, routing.Topic(f.Pattern)), by.Require(access.Admin, routing.Topic(f.Pattern))); err != nil {
			return nil, err
		}
	}
	q := b.Catalog.Durable(catalog.DurableKey{ClientID: clientID, Name: o.Durable})
	if q == nil {
		if err := b.Catalog.CheckRoom(); err != nil {
			return nil, err
		}
		q = b.Catalog.EnsureDurable(fsm.Declaration{Owner: clientID, Name: o.Durable, Filters: filters, Selector: o.Selector})
	}
	if catalog.IsOutbox(q) || q.Selector != o.Selector || !slices.Equal(q.Filters, filters) {
		return nil, refusal.InUse.Errorf("ferry has %s with other topics or another selector", q)
	}
	a := b.noteArrivals(q)
	if len(q.Attachments()) == 0 && q.Counters.Delivered == 0 {
		// Nobody has had what is no longer there: it was purged after a rehearsal, and is wanted again.
		b.arrivalsSum -= len(a.published)
		clear(a.published)
	}
	if err := w.AwaitAll(ctx); err != nil {
		return nil, err
	}
	return a, b.scan(w, a)
}

func (b *Bridges) scan(w commit.Waiter, a *Arrivals) (err error) {
	stored, last := map[uint64]struct{}{}, b.Term.LastStored()
	for after := fsm.MessageID(0); err == nil; {
		var refs []fsm.Ref
		for ref := range a.Queue.Messages().From(after) {
			if after = ref.ID; ref.ID <= last {
				refs = append(refs, ref)
			}
			if len(refs) == scanTurn {
				break
			}
		}
		if len(refs) == 0 {
			break
		}
		w.Unlocked(func() {
			err = b.Reader.Each(a.Queue.Source(), refs, func(_ *fsm.Ref, m *message.Message) {
				if len(stored) < maxArrivals {
					stored[b.Identify(m)] = struct{}{}
				}
			})
		})
	}
	a.stored = stored
	return err
}
