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
		c.replay.noteAck(&ack.Transaction)
		var err error
		if tx, err = c.transaction(&ack.Transaction); err != nil || c.isReplay(&ack.Transaction, tx) {
			return err
		}
	}
	err := errUnmatchedAck
	if consumer != nil {
		err = consumer.acknowledge(ack, tx)
	}
	// An acknowledgement that comes too late is no fault of the application's, and the message
	// is delivered again. But a transaction must not commit without it.
	if code := broker.CodeOf(err); code == broker.RolledBack || code == broker.NotFound {
		if tx != nil {
			tx.Fail(errUnmatchedAck)
		}
		return nil
	}
	return err
}

func (c *consumer) acknowledge(ack *codec.MessageAck, tx *broker.Tx) error {
	c.lock.Lock()
	defer c.lock.Unlock()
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
	if first == last || !first.stale && !last.stale && first.start < last.end {
		span := l.entries[first.start:last.end]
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
	entries := c.ledger.entries
	refresh(entries)
	var ends, known []int
	for i, e := range entries {
		isEnd := i >= first.start && i < first.end || i >= last.start && i < last.end
		if e.Open() && isEnd {
			ends = append(ends, i)
		}
		if e.Open() && (isEnd || e.delivered || first.stale && !last.stale && i < last.end) {
			known = append(known, i)
		}
	}
	if len(known) != int(ack.Count) {
		if tx != nil {
			return errUnmatchedAck
		}
		known = ends
	}
	for _, i := range known {
		if err := c.apply(ack, entries[i:i+1], tx); err != nil {
			return err
		}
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
