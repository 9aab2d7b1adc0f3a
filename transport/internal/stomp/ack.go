package stomp

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/serve/settle"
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

// errNeedless is wrapped by the refusal of an ACK or NACK for a message that needs none, or has had one.
var errNeedless = refuse("the message is not waiting for an acknowledgement")

func (c *connection) ack(f *frame) error {
	s, err := c.readSettlement(f)
	if err == nil && s.sub != nil {
		if promisesNothing(f) {
			return applyRun(c.acks.Add(s.sub, s.tags))
		}
		if err = c.flushAcks(); err == nil {
			err = s.apply(f.command)
		}
	}
	return c.judge(f, err)
}

func (c *connection) flushAcks() error { return applyRun(c.acks.Take()) }

func applyRun(run settle.Run[*subscription]) error {
	if run.Empty() {
		return nil
	}
	if err := (settlement{sub: run.Owner, tags: run.Tags}).apply("ACK"); !errors.Is(err, errNeedless) {
		return err
	}
	return nil
}

// judge decides what comes of a failed ACK or NACK. A needless one is passed over, unless it wants
// a receipt. Any other fails its transaction, whose work would otherwise be done a second time.
func (c *connection) judge(f *frame, err error) error {
	if errors.Is(err, errNeedless) {
		if _, wantsReceipt := f.lookup("receipt"); !wantsReceipt {
			return nil
		}
	} else if err != nil {
		t, _ := c.transaction(f)
		t.fail(err)
	}
	return err
}

func (c *connection) nack(f *frame) error {
	if c.version == v10 {
		return refuse("NACK needs STOMP 1.1 or later, and this connection uses 1.0")
	}
	s, err := c.readSettlement(f)
	if err == nil && s.sub != nil {
		err = s.apply(f.command)
	}
	return c.judge(f, err)
}

func (s settlement) apply(command string) (err error) {
	if command == "ACK" || s.sub.browser {
		err = s.sub.consumer.Ack(s.tags, s.tx)
	} else {
		err = s.sub.consumer.Return(s.tags, broker.Refused, "the consumer sent a STOMP NACK", s.tx)
	}
	if err == nil {
		s.sub.quota.advance(s.sub.consumer, uint64(s.tags.Last-s.tags.First)+1, 0)
	} else if broker.CodeOf(err) == broker.NotFound {
		return fmt.Errorf("%s: %w", command, errNeedless)
	}
	return err
}

// readSettlement returns no subscription if there is nothing to do.
func (c *connection) readSettlement(f *frame) (s settlement, err error) {
	t, err := c.transaction(f)
	if err != nil {
		return s, err
	}
	s.tx = t.inBroker()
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
	if !strings.Contains(id, "-") || strings.HasPrefix(id, "ID:") {
		// Under ack:auto a message has no ack header, so clients send its message-id, or nothing.
		if c.subscriptions.oldest(isAuto) != nil {
			return nil, 0, needlessUnderAuto(f)
		}
	}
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

func isAuto(sub *subscription) bool { return sub.mode == ackAuto }

func isCumulative(sub *subscription) bool { return sub.mode == ackCumulative }

func needlessUnderAuto(f *frame) error {
	return fmt.Errorf("%s under ack:auto: %w", f.command, errNeedless)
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
		sub = cmp.Or(c.subscriptions.holder(key), c.subscriptions.oldest(isAuto), c.subscriptions.oldest(isCumulative))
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
		if isAuto(sub) {
			return nil, 0, needlessUnderAuto(f)
		}
		if sub.mode == ackCumulative && (tx == nil || sub.unsettled.inTransaction(key)) {
			return nil, 0, fmt.Errorf("%s of %.100q: %w", f.command, id, errNeedless) // A later one has covered it.
		}
	}
	return nil, 0, refuse("%s of the message %.100q, which is not waiting for one on this connection", f.command, id)
}
