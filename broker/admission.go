package broker

import (
	"cmp"
	"context"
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

// inTransactions returns how many of the messages wait for a transaction to commit.
func (f *inflow) inTransactions() int64 {
	n := f.sum.messages
	for _, batch := range f.batches.Items() {
		n -= batch.messages
	}
	return n
}

// promise counts a message against the limits of its queues until it is stored.
func (b *Broker) promise(queues []*queue, l load, tx *Tx) {
	for _, q := range queues {
		for _, f := range [...]*inflow{&q.inflow, &b.inflow} {
			if f.sum.add(l); tx != nil {
				tx.promise(f, l)
			} else {
				f.total(b.committed)
				f.arrivesWith(b.lastBatch, l)
			}
		}
	}
}

// obstacle is a limit that keeps a message out for now.
type obstacle struct {
	err    error
	policy *Policy
	eased  *signal // nil if nothing reports that there may be room
}

// obstacleTo returns what keeps a routed message of that size out, or nil.
// The limits of the store and the disk apply only if it would add to them.
func (b *Broker) obstacleTo(r *router, size int64, addsToStore bool) *obstacle {
	policy := &defaultPolicy
	for _, q := range r.queues {
		if o := q.obstacleTo(size); o != nil {
			return o
		}
		policy = q.policy
	}
	if addsToStore {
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
			return &obstacle{b.subscriberBufferError(), &defaultPolicy, &f.room}
		}
	}
	if len(r.live) > 0 && b.reclaimTopicMemory() {
		return &obstacle{err: b.topicMemoryError(), policy: &defaultPolicy}
	}
	return nil
}

func (b *Broker) subscriberBufferError() error {
	return refuse(LimitReached, "a subscriber has reached its buffer limit of %d bytes", b.config.Limits.MaxSubscriberBuffer)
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
	s.held = o.err
	defer func() { s.held = nil }()
	return s.broker.awaitEasing(s.ctx, o, min(left, holdRecheck))
}

// awaitEasing gives up the lock until there may be room, or for that long.
func (b *Broker) awaitEasing(ctx context.Context, o *obstacle, longest time.Duration) error {
	return b.await(ctx, cmp.Or(o.eased, new(signal)), time.After(longest))
}

// awaitLog slows a producer to the speed of the log, so that memory does not grow instead.
func (s *Session) awaitLog(limit int) error {
	for b := s.broker; b.term.Unconfirmed() > limit; {
		b.term.Hurry()
		if err := b.await(s.ctx, &b.progress, nil); err != nil {
			return err
		}
	}
	return nil
}

// enterToRecord is enter for a step other than a send whose record may be large, or that a client can repeat
// without end. It waits only once such steps have outrun the log, never because of producers.
func (s *Session) enterToRecord() error {
	return cmp.Or(s.enter(), s.awaitLog(2*maxUnconfirmed), s.usable())
}
