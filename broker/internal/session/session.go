package session

import (
	"cmp"
	"context"
	"errors"
	"runtime"
	"sync/atomic"

	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/txn"
)

// Session is one caller with all that it holds.
type Session struct {
	*caller.Caller
	Receiver     *consume.Receiver
	Transactions txn.Owner

	directory  *Directory
	interrupt  func()
	listed     bool
	producers  map[string]*Producer
	pacedSteps atomic.Uint32
}

// Do takes the lock and runs work, unless the session can do no more.
func (s *Session) Do(work func() error) error {
	return s.DoAndWait(func(commit.Waiter) error { return work() })
}

// DoAndWait is Do for work that may wait.
func (s *Session) DoAndWait(work func(commit.Waiter) error) error {
	return s.directory.term.DoAndWait(func(w commit.Waiter) error {
		s.directory.CheckAccess()
		if err := s.Err(); err != nil {
			return err
		}
		return work(w)
	})
}

// DoPaced is DoAndWait for a step other than a send whose record may be large, or that a client can repeat
// without end. It waits first if such steps have outrun the log, but never because of producers.
func (s *Session) DoPaced(work func(commit.Waiter) error) error {
	// While the collector has the other core, each goroutine on another client's way would wait out a whole time slice.
	const yieldEvery = 16
	if s.pacedSteps.Add(1)%yieldEvery == 0 {
		runtime.Gosched()
	}
	return s.DoAndWait(func(w commit.Waiter) error {
		if err := cmp.Or(w.AwaitLog(s.Context(), 2*commit.MaxUnconfirmed), s.Err()); err != nil {
			return err
		}
		return work(w)
	})
}

// Sync takes the lock, and waits until the session's earlier records can be confirmed.
func (s *Session) Sync(ctx context.Context) error {
	return s.directory.term.DoAndWait(func(w commit.Waiter) error { return w.AwaitConfirmable(ctx, s.Batch()) })
}

// Leave ends the session from the client's side. The pump still writes the earlier replies and then last, if any.
func (s *Session) Leave(last []byte) {
	if s.Closed() {
		return
	}
	s.release(refusal.ErrClosed)
	if last != nil {
		s.Receiver.Output.AddFrame(last, s.Batch())
	}
	s.Receiver.Output.Close()
}

// abort ends the session from the broker's side.
func (s *Session) abort(cause error) {
	if !s.Receiver.Output.Fail(cause) {
		return
	}
	if !s.Closed() {
		s.release(cause)
	}
	if s.interrupt != nil {
		s.interrupt()
	}
}

func (s *Session) release(cause error) {
	d := s.directory
	s.Close(cause)
	d.catalog.Unwatch(s.Caller)
	d.forget(s)
	// Once the term is over no record would be stored, and writing one for each unsettled
	// message would only keep this node from applying the new leader's entries.
	if errors.Is(cause, refusal.ErrNotLeader) {
		return
	}
	held := s.Transactions.Count()+s.Receiver.ConsumerCount() > 0
	s.Transactions.RollbackAll()
	s.Receiver.CloseConsumers()
	for id := range s.producers {
		s.CloseProducer(id)
	}
	s.announce()
	if d.catalog.DropTemporaries(s.Caller) || held {
		s.CoverAll()
	}
}
