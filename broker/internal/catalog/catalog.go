// Package catalog creates, finds and deletes the queues behind destinations and durable subscriptions.
package catalog

import (
	"maps"
	"slices"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/notice"
	"github.com/ferrymq/ferry/broker/internal/policy"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Catalog knows every queue. It changes when a record is proposed, not when that is committed:
// whatever then refers to the queue comes later in the log.
type Catalog struct {
	Ownership

	term       *commit.Term
	settings   *policy.Settings
	dispatcher *dispatch.Dispatcher

	queues      map[fsm.QueueID]*dispatch.Queue
	places      []*dispatch.Queue // see atPlace
	named       map[message.Destination]*dispatch.Queue
	schedules   map[message.Destination]*schedule
	durables    durables
	virtual     consumerQueues
	wildcards   map[*Wildcard]struct{}
	temporaries temporaries
	abandoned   abandoned
	reaper      reaper

	recents        map[message.Destination]*recent
	warnedOfRecent bool
}

// New returns a term's Catalog, which is empty until Load.
func New(term *commit.Term, settings *policy.Settings, dispatcher *dispatch.Dispatcher) *Catalog {
	return &Catalog{
		term: term, settings: settings, dispatcher: dispatcher,
		queues:      map[fsm.QueueID]*dispatch.Queue{},
		named:       map[message.Destination]*dispatch.Queue{},
		schedules:   map[message.Destination]*schedule{},
		durables:    durables{byKey: map[DurableKey]*durable{}},
		virtual:     consumerQueues{byQueue: map[*dispatch.Queue][]*consumerQueue{}},
		wildcards:   map[*Wildcard]struct{}{},
		recents:     map[message.Destination]*recent{},
		temporaries: newTemporaries(),
	}
}

// Load takes over the queues of earlier terms.
func (c *Catalog) Load() {
	for _, q := range c.term.State.Queues() {
		c.register(q.Declaration, 0)
	}
	c.dropOrphansLater()
	c.declareConfigured()
	c.reapLater()
}

// Applied tells the queues what a committed batch did to them.
func (c *Catalog) Applied(effects []fsm.Effect) {
	var q *dispatch.Queue
	place := 0 // among the queues that get one message
	for i := range effects {
		e := &effects[i]
		if place++; i == 0 || e.ID != effects[i-1].ID {
			place = 0
		}
		if q == nil || q.ID != e.Queue {
			if q = c.atPlace(place, e.Queue); q == nil {
				continue
			}
		}
		switch e.Kind {
		case fsm.Stored:
			if q.Stored(e); q.Role == fsm.Recent {
				c.recentStored(q, e.ID)
			}
		case fsm.Removed:
			if q.Removed(e.ID); q.Role == fsm.Schedule {
				c.retireLater(c.schedules[q.Destination])
			}
		default:
		}
	}
}

// atPlace finds one of the queues that get a message. With many subscriptions it was mostly at the same place the last time.
func (c *Catalog) atPlace(place int, id fsm.QueueID) *dispatch.Queue {
	if place >= len(c.places) {
		c.places = append(c.places, make([]*dispatch.Queue, place+1-len(c.places))...)
	}
	if q := c.places[place]; place == 0 || q == nil || q.ID != id || q.Dropped() {
		c.places[place] = c.queues[id]
	}
	return c.places[place]
}

// Reconfigure gives each queue the policy and the routing that are now in force.
func (c *Catalog) Reconfigure() {
	for _, q := range c.queues {
		q.Reconfigure()
	}
	c.rebindVirtual()
	c.declareConfigured()
	c.reapLater()
	for _, r := range c.recents {
		c.trim(r)
	}
}

// All returns every queue, in no order.
func (c *Catalog) All() []*dispatch.Queue { return slices.Collect(maps.Values(c.queues)) }

// ByID returns the queue with that id, or nil.
func (c *Catalog) ByID(id fsm.QueueID) *dispatch.Queue { return c.queues[id] }

// Named returns the queue or temporary destination of that name, or nil.
func (c *Catalog) Named(d message.Destination) *dispatch.Queue { return c.named[d] }

// Open returns the queue that a client names. Unless it is temporary, the first use creates it.
func (c *Catalog) Open(d message.Destination) (*dispatch.Queue, error) {
	if q := c.named[d]; q != nil {
		q.Inflow.NamedAt = c.term.Last()
		return q, nil
	}
	if d.Kind.IsTemporary() {
		return nil, refusal.NotFound.Errorf("%.200q does not exist, or its connection has closed", d)
	}
	if err := c.checkNew(d); err != nil {
		return nil, err
	}
	return c.Ensure(d), nil
}

// Ensure is Open where the broker itself has a message to keep, which no limit may stop.
func (c *Catalog) Ensure(d message.Destination) *dispatch.Queue {
	if q := c.named[d]; q != nil {
		q.Inflow.NamedAt = c.term.Last()
		return q
	}
	return c.declare(fsm.Declaration{Destination: d.Clone()})
}

// maxQueueName bounds the name of a new queue or temporary destination. One that exists may have a longer one.
const maxQueueName = 4096

func (c *Catalog) checkNew(d message.Destination) error {
	if len(d.Name) > maxQueueName {
		return refusal.BadDestination.Errorf("the %s's name is %d bytes long, over the limit of %d", d.Kind, len(d.Name), maxQueueName)
	}
	return c.CheckRoom()
}

// CheckRoom says whether one more destination may be created.
func (c *Catalog) CheckRoom() error {
	for limit := c.settings.Limits().MaxDestinations; len(c.queues) >= limit; {
		if !c.dropAbandoned() {
			return refusal.LimitReached.Errorf("the broker has reached its limit of %d destinations and subscriptions", limit)
		}
	}
	return nil
}

// declare creates a queue. It keeps d's memory.
func (c *Catalog) declare(d fsm.Declaration) *dispatch.Queue {
	d.ID = c.term.NextQueue()
	c.term.Record(commit.DeclarationSize(&d)).Declare(d)
	return c.register(d, c.term.Last())
}

// Redeclare changes a queue's declaration, but not what it is found by. It keeps d's memory.
func (c *Catalog) Redeclare(q *dispatch.Queue, d fsm.Declaration) {
	c.term.Record(commit.DeclarationSize(&d)).Declare(d)
	if q.Declare(d, c.term.Last()); d.Role == fsm.Subscription {
		c.indexDurable(q)
	}
}

func (c *Catalog) register(d fsm.Declaration, batch uint64) *dispatch.Queue {
	q := c.dispatcher.NewQueue(d, batch)
	c.queues[d.ID], q.Inflow.NamedAt = q, batch
	c.announce(q)
	switch d.Role {
	case fsm.Subscription:
		c.indexDurable(q)
	case fsm.Recent:
		c.addRecent(q)
	case fsm.Schedule:
		c.addSchedule(q)
	case fsm.Plain:
		c.named[d.Destination] = q
		c.addVirtual(q)
		for w := range c.wildcards {
			c.follow(w, q)
		}
	}
	if d.Transient || d.Role == fsm.Plain && d.Destination.Kind.IsTemporary() {
		c.temporaries.orphans[q] = c.term.Now()
	}
	return q
}

func (c *Catalog) announce(q *dispatch.Queue) {
	if c.term.Notices.Wants(advisory.Queues | advisory.TempQueues | advisory.TempTopics | advisory.Consumers) {
		c.term.Notices.Post(&notice.Notice{Subject: q, Ended: q.Dropped()}, 0)
	}
}
