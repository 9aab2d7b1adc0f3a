package stomp

import (
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/broker"
)

// newAckPrefix starts the ack ids of a subscription, which read SUBSCRIPTION-RANDOM-TAG and so need
// no table. The random part keeps an id from an earlier connection from settling another message.
func newAckPrefix(number uint64) string {
	return strconv.FormatUint(number, 10) + "-" + strconv.FormatUint(rand.Uint64()>>16, 36) + "-"
}

// settlement is the deliveries that an ACK or NACK is about.
type settlement struct {
	sub  *subscription
	tags broker.Range
	tx   *broker.Tx
}

func (c *connection) ack(f *frame) error {
	s, err := c.readSettlement(f)
	if err != nil || s.sub == nil {
		return err
	}
	if _, wantsReceipt := f.lookup("receipt"); !wantsReceipt && s.tx == nil {
		return c.acks.add(s)
	}
	if err := c.acks.flush(); err != nil {
		return err
	}
	return s.apply(f.command)
}

func (c *connection) nack(f *frame) error {
	if c.version == v10 {
		return refuse("NACK needs STOMP 1.1 or later, and this connection uses 1.0")
	}
	s, err := c.readSettlement(f)
	if err != nil || s.sub == nil {
		return err
	}
	return s.apply(f.command)
}

func (s settlement) apply(command string) (err error) {
	if command == "ACK" || s.sub.browser {
		err = s.sub.consumer.Ack(s.tags, s.tx)
	} else {
		err = s.sub.consumer.Return(s.tags, broker.Refused, "the consumer sent a STOMP NACK", s.tx)
	}
	if err == nil {
		s.sub.quota.advance(s.sub.consumer, uint64(s.tags.Last-s.tags.First)+1, 0)
	}
	return err
}

// readSettlement returns no subscription if there is nothing to do.
func (c *connection) readSettlement(f *frame) (s settlement, err error) {
	if s.tx, err = c.transaction(f); err != nil {
		return s, err
	}
	var tag broker.Tag
	if c.version == v12 {
		s.sub, tag, err = c.findByAckID(f)
	} else {
		s.sub, tag, err = c.findByMessageID(f, s.tx)
	}
	if s.tags = broker.One(tag); s.sub != nil && s.sub.mode == ackCumulative {
		s.tags = broker.UpTo(tag)
	}
	return s, err
}

func (c *connection) findByAckID(f *frame) (*subscription, broker.Tag, error) {
	id, err := f.require("id")
	if err != nil {
		return nil, 0, err
	}
	sub := c.subscriptions.lastAcked
	if sub == nil || !strings.HasPrefix(id, sub.ackPrefix) {
		text, _, _ := strings.Cut(id, "-")
		number, _ := strconv.ParseUint(text, 10, 64) // No subscription has the number 0.
		sub = c.subscriptions.byNumber[number]
		c.subscriptions.lastAcked = sub
		if sub == nil && number > 0 && number <= c.subscriptions.count && promisesNothing(f) {
			return nil, 0, nil // A worker finished after the UNSUBSCRIBE, and the message has gone back.
		}
	}
	if sub != nil && strings.HasPrefix(id, sub.ackPrefix) {
		tag, err := strconv.ParseUint(id[len(sub.ackPrefix):], 10, 64)
		if err == nil && tag > 0 && tag <= sub.lastTag.Load() {
			return sub, broker.Tag(tag), nil
		}
	}
	return nil, 0, refuse("%s of %.100q, which is not the ack header of a message on an open subscription of this connection", f.command, id)
}

func promisesNothing(f *frame) bool {
	_, wantsReceipt := f.lookup("receipt")
	_, inTransaction := f.lookup("transaction")
	return !wantsReceipt && !inTransaction
}

func (c *connection) findByMessageID(f *frame, tx *broker.Tx) (*subscription, broker.Tag, error) {
	id, err := f.require("message-id")
	if err != nil {
		return nil, 0, err
	}
	key := keyOf(id)
	if c.version == v10 && strings.Contains(id, `\c`) && c.subscriptions.holder(key) == nil {
		// go-stomp escapes the id's colons even in 1.0.
		key = keyOf(strings.ReplaceAll(id, `\c`, ":"))
	}
	var sub *subscription
	if name, ok := f.lookup("subscription"); ok {
		if sub, err = c.subscriptionWithID(name); err != nil {
			return nil, 0, err
		}
	} else if c.version == v10 {
		sub = c.subscriptions.holder(key)
	} else {
		return nil, 0, refuse("%s needs the header subscription", f.command)
	}
	if sub != nil {
		if tag, ok := sub.unsettled.settle(key, sub.mode == ackCumulative, tx); ok {
			return sub, tag, nil
		}
		if sub.browser && id == endOfBrowseID {
			return nil, 0, nil
		}
	}
	return nil, 0, refuse("%s of the message %.100q, which is not waiting for one on this connection", f.command, id)
}

// ackRun gathers ACKs that follow one another in the read buffer into one call to the broker.
type ackRun struct{ settlement }

// lateAckError is the failure of an ackRun, which comes to light while a later frame is read.
type lateAckError struct{ cause error }

func (e *lateAckError) Error() string { return e.cause.Error() }
func (e *lateAckError) Unwrap() error { return e.cause }

func (r *ackRun) add(s settlement) error {
	follows := s.tags.First == r.tags.Last+1 || s.tags.First == 0 && s.tags.Last > r.tags.Last
	if s.sub == r.sub && follows {
		r.tags.Last = s.tags.Last
		return nil
	}
	err := r.flush()
	if err == nil {
		r.settlement = s
	}
	return err
}

func (r *ackRun) flush() error {
	s := r.settlement
	if s.sub == nil {
		return nil
	}
	r.sub = nil
	if err := s.apply("ACK"); err != nil {
		return &lateAckError{err}
	}
	return nil
}
