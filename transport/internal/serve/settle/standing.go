package settle

import "github.com/ferrymq/ferry/broker"

// Standing says how far a delivery is settled. A rollback leaves what a transaction settled with
// the same consumer, so a protocol must remember such a delivery until the transaction ends.
// The zero Standing is open.
type Standing struct {
	tx   *broker.Tx
	done bool
}

// Open reports whether the client has yet to settle the delivery.
func (s Standing) Open() bool { return s.tx == nil && !s.done }

// Provisional reports whether it is settled in a transaction that is not known to have ended.
func (s Standing) Provisional() bool { return s.tx != nil }

// Done reports whether it is settled for good.
func (s Standing) Done() bool { return s.done }

// Settle notes a settlement, in a transaction unless tx is nil.
func (s *Standing) Settle(tx *broker.Tx) { *s = Standing{tx: tx, done: tx == nil} }

// Finish notes the end of a transaction, and reports whether it was the one that settled the delivery.
func (s *Standing) Finish(tx *broker.Tx, committed bool) bool {
	if s.tx != tx {
		return false
	}
	*s = Standing{done: committed}
	return true
}

// Refresher asks the broker how transactions ended, for XA branches, which another connection may end.
// It asks once for neighbouring deliveries of one transaction, so use a new one for each pass.
type Refresher struct {
	tx               *broker.Tx
	ended, committed bool
}

// Refresh brings a standing up to date.
func (r *Refresher) Refresh(s *Standing) {
	if s.tx == nil {
		return
	}
	if s.tx != r.tx {
		r.tx = s.tx
		r.ended, r.committed = s.tx.Ended()
	}
	if r.ended {
		s.Finish(r.tx, r.committed)
	}
}
