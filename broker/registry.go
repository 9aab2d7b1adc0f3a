package broker

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// registry finds queues. It changes when a record is proposed, not when it is committed:
// whatever then refers to the queue comes later in the log.
type registry struct {
	queues    map[fsm.QueueID]*queue
	named     map[message.Destination]*queue
	schedules map[message.Destination]*queue
	durables  map[durableKey]*queue
	virtual   map[message.Destination][]*queue // the consumer queues of each virtual topic
	wildcards map[*Consumer]struct{}           // the consumers of queue patterns
	orphans   map[*queue]int64                 // since when, for those whose connection may yet come back
	lastQueue fsm.QueueID
}

func newRegistry() registry {
	return registry{
		queues:    map[fsm.QueueID]*queue{},
		named:     map[message.Destination]*queue{},
		schedules: map[message.Destination]*queue{},
		durables:  map[durableKey]*queue{},
		virtual:   map[message.Destination][]*queue{},
		wildcards: map[*Consumer]struct{}{},
		orphans:   map[*queue]int64{},
	}
}

// virtualSource returns the topic VirtualTopic.X that feeds the queue Consumer.NAME.VirtualTopic.X.
func virtualSource(d message.Destination) (message.Destination, bool) {
	rest, ok := strings.CutPrefix(d.Name, "Consumer.")
	if !ok || d.Kind != message.Queue {
		return message.Destination{}, false
	}
	_, topic, _ := strings.Cut(rest, ".")
	return message.Destination{Kind: message.Topic, Name: topic}, strings.HasPrefix(topic, virtualPrefix)
}

const virtualPrefix = "VirtualTopic."

// register makes a queue known.
func (b *Broker) register(d fsm.Declaration) *queue {
	q := &queue{broker: b, role: d.Role, name: d.Destination}
	b.queues[d.ID] = q
	q.adopt(d)
	switch d.Role {
	case fsm.Subscription:
		b.durables[keyOf(&d)] = q
	case fsm.Schedule:
		b.schedules[d.Destination] = q
		q.retireLater()
	case fsm.Plain:
		b.named[d.Destination] = q
		if topic, ok := virtualSource(d.Destination); ok {
			b.virtual[topic] = append(b.virtual[topic], q)
		}
		for c := range b.wildcards {
			c.followQueue(q)
		}
	}
	if d.Transient || d.Role == fsm.Plain && d.Destination.Kind.IsTemporary() {
		b.orphans[q] = nowMillis()
	}
	return q
}

func (q *queue) adopt(d fsm.Declaration) {
	q.Declaration = d
	q.topics.Store(&d.Filters)
	q.policy = q.broker.policies.resolve(q.origin())
	if d.Role == fsm.Subscription {
		q.broker.indexDurable(q)
	}
}

// declare creates a queue. It keeps d's memory.
func (b *Broker) declare(d fsm.Declaration) *queue {
	b.lastQueue++
	d.ID = b.lastQueue
	b.record(declarationSize(&d)).Declare(d)
	q := b.register(d)
	q.declaredAt = b.lastBatch
	return q
}

// redeclare changes a queue's declaration, but not what it is found by.
func (b *Broker) redeclare(q *queue, d fsm.Declaration) {
	b.record(declarationSize(&d)).Declare(d)
	q.adopt(d)
	q.declaredAt = b.lastBatch
	q.wake()
}

// maxFiltersSize keeps a declaration within one entry.
const maxFiltersSize = 512 << 10

func declarationSize(d *fsm.Declaration) int {
	size := len(d.Destination.Name) + len(d.Owner) + len(d.User) + len(d.Name) + len(d.Selector)
	for _, f := range d.Filters {
		size += len(f.Pattern) + len(f.Extra) + 8
	}
	return size
}

func (b *Broker) checkRoomForQueue() error {
	if limit := b.config.Limits.MaxDestinations; len(b.queues) >= limit {
		return refuse(LimitReached, "the broker has reached its limit of %d destinations and subscriptions", limit)
	}
	return nil
}

