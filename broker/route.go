package broker

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// router works out where one message goes. The broker has one, which is good while the lock is held.
type router struct {
	legs    []leg
	queues  []*queue
	live    []*liveFeed
	targets []fsm.Target // by queue
	routes  []fsm.Route
	header  []byte
}

// leg is one destination of a send, with where its part of the router's lists ends.
type leg struct {
	destination  message.Destination
	queues, live int
}

func (r *router) reset() {
	clear(r.legs)
	clear(r.queues)
	clear(r.live)
	clear(r.routes)
	r.legs, r.queues, r.live, r.targets, r.routes = r.legs[:0], r.queues[:0], r.live[:0], r.targets[:0], r.routes[:0]
}

func (r *router) endLeg(d message.Destination) {
	r.legs = append(r.legs, leg{d, len(r.queues), len(r.live)})
}

// add finds the queues and live subscribers that get a message sent to d.
func (r *router) add(b *Broker, d message.Destination, m *message.Message, sender *Session) error {
	if d.Kind != message.Topic {
		q, err := b.queueFor(d)
		if err != nil {
			return err
		}
		if !d.Kind.IsTopic() {
			r.queues = append(r.queues, q)
			r.endLeg(d)
			return nil
		}
	} else if strings.HasPrefix(d.Name, virtualPrefix) {
		b.createVirtualQueues(d)
		r.queues = append(r.queues, b.virtual[d]...)
	}
	b.topics.each(d, m, sender, func(s *subscriber) {
		if s.durable != nil {
			r.queues = append(r.queues, s.durable)
		} else {
			r.live = append(r.live, s.live)
		}
	})
	r.endLeg(d)
	return nil
}

// addScheduled is add for a message that is not due yet.
func (r *router) addScheduled(b *Broker, d message.Destination) error {
	if d.Kind != message.Topic {
		if _, err := b.queueFor(d); err != nil {
			return err
		}
	}
	q, err := b.scheduleFor(d)
	if err == nil {
		r.queues = append(r.queues, q)
		r.endLeg(d)
	}
	return err
}

// createVirtualQueues gives a consumer of Consumer.NAME.VirtualTopic.> a queue for a topic it has not seen yet.
func (b *Broker) createVirtualQueues(topic message.Destination) {
	for c := range b.wildcards {
		for _, pattern := range c.patterns {
			source, ok := virtualSource(pattern)
			if !ok || !source.Covers(topic) {
				continue
			}
			d := message.Destination{Kind: message.Queue, Name: strings.TrimSuffix(pattern.Name, source.Name) + topic.Name}
			if checkName(d) == nil && b.checkRoomForQueue() == nil {
				b.ownQueue(d)
			}
		}
	}
}

// size is about what the routes add to a record.
func (r *router) size() int {
	size := 5 * len(r.queues)
	for _, l := range r.legs {
		size += len(l.destination.Name) + 16
	}
	return size
}

func (r *router) checkSize() error {
	if r.size() > maxRoutesSize {
		return refuse(LimitReached, "the message would go to %d queues and subscriptions, more than fit one record", len(r.queues))
	}
	return nil
}

// resolveTargets decides which of the queues get the message marked. In a stage none does:
// who will be waiting when it commits is not known.
func (r *router) resolveTargets(stage fsm.StageID) {
	for _, q := range r.queues {
		target := q.target()
		target.Marked = target.Marked && stage == 0
		r.targets = append(r.targets, target)
	}
}

// resolveRoutes returns the routes for a record, which is needed only if there are any.
func (r *router) resolveRoutes(stage fsm.StageID, identified, retain bool) []fsm.Route {
	r.resolveTargets(stage)
	start := 0
	for _, l := range r.legs {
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

// publish hands the message to the live subscribers, who get it once the gate's batch is committed.
// data is the message's encoding, if the caller has it.
func (r *router) publish(m *message.Message, data []byte, gate uint64) {
	start := 0
	for _, l := range r.legs {
		if feeds := r.live[start:l.live]; len(feeds) > 0 {
			if data == nil {
				data = encodeWhole(m)
			}
			live := &liveMessage{data: data, destination: l.destination.Clone(), deadline: m.Expiration, gate: gate}
			for _, f := range feeds {
				f.push(live, int(m.Priority))
			}
		}
		start = l.live
	}
}

func (r *router) hasTopic() bool {
	return slices.ContainsFunc(r.legs, func(l leg) bool { return l.destination.Kind.IsTopic() })
}
