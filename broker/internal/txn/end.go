package txn

import (
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/live"
	"github.com/ferrymq/ferry/broker/internal/refusal"
)

// Commit makes all of the transaction take effect at once.
func (t *Transaction) Commit(w commit.Waiter, by *caller.Caller) error {
	if err := t.seal(w, by); err != nil {
		return err
	}
	gate, err := t.commitStage(w, by)
	if err != nil {
		return err
	}
	t.promises.Keep(gate)
	for i := range t.settlements {
		if s := &t.settlements[i]; s.mayStay {
			s.delivery.Queue.PauseUntil(gate)
			s.delivery.Queue.Offer(s.delivery.ID)
		}
	}
	for _, topic := range t.retained {
		t.manager.retained.Changing(topic, gate)
	}
	err = inTurns(w, len(t.publications), func(i int) { t.manager.publish(t.publications[i], gate) })
	t.committed = true
	t.finish()
	return err
}

// seal begins the end of a transaction. It writes the settlements of an open one to its stage, or rolls a doomed one back.
func (t *Transaction) seal(w commit.Waiter, by *caller.Caller) error {
	switch err := t.AwaitOutcome(w); {
	case err != nil:
		return err
	case t.state == prepared:
		t.beginEnding()
		return nil
	case t.state == finished:
		return refusal.IllegalState.Errorf("the transaction is already finished")
	case t.failure != nil:
		t.Rollback(by)
		return refusal.RolledBack.Errorf("the transaction was rolled back: %v", t.failure)
	}
	t.beginEnding()
	return inTurns(w, len(t.settlements), func(i int) {
		s := &t.settlements[i]
		s.consumer.SettleTaken(&s.delivery, s.outcome, s.reason, t.Stage)
		// Even a dead letter stays, if the queue for it is deleted before the commit.
		s.mayStay = s.delivery.Queue != nil && s.outcome != dispatch.Accepted
	})
}

func (m *Manager) publish(p publication, gate uint64) {
	defer m.decoded.Reset()
	if err := m.decoded.Decode(p.data); err != nil {
		panic("txn: cannot decode a message it encoded: " + err.Error())
	}
	for _, topic := range p.topics {
		if buffers := m.topics.AppendMatches(nil, topic, &m.decoded, p.sender); len(buffers) > 0 {
			live.Publish(buffers, topic, &m.decoded, p.data, p.large, gate)
		}
	}
}

// Rollback discards the transaction. What it settled is unsettled again, with the same consumer if that is still open.
func (t *Transaction) Rollback(by *caller.Caller) {
	if t.state == finished || t.state == ending {
		return
	}
	if t.stage != 0 {
		by.Record(0).Abort(t.stage)
	}
	t.promises.Withdraw()
	taken := map[*consume.Consumer][]consume.Unsettled{}
	for _, s := range t.settlements {
		if s.consumer == nil {
			s.delivery.Queue.Offer(s.delivery.ID)
		} else {
			taken[s.consumer] = append(taken[s.consumer], s.delivery)
		}
	}
	for c, deliveries := range taken {
		c.PutBack(by, deliveries)
	}
	t.finish()
}

// RollbackAll discards the owner's open transactions.
func (o *Owner) RollbackAll() {
	for t := range o.open {
		t.lose()
		t.Rollback(o.Caller)
	}
}

// Ended says whether the transaction is over and how.
func (t *Transaction) Ended() (ended, committed bool) { return t.state == finished, t.committed }

func (t *Transaction) finish() {
	t.unjoin()
	t.manager.term.Notices.EndStage(t.stage, t.committed)
	for _, p := range t.publications {
		t.manager.topics.Charge(-len(p.data))
	}
	t.disown()
	t.manager.forgetPrepared(t)
	t.manager.ended.Broadcast()
	delete(t.manager.branches, t.XID)
	t.state, t.settlements, t.publications, t.retained = finished, nil, nil, nil
}

func (t *Transaction) disown() {
	if t.owner != nil {
		delete(t.owner.open, t)
		t.owner = nil
	}
}
