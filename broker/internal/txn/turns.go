package txn

import (
	"context"

	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/commit"
)

const (
	// commitTurn is the work, as fsm.Batch.CommitSome counts it, that one entry of a large commit causes.
	commitTurn = 1 << 14
	// stepsPerTurn is how many settlements or topic messages the leader deals with before others get the lock.
	stepsPerTurn = 4096
)

// beginEnding keeps everybody else off the transaction while its commit or prepare gives up the lock.
func (t *Transaction) beginEnding() {
	t.disown()
	t.manager.forgetPrepared(t)
	t.state = ending
}

// AwaitOutcome waits while another caller is committing or preparing the transaction.
func (t *Transaction) AwaitOutcome(w commit.Waiter) error {
	for t.state == ending {
		if err := w.Await(context.Background(), &t.manager.ended, nil); err != nil {
			return err
		}
	}
	return nil
}

// AwaitWhole waits until the replicated state holds no part of a transaction without the rest.
func (m *Manager) AwaitWhole(w commit.Waiter) error {
	for m.partial > 0 {
		if err := w.Await(context.Background(), &m.ended, nil); err != nil {
			return err
		}
	}
	return nil
}

// inTurns calls step n times, and lets other clients in between. Nothing but the end of the term stops it.
func inTurns(w commit.Waiter, n int, step func(i int)) error {
	for i := range n {
		if i > 0 && i%stepsPerTurn == 0 {
			w.Yield()
			if err := w.AwaitLog(context.Background(), commit.MaxUnconfirmed/8); err != nil {
				return err
			}
		}
		step(i)
	}
	return nil
}

// commitStage records the commit, and returns the batch that completes it. A large one is decided by its first record
// and applied over many, and consumers get nothing of it before the last. If the term ends, the next one applies the rest.
func (t *Transaction) commitStage(w commit.Waiter, by *caller.Caller) (gate uint64, err error) {
	m := t.manager
	switch {
	case t.stage == 0:
		return 0, nil
	case t.steps+t.copies <= 2*commitTurn || m.term.Rules() < 2:
		by.Record(0).Commit(t.stage)
		return by.Batch(), nil
	}
	m.partial++
	for _, q := range t.promises.Queues {
		q.Suspend()
	}
	for more := true; more; more = m.term.State.Committing(t.stage) {
		by.Record(0).CommitSome(t.stage, commitTurn)
		if err := w.AwaitAll(context.Background()); err != nil {
			return 0, err
		}
	}
	for _, q := range t.promises.Queues {
		q.Resume()
	}
	m.partial--
	return by.Batch(), nil
}
