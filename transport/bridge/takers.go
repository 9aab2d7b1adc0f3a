package bridge

import (
	"slices"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

// networkPriority is that of a consumer one hop away, as in ActiveMQ.
const networkPriority = -5

// taker is a consumer of queues whose messages go into outboxes.
type taker struct {
	consumer *broker.Consumer // nil if it was refused
	demands  int
	closed   bool
}

func (t *taker) close() {
	if t.closed = true; t.consumer != nil {
		t.consumer.Close(0)
	}
}

// takerKey is what the consumers that share a taker have in common.
type takerKey struct {
	destination message.Destination
	selector    string
	hops        int
	alone       codec.ConsumerID // without a conduit
}

// queueTakers has a taker for each thing that the other broker's consumers of queues ask for.
// Unlike ActiveMQ's conduit it keeps their selectors, so that nothing crosses which nobody there would take.
type queueTakers struct {
	f       *forwarder
	takers  map[takerKey]*taker
	refused bool
}

func (q *queueTakers) count(d *demand, destination message.Destination, change int) {
	key := takerKey{destination: destination, selector: d.selector, hops: len(d.path)}
	if !q.f.options.Conduit {
		key.alone = d.key.consumer
	} else if slices.Contains(q.f.options.Static, destination) {
		// A second taker would hold some messages, and give them back out of order when its consumer leaves.
		key = takerKey{destination: destination}
	}
	t := q.takers[key]
	if t == nil {
		t = new(taker)
		q.takers[key] = t
		q.open(key, t)
	}
	if t.demands += change; t.demands == 0 {
		t.close()
		delete(q.takers, key)
	}
}

func (q *queueTakers) open(key takerKey, t *taker) {
	options, to := &q.f.options, q.f.conn.Broker.ID
	s := broker.Subscription{Destination: key.destination, Prefetch: q.f.prefetch(), Context: t}
	if _, err := selector.Parse(key.selector); err == nil { // Otherwise the other broker has to choose.
		s.Selector = key.selector
	}
	if options.LocalFirst {
		s.Priority = networkPriority - max(key.hops-1, 0)
	}
	wildcard, name := key.destination.IsPattern(), q.f.id
	if wildcard {
		name += " by pattern"
	}
	t.consumer = q.f.subscribe(s, broker.MessageFilter{Name: name, Accept: func(m *message.Message) bool {
		return (!wildcard || options.permits(m.Destination)) && options.letsLeave(codec.BrokerPath(m), to)
	}})
	q.refused = q.refused || t.consumer == nil
}

// retry opens the takers that were refused, since rights and limits may change.
func (q *queueTakers) retry() {
	if !q.refused {
		return
	}
	q.refused = false
	for key, t := range q.takers {
		if t.consumer == nil {
			q.open(key, t)
		}
	}
}
