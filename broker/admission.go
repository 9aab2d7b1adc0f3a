package broker

import (
	"time"

	"github.com/ferrymq/ferry/broker/internal/deque"
)

const (
	// maxUnconfirmed is how many bytes may be on their way into the log before producers wait.
	maxUnconfirmed = 8 << 20
	// holdRecheck is how often a held producer looks at a limit that no signal reports on.
	holdRecheck = 100 * time.Millisecond
)

// load is an amount of messages.
type load struct{ messages, bytes int64 }

func (l *load) add(other load) { l.messages, l.bytes = l.messages+other.messages, l.bytes+other.bytes }
func (l *load) sub(other load) { l.messages, l.bytes = l.messages-other.messages, l.bytes-other.bytes }

// inflow counts the messages that a queue has been promised and does not hold yet.
type inflow struct {
	sum     load // open transactions included
	batches deque.Deque[batchLoad]
}

type batchLoad struct {
	batch uint64
	load
}

// arrivesWith says in which batch some of the sum will be stored.
func (f *inflow) arrivesWith(batch uint64, l load) {
	if f.batches.Len() == 0 || f.batches.Back().batch != batch {
		f.batches.Push(batchLoad{batch: batch})
	}
	f.batches.Back().add(l)
}

func (f *inflow) total(committed uint64) load {
	for f.batches.Len() > 0 && f.batches.Front().batch <= committed {
		f.sum.sub(f.batches.Pop().load)
	}
	return f.sum
}

// obstacle is a limit that keeps a message out for now.
type obstacle struct {
	err    error
	policy *Policy
	eased  *signal // nil if nothing reports that there may be room
}

// obstacleTo returns what keeps a routed message of that size out, or nil.
func (b *Broker) obstacleTo(r *router, size int64, retained bool) *obstacle {
	policy := &defaultPolicy
	for _, q := range r.queues {
		if o := q.obstacleTo(size); o != nil {
			return o
		}
		policy = q.policy
	}
	if len(r.queues) > 0 || retained {
		if err := b.term.Full(); err != nil {
			return &obstacle{err: refuse(LimitReached, "%v", err), policy: policy}
		}
		if limit := b.config.Limits.MaxStoreSize; limit > 0 && b.state.LiveBytes()+b.inflow.total(b.committed).bytes+size > limit {
			return &obstacle{err: refuse(LimitReached, "the store has reached its limit of %d bytes", limit), policy: policy}
		}
	}
	return b.obstacleToLive(r)
}

func (q *queue) obstacleTo(size int64) *obstacle {
	p := q.policy
	if p.MaxMessages <= 0 && p.MaxBytes <= 0 {
		return nil
	}
	promised := q.inflow.total(q.broker.committed)
	switch {
	case p.MaxMessages > 0 && int64(q.messages().Len())+promised.messages >= p.MaxMessages:
		return &obstacle{refuse(LimitReached, "%s has reached its limit of %d messages", q, p.MaxMessages), p, &q.room}
	case p.MaxBytes > 0 && size > p.MaxBytes:
		err := refuse(TooLarge, "a message of %d bytes is over the limit of %d bytes for all of %s", size, p.MaxBytes, q)
		return &obstacle{err: err, policy: &Policy{WhenFull: WhenFullRefuse}}
	case p.MaxBytes > 0 && q.messages().Bytes()+promised.bytes+size > p.MaxBytes:
		return &obstacle{refuse(LimitReached, "%s has reached its limit of %d bytes", q, p.MaxBytes), p, &q.room}
	default:
		return nil
	}
}

func (b *Broker) obstacleToLive(r *router) *obstacle {
	for _, f := range r.live {
		if f.isFull() {
			f.dropIfStalled()
		}
		if f.isFull() {
			err := refuse(LimitReached, "a subscriber has reached its buffer limit of %d bytes", b.config.Limits.MaxSubscriberBuffer)
			return &obstacle{err, &defaultPolicy, &f.room}
		}
	}
	if len(r.live) > 0 && b.reclaimTopicMemory() {
		return &obstacle{err: b.topicMemoryError(), policy: &defaultPolicy}
	}
	return nil
}

func (b *Broker) topicMemoryError() error {
	return refuse(LimitReached, "topic messages have reached their memory limit of %d bytes", b.config.Limits.MaxTopicMemory)
}

// holdBack makes a producer that has been held since the given time wait a little longer, or refuses it.
// The timeout lets the acknowledgements behind its send on the same connection through.
func (s *Session) holdBack(o *obstacle, since time.Time) error {
	left := o.policy.HoldTimeout - time.Since(since)
	if o.policy.WhenFull == WhenFullRefuse || left <= 0 {
		s.broker.counters.refused++
		return o.err
	}
	if o.eased == nil {
		o.eased = new(signal)
	}
	s.held = o.err
	defer func() { s.held = nil }()
	return s.broker.await(s.ctx, o.eased, time.After(min(left, holdRecheck)))
}

// awaitLog slows a producer to the speed of the log, so that memory does not grow instead.
func (s *Session) awaitLog() error {
	for b := s.broker; b.term.Unconfirmed() > maxUnconfirmed; {
		b.term.Hurry()
		if err := b.await(s.ctx, &b.progress, nil); err != nil {
			return err
		}
	}
	return nil
}
