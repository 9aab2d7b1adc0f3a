package txn

import (
	"iter"
	"maps"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/catalog"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/refusal"
)

const (
	maxXIDLength = 512
	// maxBranches is for the whole broker, since a prepared branch belongs to no connection.
	maxBranches = 100_000
)

// BeginBranch opens an XA branch, or joins it if it is open.
func (m *Manager) BeginBranch(owner *Owner, xid string) (*Transaction, error) {
	if xid == "" || len(xid) > maxXIDLength {
		return nil, refusal.Invalid.Errorf("an XA branch needs an id of 1 to %d bytes", maxXIDLength)
	}
	if t := m.branches[xid]; t != nil {
		if t.state != open || !owner.Caller.ActsFor(t.User) {
			return nil, refusal.InUse.Errorf("XA branch %.100q already exists", xid)
		}
		if t.owner != owner {
			t.join(owner.Caller)
		}
		return t, nil
	}
	if len(m.branches) >= maxBranches {
		return nil, refusal.LimitReached.Errorf("the broker has reached its limit of %d open and prepared XA branches", maxBranches)
	}
	t, err := m.Begin(owner)
	if err == nil {
		t.XID = strings.Clone(xid)
		m.branches[t.XID] = t
		t.doomIfBroken()
	}
	return t, err
}

// Branch returns an open or prepared XA branch that the caller may use, or nil.
func (m *Manager) Branch(by *caller.Caller, xid string) *Transaction {
	if t := m.branches[xid]; t != nil && by.ActsFor(t.User) {
		return t
	}
	return nil
}

// Prepared returns the prepared XA branches of all users, in no order.
func (m *Manager) Prepared() (branches []*Transaction) {
	for _, t := range m.branches {
		if t.state == prepared {
			branches = append(branches, t)
		}
	}
	return branches
}

// PreparedCount returns how many XA branches are prepared.
func (m *Manager) PreparedCount() int { return m.prepared }

// Holders yields the prepared XA branches that hold messages of a queue, with the number of those, in no order.
func (m *Manager) Holders(q *dispatch.Queue) iter.Seq2[*Transaction, int] {
	return maps.All(m.holders[q])
}

func (m *Manager) addPrepared(t *Transaction) {
	t.state = prepared
	t.unjoin()
	m.prepared++
	m.Changed.Note(t)
	for q, n := range t.Holdings() {
		if m.holders[q] == nil {
			m.holders[q] = map[*Transaction]int{}
		}
		m.holders[q][t] = n
	}
}

// forgetPrepared comes before a transaction leaves whatever state it is in.
func (m *Manager) forgetPrepared(t *Transaction) {
	if t.state != prepared {
		return
	}
	m.prepared--
	m.Changed.Note(t)
	for q := range t.Holdings() {
		if delete(m.holders[q], t); len(m.holders[q]) == 0 {
			delete(m.holders, q)
		}
	}
}

// Prepare makes an XA branch outlive its connection and its leader. One that did nothing is finished instead.
func (t *Transaction) Prepare(w commit.Waiter, by *caller.Caller) (readOnly bool, err error) {
	if t.XID == "" {
		return false, refusal.IllegalState.Errorf("only an XA branch can be prepared")
	}
	wasOpen := t.state == open
	if err := t.seal(w, by); err != nil {
		return false, err
	}
	if wasOpen && t.steps == 0 {
		t.finish()
		return true, nil
	}
	by.Record(len(t.XID)+len(t.User)).Prepare(t.Stage(), t.XID, t.User)
	t.manager.addPrepared(t)
	t.manager.ended.Broadcast()
	return false, nil
}

// IsPrepared reports whether the transaction is a prepared XA branch.
func (t *Transaction) IsPrepared() bool { return t.state == prepared }

// Recover takes over the branches that earlier leaders prepared. It keeps what
// they settle from other consumers, and room for what they send.
func (m *Manager) Recover(queues *catalog.Catalog) {
	for xid := range m.term.State.Notes(joinedSpace) {
		m.noteBroken(xid)
	}
	for _, branch := range m.term.State.Branches() {
		t := &Transaction{
			manager: m, XID: branch.XID, User: branch.User, stage: branch.Stage,
			steps: branch.Sends + len(branch.Settles),
		}
		for _, settled := range branch.Settles {
			if q := queues.ByID(settled.Queue); q != nil {
				q.Hold(settled.ID)
				t.settlements = append(t.settlements, settlement{delivery: consume.Unsettled{Queue: q, ID: settled.ID}, mayStay: true})
			}
		}
		for _, arrival := range branch.Arrivals {
			if q := queues.ByID(arrival.Queue); q != nil {
				t.Expect(q, arrival.Size)
			}
		}
		m.branches[t.XID] = t
		m.addPrepared(t)
	}
}
