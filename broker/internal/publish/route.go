package publish

import (
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/live"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// route is where one message goes. Each send has its own, which is good until the lock is next given up.
type route struct {
	publisher *Publisher
	legs      []leg
	queues    []*dispatch.Queue
	live      []*live.Buffer
	targets   []fsm.Target // by queue
	routes    []fsm.Route

	// These are the destinations that forwards and mirrors lead to.
	pending []message.Destination
	seen    map[message.Destination]bool

	header []byte // of the message, which outlasts a reset
}

// leg is one destination of a send, with where its part of the route's lists ends.
type leg struct {
	destination  message.Destination
	queues, live int
	isCopy       bool // routing led here, from the last leg that is none
	passedOn     bool // the destination only forwards
}

func (p *Publisher) newRoute() (r *route) {
	if r, p.spare = p.spare, nil; r == nil {
		r = &route{publisher: p}
	}
	return r
}

func (r *route) free() {
	r.reset()
	r.publisher.spare = r
}

func (r *route) reset() {
	clear(r.legs)
	clear(r.queues)
	clear(r.live)
	clear(r.routes)
	r.legs, r.queues, r.live, r.targets, r.routes = r.legs[:0], r.queues[:0], r.live[:0], r.targets[:0], r.routes[:0]
}

func (r *route) endLeg(d message.Destination) {
	r.legs = append(r.legs, leg{destination: d, queues: len(r.queues), live: len(r.live)})
}

// add finds the queues and live subscribers that get a message sent to d. The sender is nil if it is the broker.
func (r *route) add(d message.Destination, m *message.Message, sender *caller.Caller) error {
	if table := r.publisher.Settings.Routing(); table.Copies() {
		return r.addWithCopies(table, d, m, sender)
	}
	return r.addDirect(d, m, sender)
}

// addDirect is add without the forwards and mirrors.
func (r *route) addDirect(d message.Destination, m *message.Message, sender *caller.Caller) error {
	p := r.publisher
	if d.Kind == message.Topic {
		r.queues = p.Catalog.AppendConsumerQueues(r.queues, d, m, sender != nil && sender.IsBridge())
		r.queues = p.Catalog.AppendRecent(p.Catalog.AppendDurables(r.queues, d, m, sender), d)
	} else if q, err := p.Catalog.Open(d); err != nil {
		return err
	} else if !d.Kind.IsTopic() {
		r.queues = append(r.queues, q)
	}
	if d.Kind.IsTopic() {
		r.live = p.Topics.AppendMatches(r.live, d, m, sender)
	}
	r.endLeg(d)
	return nil
}

// addOnly leads to one queue, past all routing.
func (r *route) addOnly(q *dispatch.Queue) error {
	if q.Dropped() {
		return refusal.NotFound.Errorf("%s has been deleted", q)
	}
	r.queues = append(r.queues, q)
	r.endLeg(q.Destination)
	return nil
}

// addScheduled is add for a message that is not due yet.
func (r *route) addScheduled(d message.Destination) error {
	queues := r.publisher.Catalog
	if d.Kind != message.Topic {
		if _, err := queues.Open(d); err != nil {
			return err
		}
	}
	q, err := queues.OpenSchedule(d)
	if err == nil {
		r.queues = append(r.queues, q)
		r.endLeg(d)
	}
	return err
}

// size is about what the route adds to a record.
func (r *route) size() int {
	size := 5 * len(r.queues)
	for _, l := range r.legs {
		size += len(l.destination.Name) + 16
	}
	return size
}

func (r *route) checkSize() error {
	if r.size() > commit.MaxRoutesSize {
		return refusal.LimitReached.Errorf("the message would go to %d queues and subscriptions, more than fit one record", len(r.queues))
	}
	return nil
}

// resolveTargets decides which of the queues get the message marked. In a stage none does:
// who will be waiting when it commits is not known.
func (r *route) resolveTargets(stage fsm.StageID) {
	for _, q := range r.queues {
		target := q.Target()
		target.Marked = target.Marked && stage == 0
		r.targets = append(r.targets, target)
	}
}

// resolveRoutes returns the routes for a record, which is needed only if there are any.
func (r *route) resolveRoutes(stage fsm.StageID, identified, retain bool) []fsm.Route {
	r.resolveTargets(stage)
	start := 0
	for i, l := range r.legs {
		if l.isCopy {
			continue
		}
		for _, next := range r.legs[i+1:] {
			if !next.isCopy {
				break
			}
			l.queues = next.queues
		}
		route := fsm.Route{Targets: r.targets[start:l.queues], Retain: retain && l.destination.Kind == message.Topic}
		if identified || route.Retain {
			route.Destination = l.destination
		}
		if start = l.queues; len(route.Targets) > 0 || route.Retain {
			r.routes = append(r.routes, route)
		}
	}
	return r.routes
}

// publishLive hands the message to the live subscribers, who get it once the gate's batch is committed.
func (r *route) publishLive(m *message.Message, large *memory.Body, gate uint64) {
	if len(r.live) == 0 {
		return
	}
	start, data, large := 0, live.Encode(m), large.Share()
	for _, l := range r.legs {
		if start < l.live {
			live.Publish(r.live[start:l.live], l.destination, m, data, large, gate)
		}
		start = l.live
	}
}

// topics returns copies of the topics among the destinations.
func (r *route) topics() (topics []message.Destination) {
	for _, l := range r.legs {
		if l.destination.Kind.IsTopic() && !l.passedOn {
			topics = append(topics, l.destination.Clone())
		}
	}
	return topics
}
