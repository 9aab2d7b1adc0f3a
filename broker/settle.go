package broker

import (
	"github.com/ferrymq/ferry/broker/internal/catalog"
	"github.com/ferrymq/ferry/broker/internal/consume"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/fsm"
)

// Range is the deliveries from First to Last. A zero First means from the oldest.
type Range struct{ First, Last Tag }

// One returns the range of a single delivery.
func One(tag Tag) Range { return Range{tag, tag} }

// UpTo returns the range of a delivery and all before it.
func UpTo(tag Tag) Range { return Range{Last: tag} }

func (r Range) inner() consume.Range {
	return consume.Range{First: consume.Tag(r.First), Last: consume.Tag(r.Last)}
}

// Outcome says why a consumer gives a message back.
type Outcome uint8

// The ways to give a message back.
const (
	// Refused dead-letters the message, unless its policy has MaxDeliveries: then it is Failed.
	Refused = Outcome(dispatch.Refused)
	// Rejected dead-letters it.
	Rejected = Outcome(dispatch.Rejected)
	// Failed has it delivered again, and counts the attempt.
	Failed = Outcome(dispatch.Failed)
	// Released has it delivered again as if this time had not happened.
	Released = Outcome(dispatch.Released)
	// Expired dead-letters it because its time ran out in the client's buffer.
	Expired = Outcome(dispatch.Expired)
	// Interrupted has it delivered again and flagged as a repeat, and counts nothing against it.
	Interrupted = Outcome(dispatch.Interrupted)
)

// Ack settles deliveries for good, at once or with a transaction. A rollback leaves them
// unsettled with this consumer. A browser's Ack only makes room.
func (c *Consumer) Ack(r Range, tx *Tx) error { return c.Return(r, Outcome(dispatch.Accepted), "", tx) }

// Return gives deliveries back, at once or with a transaction. A dead letter carries the reason.
func (c *Consumer) Return(r Range, outcome Outcome, reason string, tx *Tx) error {
	if c.session.logs(settings.LogMessages) {
		c.session.log("messages were settled", nil, "destination", c.inner.Options.Destination.String(), "up_to", r.Last, "accepted", outcome == Outcome(dispatch.Accepted))
	}
	return c.session.do(func() error {
		if err := c.inner.Err(); err != nil {
			return err
		}
		if tx != nil {
			return tx.inner.Settle(c.inner, r.inner(), dispatch.Outcome(outcome), reason)
		}
		return c.inner.Settle(r.inner(), dispatch.Outcome(outcome), reason)
	})
}

// Rollbacks returns a number that rises whenever a rollback leaves deliveries unsettled again. It takes no lock.
func (c *Consumer) Rollbacks() uint64 { return c.inner.Rollbacks() }

// Widen stops deliveries from counting against the prefetch, though they stay unsettled.
func (c *Consumer) Widen(r Range) { c.ifOpen(func() { c.inner.Widen(r.inner()) }) }

// Reserve keeps a delivery for this session's client id, should the consumer close without settling it.
// That lasts until the message is settled or the term ends, so the protocol has to store what it reserves.
func (c *Consumer) Reserve(tag Tag) { c.ifOpen(func() { c.inner.Reserve(consume.Tag(tag)) }) }

// Reclaim delivers what is reserved for this session's client id, whatever the prefetch.
func (c *Consumer) Reclaim() { c.ifOpen(func() { c.inner.Reclaim() }) }

// ReserveAgain restores a reservation of an earlier term, before the shared subscription has consumers.
//
// Deprecated: It was exported for MQTT's own session store. The broker now restores a stored session's reservations itself.
func (s *Session) ReserveAgain(shared string, storedID uint64) {
	s.ifOpen(func() {
		if q := s.parts.Catalog.Durable(catalog.DurableKey{Name: shared}); q != nil {
			q.ReserveAgain(fsm.MessageID(storedID), s.inner.ClientID)
		}
	})
}

// Unreserve lets others have what a shared subscription keeps for this session's client id. The session may be closed.
//
// Deprecated: It was exported for MQTT's own session store. The broker now lets go when a stored session ends.
func (s *Session) Unreserve(shared string) {
	s.parts.Term.Do(func() {
		if q := s.parts.Catalog.Durable(catalog.DurableKey{Name: shared}); q != nil && !s.parts.Term.Ended() {
			for _, id := range q.ReservedFor(s.inner.ClientID) {
				q.Offer(id)
			}
		}
	})
}