// queueFor returns the queue that a client names. Unless it is temporary, the first use creates it.
func (b *Broker) queueFor(d message.Destination) (*queue, error) {
	if q := b.named[d]; q != nil {
		return q, nil
	}
	if d.Kind.IsTemporary() {
		return nil, refuse(NotFound, "%.200q does not exist, or its connection has closed", d)
	}
	if err := b.checkRoomForQueue(); err != nil {
		return nil, err
	}
	return b.ownQueue(d), nil
}

// ownQueue is queueFor where the broker itself has a message to keep, which no limit may stop.
func (b *Broker) ownQueue(d message.Destination) *queue {
	if q := b.named[d]; q != nil {
		return q
	}
	return b.declare(fsm.Declaration{Destination: d.Clone()})
}

// drop deletes a queue with its messages.
func (b *Broker) drop(q *queue) {
	b.record(0).Drop(q.ID)
	q.dropped = true
	for _, t := range slices.Clone(q.takers) {
		t.consumer.leave(t)
	}
	q.room.broadcast()
	for _, a := range []*alarm{&q.deadlines.alarm, &q.delayed.alarm, &q.reaper} {
		b.cancel(a)
	}
	delete(b.queues, q.ID)
	delete(b.orphans, q)
	switch q.Role {
	case fsm.Subscription:
		delete(b.durables, keyOf(&q.Declaration))
		b.topics.remove(q.subscriber)
	case fsm.Schedule:
		delete(b.schedules, q.Destination)
	case fsm.Plain:
		delete(b.named, q.Destination)
		if topic, ok := virtualSource(q.Destination); ok {
			removeFrom(b.virtual, topic, func(other *queue) bool { return other == q })
		}
		if q.Destination.Kind.IsTemporary() {
			b.temporaryDropped(q)
		}
	}
}

func removeFrom[K comparable, V any](lists map[K][]V, key K, drop func(V) bool) {
	if lists[key] = slices.DeleteFunc(lists[key], drop); len(lists[key]) == 0 {
		delete(lists, key)
	}
}

// DeleteDestination deletes a queue that has no consumers, with its messages. A topic holds nothing to delete.
func (s *Session) DeleteDestination(d message.Destination) error {
	if d.Kind.IsTemporary() {
		return s.DeleteTemporary(d)
	}
	defer s.broker.unlock()
	if err := s.enter(); err != nil {
		return err
	}
	if err := checkName(d); err != nil {
		return err
	}
	if err := s.require(access.Admin, d); err != nil {
		return err
	}
	return s.deleteQueues(s.broker.named[d])
}

// deleteQueues deletes all of the queues that are not nil, or none.
func (s *Session) deleteQueues(queues ...*queue) error {
	queues = slices.DeleteFunc(queues, func(q *queue) bool { return q == nil })
	for _, q := range queues {
		if err := q.checkUnused(); err != nil {
			return err
		}
	}
	for _, q := range queues {
		s.broker.drop(q)
	}
	s.catchUp()
	return nil
}

// checkUnused also keeps a queue that a transaction has sent to, whose commit would be confirmed and store nothing.
// Subscribers and the owners of temporary queues may leave at any time, so theirs are not kept.
func (q *queue) checkUnused() error {
	_, virtual := virtualSource(q.Destination)
	mayLeave := q.Role == fsm.Subscription || virtual || q.Destination.Kind.IsTemporary()
	switch {
	case slices.ContainsFunc(q.takers, func(t *taker) bool { return !t.byPattern }):
		return refuse(InUse, "%s still has a consumer", q)
	case !mayLeave && q.inflow.inTransactions() > 0:
		return refuse(InUse, "%s awaits messages from a transaction that is open or prepared", q)
	default:
		return nil
	}
}

// checkName accepts only the name of one destination.
func checkName(d message.Destination) error {
	if err := d.Check(); err != nil {
		return refuse(BadDestination, "%v", err)
	}
	if d.IsPattern() || d.IsComposite() {
		return refuse(BadDestination, "%.200q names no single destination: wildcards are for consumers only", d)
	}
	return nil
}
