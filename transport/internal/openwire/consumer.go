package openwire

import (
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

// consumer is shared by the reader, the pump and its own pull timer.
type consumer struct {
	id        codec.ConsumerID
	browser   bool
	queue     bool
	temporary message.Destination // what it consumes from, if that is one
	aliases   *aliases            // its connection's

	// survivor says that the client has outlived a lost connection, which may have been counted against a message.
	survivor bool

	// The reader sets one of these. A consumer of advisories has no source.
	source  *broker.Consumer
	unwatch func()

	mismatch mismatch // the reader's own

	lock      sync.Mutex
	prefetch  int
	delivered uint64 // deliveries that have reached the pump
	ledger    ledger
	pull      pull
	// justRestored lasts from a failover to the first settlement. A 6.x client fails that transaction by itself,
	// and acknowledges nothing, if some of what it had prefetched has not come again.
	justRestored bool
	swallowed    []int64 // broker sequences
	disgorger    *time.Timer
}

func (c *connection) openConsumer(info *codec.ConsumerInfo) error {
	k, limit := key{info.ID.Session, info.ID.Value}, c.broker.Limits().MaxConsumers
	switch {
	case c.consumers[k] != nil: // a failover client may replay a request that it then retries
		return nil
	case info.ID.Connection != c.id:
		return refuse(broker.Invalid, "the consumer's id names another connection")
	case len(c.consumers) >= limit:
		return refuse(broker.LimitReached, "this connection has %d consumers, which is the limit", limit)
	}
	opened := &consumer{
		id:      codec.ConsumerID{Connection: c.id, Session: k.session, Value: k.value},
		browser: info.Browser, queue: !info.Destination.Kind.IsTopic(), prefetch: int(max(info.Prefetch, 0)),
		aliases: &c.output.aliases, justRestored: c.replay.restoring, survivor: c.replay.reconnected(),
	}
	if info.Destination.Kind.IsTemporary() {
		opened.temporary = info.Destination.Clone()
	}
	var err error
	if isAboutTemporaries(info.Destination) {
		err = c.listen(opened, info.Destination)
	} else {
		opened.source, err = c.session.Subscribe(broker.Subscription{
			Destination: info.Destination, Selector: info.Selector, NoLocal: info.NoLocal, Durable: info.SubscriptionName,
			Exclusive: info.Exclusive, Browse: info.Browser, Priority: int(int8(info.Priority)),
			Prefetch: opened.prefetch, PendingLimit: int(info.MaxPending), Context: opened, LimitsDeliveries: true,
			Retroactive: info.Retroactive, ID: codec.ProducerID(opened.id).String(), Aborted: c.output.abort(opened),
		})
	}
	if err != nil {
		return err
	}
	c.consumers[k] = opened
	c.followPrefetch(opened)
	return nil
}

// controlConsumer is how a consumer that came back from a failover with no prefetch gets its own again.
func (c *connection) controlConsumer(control *codec.ConsumerControl) {
	consumer := c.consumers[key{control.Consumer.Session, control.Consumer.Value}]
	if consumer == nil || consumer.source == nil {
		return
	}
	consumer.lock.Lock()
	consumer.prefetch = int(max(control.Prefetch, 0))
	consumer.source.SetPrefetch(consumer.prefetch)
	consumer.lock.Unlock()
	c.followPrefetch(consumer)
}

func (c *connection) closeConsumer(k key, lastDelivered int64) {
	consumer := c.consumers[k]
	if consumer == nil {
		return
	}
	delete(c.consumers, k)
	consumer.stop()
	if consumer.source == nil {
		return
	}
	c.habits.gaveBack = c.habits.gaveBack || c.habits.failover() && !consumer.browser && consumer.holdsAny()
	if lastDelivered == codec.UnknownDelivered {
		consumer.source.Abandon(broker.AllSeen)
		return
	}
	consumer.lock.Lock()
	seen := consumer.ledger.seenUpTo(lastDelivered)
	// A session or connection names only the last delivery among all its consumers.
	certain := seen <= consumer.ledger.seen || consumer.ledger.has(lastDelivered)
	consumer.lock.Unlock()
	if certain {
		consumer.source.Close(seen)
	} else {
		consumer.source.Withdraw(seen)
	}
}

func (c *consumer) holdsAny() bool {
	c.lock.Lock()
	defer c.lock.Unlock()
	return slices.ContainsFunc(c.ledger.entries, func(e entry) bool { return !e.Done() })
}

// stop ends what the consumer runs outside the broker.
func (c *consumer) stop() {
	if c.unwatch != nil {
		c.unwatch()
	}
	c.lock.Lock()
	defer c.lock.Unlock()
	c.pull.end()
	c.forgetSwallowed()
}

// dispatched notes a delivery before the client can acknowledge it.
func (c *consumer) dispatched(tag broker.Tag, id *codec.MessageID, repeat bool) {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.delivered++
	c.ledger.add(tag, id, repeat)
	c.pull.end()
}

// reject gives back a message that OpenWire cannot carry, so that it does not block the consumer.
func (c *consumer) reject(d *broker.Delivery, cause error) error {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.delivered++
	if c.pull.waiting {
		d.Consumer.Grant(c.delivered + 1)
	}
	var err error
	if c.browser {
		err = d.Consumer.Ack(broker.One(d.Tag), nil)
	} else {
		err = d.Consumer.Return(broker.One(d.Tag), broker.Rejected, "cannot be sent over OpenWire: "+cause.Error(), nil)
	}
	if isFatal(err) {
		return err
	}
	return nil // the consumer has closed in the meantime
}
