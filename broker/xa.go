package broker

import (
	"slices"
	"strings"
)

const (
	maxXIDLength = 512
	// maxBranches is for the whole broker, since a prepared branch belongs to no connection.
	maxBranches = 100_000
)

// BeginBranch opens an XA branch, or joins it if it is open. An xid has the form formatID:hex(gtrid):hex(bqual).
func (s *Session) BeginBranch(xid string) (*Tx, error) {
	defer s.broker.unlock()
	if err := s.enter(); err != nil {
		return nil, err
	}
	if xid == "" || len(xid) > maxXIDLength {
		return nil, refuse(Invalid, "an XA branch needs an id of 1 to %d bytes", maxXIDLength)
	}
	if t := s.broker.branches[xid]; t != nil {
		if t.state != txOpen || !s.mayUse(t) {
			return nil, refuse(InUse, "XA branch %.100q already exists", xid)
		}
		return &Tx{t, s}, nil
	}
	if len(s.broker.branches) >= maxBranches {
		return nil, refuse(LimitReached, "the broker has reached its limit of %d open and prepared XA branches", maxBranches)
	}
	tx, err := s.begin()
	if err == nil {
		tx.xid = strings.Clone(xid)
		s.broker.branches[tx.xid] = tx.transaction
	}
	return tx, err
}

func (s *Session) mayUse(t *transaction) bool { return t.user == s.User() || s.user.MayOperate() }

// Branch returns an open or prepared XA branch of the same user, whichever session or leader it began on.
func (s *Session) Branch(xid string) (*Tx, error) {
	defer s.broker.unlock()
	if err := s.enter(); err != nil {
		return nil, err
	}
	if t := s.broker.branches[xid]; t != nil && s.mayUse(t) {
		return &Tx{t, s}, nil
	}
	s.catchUp() // its commit may be under way
	return nil, refuse(NotFound, "there is no XA branch %.100q", xid)
}

// Prepare makes an XA branch outlive its session and its leader. One that did nothing is finished instead.
func (t *Tx) Prepare() (readOnly bool, err error) {
	defer t.broker.unlock()
	if err := t.session.enter(); err != nil {
		return false, err
	}
	if t.xid == "" {
		return false, refuse(IllegalState, "only an XA branch can be prepared")
	}
	if err := t.seal(t.session); err != nil {
		return false, err
	}
	if t.state == txOpen && t.steps == 0 {
		t.finish()
		return true, nil
	}
	t.session.record(len(t.xid)+len(t.user)).Prepare(t.stageID(), t.xid, t.user)
	t.state = txPrepared
	t.disown()
	return false, nil
}

// PreparedBranches lists the XA branches that wait for this user's decision.
func (s *Session) PreparedBranches() (xids []string) {
	s.broker.lock()
	defer s.broker.unlock()
	for xid, t := range s.broker.branches {
		if t.state == txPrepared && s.mayUse(t) {
			xids = append(xids, xid)
		}
	}
	s.catchUp()
	slices.Sort(xids)
	return xids
}

// recoverBranches takes over the branches that earlier leaders prepared. It keeps what
// they settle from other consumers, and room for what they send.
func (b *Broker) recoverBranches() {
	for _, branch := range b.state.Branches() {
		t := &transaction{
			broker: b, xid: branch.XID, user: branch.User, state: txPrepared, stage: branch.Stage,
			steps: branch.Sends + len(branch.Settles),
		}
		for _, settled := range branch.Settles {
			if q := b.queues[settled.Queue]; q != nil {
				q.held.add(settled.ID)
				t.settlements = append(t.settlements, settlement{delivery: unsettled{queue: q, id: settled.ID}, mayStay: true})
			}
		}
		for _, arrival := range branch.Arrivals {
			if q := b.queues[arrival.Queue]; q != nil {
				b.promise([]*queue{q}, load{1, arrival.Size}, &Tx{transaction: t})
			}
		}
		b.branches[t.xid] = t
	}
}

// Prepared reports whether the transaction is a prepared XA branch.
func (t *Tx) Prepared() bool {
	t.broker.lock()
	defer t.broker.unlock()
	return t.state == txPrepared
}
