package broker

import (
	"slices"

	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/txn"
)

// Tx is a transaction, as one session works on it. Its sends go into the log as they come, in
// a stage that only the commit makes visible, so a large one costs the leader little memory.
type Tx struct {
	session *Session
	inner   *txn.Transaction
}

// Begin opens a transaction.
func (s *Session) Begin() (*Tx, error) {
	return s.tx(func() (*txn.Transaction, error) { return s.parts.Transactions.Begin(&s.inner.Transactions) })
}

// BeginBranch opens an XA branch, or joins it if it is open. An xid has the form formatID:hex(gtrid):hex(bqual).
func (s *Session) BeginBranch(xid string) (*Tx, error) {
	return s.tx(func() (*txn.Transaction, error) { return s.parts.Transactions.BeginBranch(&s.inner.Transactions, xid) })
}

// Branch returns an open or prepared XA branch of the same user, whichever session or leader it began on.
func (s *Session) Branch(xid string) (*Tx, error) {
	return s.tx(func() (*txn.Transaction, error) {
		if t := s.parts.Transactions.Branch(s.inner.Caller, xid); t != nil {
			return t, nil
		}
		s.inner.CoverAll() // its commit may be under way
		return nil, refusal.NotFound.Errorf("there is no XA branch %.100q", xid)
	})
}

func (s *Session) tx(find func() (*txn.Transaction, error)) (*Tx, error) {
	t := &Tx{session: s}
	if err := s.do(func() (err error) { t.inner, err = find(); return err }); err != nil {
		return nil, err
	}
	return t, nil
}

// PreparedBranches lists the XA branches that wait for this user's decision.
func (s *Session) PreparedBranches() (xids []string) {
	s.parts.Term.Do(func() {
		for _, t := range s.parts.Transactions.Prepared() {
			if s.inner.ActsFor(t.User) {
				xids = append(xids, t.XID)
			}
		}
		s.inner.CoverAll()
	})
	slices.Sort(xids)
	return xids
}

// Fail makes the commit fail, because a step of the transaction did.
func (t *Tx) Fail(err error) { t.session.parts.Term.Do(func() { t.inner.Doom(err) }) }

// SetNote is Session.SetNote as part of the transaction.
func (t *Tx) SetNote(space, key, value string) {
	t.session.parts.Term.Do(func() { t.inner.SetNote(space, key, value) })
}

// Prepare makes an XA branch outlive its session and its leader. One that did nothing is finished instead.
func (t *Tx) Prepare() (readOnly bool, err error) {
	err = t.session.inner.DoAndWait(func(w commit.Waiter) (err error) {
		readOnly, err = t.inner.Prepare(w, t.session.inner.Caller)
		return err
	})
	return readOnly, t.logged("prepared", public(err))
}

// Commit makes all of the transaction take effect at once. A very large one keeps the caller waiting, and nobody else.
func (t *Tx) Commit() error {
	return t.logged("committed", public(t.session.inner.DoAndWait(func(w commit.Waiter) error { return t.inner.Commit(w, t.session.inner.Caller) })))
}

// Rollback discards the transaction. What it settled is unsettled again, with the same consumer if that is still open.
func (t *Tx) Rollback() {
	// The wait fails only when the term ends, and the transaction with it.
	_ = t.session.parts.Term.DoAndWait(func(w commit.Waiter) error {
		defer t.inner.Rollback(t.session.inner.Caller)
		return t.inner.AwaitOutcome(w)
	})
	_ = t.logged("rolled back", nil)
}

// Prepared reports whether the transaction is a prepared XA branch.
func (t *Tx) Prepared() (prepared bool) {
	t.session.parts.Term.Do(func() { prepared = t.inner.IsPrepared() })
	return prepared
}

// Ended says whether the transaction is over and how, which another session may have decided.
func (t *Tx) Ended() (ended, committed bool) {
	t.session.parts.Term.Do(func() { ended, committed = t.inner.Ended() })
	return ended, committed
}
