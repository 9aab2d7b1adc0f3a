package openwire

import (
	"slices"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

var errUnmatchedAck = refuse(broker.RolledBack,
	"the transaction acknowledges messages that this consumer no longer holds, as happens after a failover")

func (c *connection) acknowledge(ack *codec.MessageAck) error {
	if ack.Kind > codec.ExpiredAck {
		return refuse(broker.Invalid, "acknowledgement type %d is unknown", ack.Kind)
	}
	consumer := c.consumers[key{ack.Consumer.Session, ack.Consumer.Value}]
	if consumer != nil && consumer.source == nil {
		return nil
	}
	var tx *broker.Tx
	consumes := ack.Kind == codec.StandardAck || ack.Kind == codec.IndividualAck
	if ack.Transaction.Kind != 0 && consumes && (consumer == nil || !consumer.browser) {
		var err error
		if tx, err = c.transaction(&ack.Transaction); err != nil || c.isReplay(&ack.Transaction, tx) {
			return err
		}
	}
	err := errUnmatchedAck
	if consumer != nil {
		c.learnFrom(ack, consumer)
		err = c.passAck(consumer, ack, tx)
	}
	// An acknowledgement that comes too late is no fault of the application's, and the message
	// is delivered again. But a transaction must not commit without it.
	if code := broker.CodeOf(err); code != broker.RolledBack && code != broker.NotFound {
		return err
	}
	if tx != nil {
		tx.Fail(errUnmatchedAck)
		if consumer != nil && c.replay.reconnected() && consumer.mismatch.recurs(ack) {
			c.stuck = nameOf(&ack.Transaction)
		}
	}
	return nil
}

// passAck tells what a failover client says about repeats from ordinary acknowledgements.
func (l *login) passAck(to *consumer, ack *codec.MessageAck, tx *broker.Tx) error {
	if is, byPool := isSuppression(ack); is && !to.browser {
		return to.suppressed(ack, !byPool && l.suppressesOnlyProcessed(to))
	}
	if !l.replay.hasBranches {
		return to.acknowledge(ack, tx)
	}
	if isSwallowing(ack) {
		to.swallow(&ack.Last)
		return nil
	}
	// A session that acknowledges each message at once swallows a repeat by acknowledging that too.
	if t := l.replay.find(&ack.Transaction); t != nil && ack.Kind == codec.IndividualAck &&
		ack.Transaction.Kind == codec.TypeXATransactionID && l.replay.hasGap(t, ack.CommandID) {
		to.swallow(&ack.Last)
		return errUnmatchedAck
	}
	return to.acknowledge(ack, tx)
}

func (c *consumer) acknowledge(ack *codec.MessageAck, tx *broker.Tx) error {
	c.lock.Lock()
	defer c.lock.Unlock()
	switch {
	case len(c.swallowed) == 0:
	case ack.Kind == codec.RedeliveredAck || ack.Kind == codec.PoisonAck:
		c.forgetSwallowed()
	case tx != nil && ack.Transaction.Kind == codec.TypeXATransactionID:
		return errUnmatchedAck
	}
	l := &c.ledger
	defer l.prune()
	last := l.find(&ack.Last)
	first := last
	switch {
	case ack.Kind == codec.IndividualAck || ack.Kind == codec.UnmatchedAck:
	case !ack.First.IsZero():
		first = l.find(&ack.First)
	case ack.Count != 1:
		first = place{}
	}
	justRestored := c.justRestored
	c.justRestored = justRestored && ack.Kind == codec.DeliveredAck
	if ack.Kind == codec.PoisonAck && (first.stale || last.stale || justRestored) && !c.browser {
		return c.excuse(first, last)
	}
	if first == last || !first.stale && !last.stale && first.start < last.end {
		span := l.unfinished(first.start, last.end, c.source.Rollbacks())
		if refresh(span); first == last || c.isWhole(span, ack) {
			return c.apply(ack, span, tx)
		}
	}
	return c.applyPiecemeal(ack, first, last, tx)
}

// isWhole guards against a range that takes in more than the client counted. A client that
// reorders its buffer by priority sends those, and the rest of the range has not been consumed.
// On topics clients do not count exactly.
func (c *consumer) isWhole(span []entry, ack *codec.MessageAck) bool {
	if !c.queue || c.browser || ack.Kind == codec.DeliveredAck || ack.Kind == codec.RedeliveredAck {
		return true
	}
	return countOpen(span) <= int(ack.Count)
}

func countOpen(entries []entry) (n int) {
	for _, e := range entries {
		if e.Open() {
			n++
		}
	}
	return n
}

// applyPiecemeal is for a range that cannot be trusted, mostly because it names messages as an
// earlier connection delivered them. It takes every message that the application is known to have
// had, if that is as many as the client counted. Otherwise only the two ends are certain.
func (c *consumer) applyPiecemeal(ack *codec.MessageAck, first, last place, tx *broker.Tx) error {
	ends, known := c.ledger.knownIn(first, last)
	if len(known) != int(ack.Count) {
		if tx != nil {
			return errUnmatchedAck
		}
		known = ends
	}
	for _, i := range known {
		if err := c.apply(ack, c.ledger.entries[i:i+1], tx); err != nil {
			return err
		}
	}
	return nil
}

// excuse gives back what the client has given up on after a rollback that a failover forced on it.
func (c *consumer) excuse(first, last place) error {
	_, known := c.ledger.knownIn(first, last)
	for i := first.start; i < last.end && !first.stale && !last.stale; i++ {
		known = append(known, i)
	}
	for _, i := range known {
		e := &c.ledger.entries[i]
		if !e.Open() {
			continue
		}
		if err := c.source.Return(broker.One(e.tag), broker.Interrupted, "", nil); err != nil {
			return err
		}
		e.Settle(nil)
	}
	return nil
}

// apply carries an acknowledgement out on entries that follow one another.
func (c *consumer) apply(ack *codec.MessageAck, span []entry, tx *broker.Tx) (err error) {
	if !slices.ContainsFunc(span, entry.Open) {
		return errUnmatchedAck
	}
	tags, settles := broker.Range{First: span[0].tag, Last: span[len(span)-1].tag}, true
	switch {
	case ack.Kind == codec.DeliveredAck:
		c.source.Widen(tags)
		settles = false
	case ack.Kind == codec.RedeliveredAck:
		settles = false
	case ack.Kind == codec.PoisonAck && !c.browser:
		err = c.source.Return(tags, broker.Refused, ack.PoisonCause.String(), nil)
	case ack.Kind == codec.ExpiredAck && !c.browser:
		err = c.source.Return(tags, broker.Expired, "", nil)
	default:
		err = c.source.Ack(tags, tx)
	}
	if err != nil {
		return err
	}
	if ack.Kind != codec.ExpiredAck && ack.Kind != codec.PoisonAck { // the client sends those unasked, from its buffer
		c.ledger.seen = max(c.ledger.seen, tags.Last)
	}
	for i := range span {
		if e := &span[i]; e.Open() {
			if e.delivered = true; settles {
				e.Settle(tx)
			}
		}
	}
	return nil
}
