package openwire

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

// A failover client remembers the ids that it has passed to its application, and keeps a repeat from it:
// it suppresses the repeat with a poison acknowledgement, or swallows it into the transaction that
// holds the first copy. Neither says that the message is bad, and neither always says that it is dealt with.

const (
	// maxAliases bounds a connection's aliases. One that is forgotten costs a further round trip.
	maxAliases = 1 << 16
	// swallowedTime is how long the transaction that holds a swallowed message has to roll back.
	swallowedTime = 10 * time.Second
)

// aliases are the messages that the client would keep from its application, which still needs them.
// They are sent under another producer and sequence, with the JMSMessageID unchanged.
type aliases struct {
	any  atomic.Bool // spares the usual delivery the lock
	lock sync.Mutex
	set  map[uint64]struct{} // by identity
}

func (a *aliases) add(identity uint64) {
	a.lock.Lock()
	defer a.lock.Unlock()
	if a.set == nil || len(a.set) >= maxAliases {
		a.set = map[uint64]struct{}{}
	}
	a.set[identity] = struct{}{}
	a.any.Store(true)
}

// take reports whether the next delivery of a message needs an alias.
func (a *aliases) take(id *codec.MessageID) bool {
	if !a.any.Load() {
		return false
	}
	a.lock.Lock()
	defer a.lock.Unlock()
	_, found := a.set[identity(id)]
	delete(a.set, identity(id))
	a.any.Store(len(a.set) > 0)
	return found
}

// isSuppression reports whether a poison acknowledgement only says that the client has had this id before.
// byPool is for an application server, whose first copy is in a transaction that the failover has doomed.
func isSuppression(ack *codec.MessageAck) (is, byPool bool) {
	if ack.Kind != codec.PoisonAck {
		return false, false
	}
	byPool = strings.HasPrefix(ack.PoisonCause.Message, "Duplicate delivery to ")
	return byPool || strings.HasPrefix(ack.PoisonCause.Message, "Suppressing duplicate delivery"), byPool
}

// suppressed settles a repeat that the client has dropped. It is gone if the application is known to have
// processed it, and only the acknowledgement was lost. Otherwise the application gets it again.
func (c *consumer) suppressed(ack *codec.MessageAck, processed bool) error {
	c.lock.Lock()
	defer c.lock.Unlock()
	at := c.ledger.find(&ack.Last)
	if at.start == at.end || !c.ledger.entries[at.start].Open() {
		return nil
	}
	e := &c.ledger.entries[at.start]
	if !processed || !e.repeat {
		return c.deliverAgain(e)
	}
	e.Settle(nil)
	return c.source.Ack(broker.One(e.tag), nil)
}

// deliverAgain needs the consumer's lock.
func (c *consumer) deliverAgain(e *entry) error {
	c.aliases.add(e.identity)
	e.Settle(nil)
	outcome := broker.Released
	if e.repeat || e.delivered {
		outcome = broker.Interrupted
	}
	return c.source.Return(broker.One(e.tag), outcome, "", nil)
}

// isSwallowing reports whether the client says that it holds this message in a transaction from before the failover.
func isSwallowing(ack *codec.MessageAck) bool {
	return ack.Kind == codec.DeliveredAck && ack.First.IsZero() && ack.Count == 1 && ack.Transaction.Kind == 0
}

// swallow notes a message that an XA session holds in a branch which cannot commit. The Java client fails such a
// commit by itself and tells nobody, not even its consumer. Unless a rollback follows, the application never gets
// the message again, and the next branch acknowledges it along with its own.
func (c *consumer) swallow(id *codec.MessageID) {
	c.lock.Lock()
	defer c.lock.Unlock()
	at := c.ledger.find(id)
	if at.start == at.end || !c.ledger.entries[at.start].Open() {
		return
	}
	e := &c.ledger.entries[at.start]
	e.delivered = true
	c.source.Widen(broker.One(e.tag))
	if c.swallowed = append(c.swallowed, e.sequence); c.disgorger == nil {
		c.disgorger = time.AfterFunc(swallowedTime, c.disgorge)
	}
}

// disgorge delivers the swallowed messages again.
func (c *consumer) disgorge() {
	c.lock.Lock()
	defer c.lock.Unlock()
	slices.Sort(c.swallowed)
	for _, sequence := range c.swallowed {
		if entries := c.ledger.entries[c.ledger.from(sequence):]; len(entries) > 0 && entries[0].sequence == sequence && entries[0].Open() {
			_ = c.deliverAgain(&entries[0]) // it fails only if the consumer has closed, which gives the message back too
		}
	}
	c.forgetSwallowed()
}

// forgetSwallowed is for when the client has rolled back, and so hands the messages to its application again.
func (c *consumer) forgetSwallowed() {
	if c.disgorger != nil {
		c.disgorger.Stop()
	}
	c.swallowed, c.disgorger = nil, nil
}

// mismatch is the last transaction of a consumer that acknowledged what the consumer does not hold.
type mismatch struct {
	transaction string
	first, last uint64 // identities
}

// recurs notes a failed acknowledgement, and reports whether the transaction before failed on the same message.
// After a rollback the client redelivers from its own memory, so it would go on failing.
func (m *mismatch) recurs(ack *codec.MessageAck) bool {
	last, name := *m, nameOf(&ack.Transaction)
	if last.transaction == name {
		return false
	}
	*m = mismatch{name, identity(&ack.First), identity(&ack.Last)}
	return last.first == m.first && last.last == m.last
}
