package publish

import (
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/deque"
)

const (
	// maxBacklog is some tens of milliseconds of work, counted in copies of a plain message.
	maxBacklog = 1 << 15
	// wideSend is the number of queues from which one send is a large part of that.
	wideSend = 1024
)

// backlog is the work that applying the sends on their way into the log will take. Every new send waits behind it, and
// their bytes say little about it: a send to 20,000 subscriptions is 60 KB. So those who cause it wait until it is short.
type backlog struct {
	total    int
	unplaced int // the part whose batch is not known yet
	batches  deque.Deque[batchWork]
	shrunk   commit.Signal
}

type batchWork struct {
	batch uint64
	work  int
}

// work estimates what applying a routed send takes.
func (s *Send) work(r *route) int {
	work := 1
	if s.Tx == nil {
		work = len(r.queues)
	}
	if s.Retain {
		work += 4
	}
	if s.identified() {
		work++
	}
	return work
}

func (b *backlog) isLong() bool { return b.total > maxBacklog }

// add comes just before a send's record.
func (b *backlog) add(work int) { b.total, b.unplaced = b.total+work, b.unplaced+work }

// place notes that the work which was added has been recorded by now.
func (b *backlog) place(term *commit.Term) {
	if b.batches.Len() == 0 || b.batches.Back().batch != term.Last() {
		b.batches.Push(batchWork{batch: term.Last()})
	}
	b.batches.Back().work += b.unplaced
	b.unplaced = 0
}

func (b *backlog) applied(term *commit.Term) {
	b.place(term)
	for b.batches.Len() > 0 && b.batches.Front().batch <= term.Committed() {
		b.total -= b.batches.Pop().work
	}
	b.shrunk.Broadcast()
}

// await holds a producer back while the backlog is long, if its send is wide or it has an earlier one under way.
func (b *backlog) await(w commit.Waiter, term *commit.Term, by *caller.Caller, wide bool) error {
	if b.unplaced > 0 {
		b.place(term)
	}
	for b.isLong() && (wide || by.Batch() > term.Committed()) && term.Pending(term.Last()) {
		if err := w.Await(by.Context(), &b.shrunk, nil); err != nil {
			return err
		}
	}
	return nil
}
