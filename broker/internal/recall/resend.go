package recall

import (
	"cmp"
	"context"

	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/publish"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/txn"
)

// One transaction of a rewind holds at most so many messages, and about so many bytes.
const (
	pageLength = 1024
	pageBytes  = 4 << 20
)

// resender sends messages in transactions, so that each is stored together with the record that it was sent.
type resender struct {
	*Reader
	tx *txn.Transaction // nil between two
}

// resend runs work, one at a time, once all that the last one wrote is committed. It rolls back what work leaves open.
func (r *Reader) resend(ctx context.Context, work func(*resender) error) error {
	if !r.archive.resending.TryLock() {
		return refusal.InUse.Errorf("another rewind or import is running: try again when it has finished")
	}
	defer r.archive.resending.Unlock()
	if err := r.Session().DoAndWait(func(w commit.Waiter) error { return w.AwaitAll(ctx) }); err != nil {
		return err
	}
	s := &resender{Reader: r}
	defer r.Term.Do(func() { r.Session().Transactions.RollbackAll() })
	return work(s)
}

// send waits at a limit like any producer. It runs then under the lock, right after the send's record.
func (s *resender) send(send *publish.Send, then func()) error {
	send.By = s.Session().Caller
	s.Publisher.Prepare(send)
	return s.Session().DoAndWait(func(w commit.Waiter) (err error) {
		if s.tx == nil {
			if s.tx, err = s.Transactions.Begin(&s.Session().Transactions); err != nil {
				return err
			}
		}
		send.Tx = s.tx
		if err = s.Publisher.Publish(w, send); err == nil {
			then()
		}
		return err
	})
}

// commit returns once what was sent is confirmed, whatever becomes of the caller, so that the progress is true.
func (s *resender) commit() error {
	if s.tx == nil {
		return nil
	}
	tx := s.tx
	s.tx = nil
	err := s.Session().DoAndWait(func(w commit.Waiter) error { return tx.Commit(w, s.Session().Caller) })
	return cmp.Or(err, s.Session().Sync(context.Background()))
}
