package dispatch

import (
	"context"
	"time"

	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/deque"
	"github.com/ferrymq/ferry/broker/internal/policy"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/fsm"
)

// Load is an amount of messages.
type Load struct{ Messages, Bytes int64 }

func (l *Load) add(other Load) { l.Messages, l.Bytes = l.Messages+other.Messages, l.Bytes+other.Bytes }
func (l *Load) sub(other Load) { l.Messages, l.Bytes = l.Messages-other.Messages, l.Bytes-other.Bytes }

// Inflow counts the messages that a queue has been promised and does not hold yet, so that its limits count them too.
type Inflow struct {
	// NamedAt is the newest batch when a client last named the queue. A message may be routed to it and not be promised yet.
	NamedAt uint64

	sum     Load // open transactions included
	batches deque.Deque[batchLoad]
}

type batchLoad struct {
	batch uint64
	Load
}

// arrivesWith says in which batch some of the sum will be stored.
func (f *Inflow) arrivesWith(batch uint64, l Load) {
	if f.batches.Len() == 0 || f.batches.Back().batch != batch {
		f.batches.Push(batchLoad{batch: batch})
	}
	f.batches.Back().add(l)
}

// Total returns what is still to come after a batch has been committed.
func (f *Inflow) Total(committed uint64) Load {
	for f.batches.Len() > 0 && f.batches.Front().batch <= committed {
		f.sum.sub(f.batches.Pop().Load)
	}
	return f.sum
}

// InTransactions returns how many of the messages wait for a transaction to commit.
func (f *Inflow) InTransactions() int64 {
	n := f.sum.Messages
	for _, batch := range f.batches.Items() {
		n -= batch.Messages
	}
	return n
}

// Expect counts a message of that size, which the newest record stores, against the queue's limits.
func (q *Queue) Expect(size int64) {
	// A topic may have very many absent subscribers, and nothing asks what is on its way to one without limits.
	if q.Role != fsm.Subscription || q.reach > 0 || q.Policy.MaxMessages > 0 || q.Policy.MaxBytes > 0 {
		q.Inflow.expect(q.term, size)
	}
	q.dispatcher.Inflow.expect(q.dispatcher.term, size)
}

func (f *Inflow) expect(term *commit.Term, size int64) {
	f.sum.add(Load{1, size})
	f.Total(term.Committed())
	f.arrivesWith(term.Last(), Load{1, size})
}

// Promises is what one transaction has sent to queues. The zero value is empty.
type Promises struct {
	Queues []*Queue
	loads  map[*Inflow]Load
}

// Add is Queue.Expect for a message that only the commit stores.
func (p *Promises) Add(q *Queue, size int64) {
	if p.loads == nil {
		p.loads = map[*Inflow]Load{}
	}
	if p.loads[&q.Inflow].Messages == 0 {
		p.Queues = append(p.Queues, q)
	}
	for _, f := range [...]*Inflow{&q.Inflow, &q.dispatcher.Inflow} {
		l := Load{1, size}
		f.sum.add(l)
		l.add(p.loads[f])
		p.loads[f] = l
	}
}

// Keep says that a batch stores the messages.
func (p *Promises) Keep(batch uint64) {
	for f, l := range p.loads {
		f.arrivesWith(batch, l)
	}
	*p = Promises{}
}

// Withdraw says that the messages will never come.
func (p *Promises) Withdraw() {
	for f, l := range p.loads {
		f.sum.sub(l)
	}
	*p = Promises{}
}

// Obstacle is a limit that keeps a message out for now.
type Obstacle struct {
	Err    error
	Policy *policy.Policy
	Eased  *commit.Signal // nil if nothing reports that there may be room
}

// Await waits until there may be room, or for that long.
func (o *Obstacle) Await(ctx context.Context, w commit.Waiter, longest time.Duration) error {
	eased := o.Eased
	if eased == nil {
		eased = new(commit.Signal)
	}
	return w.Await(ctx, eased, time.After(longest))
}

// ObstacleTo returns the queue's own limit that keeps out a message of that size, or nil.
func (q *Queue) ObstacleTo(size int64) *Obstacle {
	p := q.Policy
	if p.MaxMessages <= 0 && p.MaxBytes <= 0 || q.Role == fsm.Recent {
		return nil
	}
	promised := q.Inflow.Total(q.term.Committed())
	switch {
	case p.MaxMessages > 0 && int64(q.Messages().Len())+promised.Messages >= p.MaxMessages:
		return &Obstacle{refusal.LimitReached.Errorf("%s has reached its limit of %d messages", q, p.MaxMessages), p, &q.room}
	case p.MaxBytes > 0 && size > p.MaxBytes:
		err := refusal.TooLarge.Errorf("a message of %d bytes is over the limit of %d bytes for all of %s", size, p.MaxBytes, q)
		return &Obstacle{Err: err, Policy: &policy.Policy{WhenFull: policy.Refuse}}
	case p.MaxBytes > 0 && q.Messages().Bytes()+promised.Bytes+size > p.MaxBytes:
		return &Obstacle{refusal.LimitReached.Errorf("%s has reached its limit of %d bytes", q, p.MaxBytes), p, &q.room}
	default:
		return nil
	}
}
