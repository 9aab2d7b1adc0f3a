package openwire

import (
	"errors"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/openwire/content"
	"github.com/ferrymq/ferry/transport/internal/serve/held"
)

type producer struct {
	id codec.ProducerID
	// windowed producers wait for a ProducerAck instead of a response.
	windowed bool
	hasSent  bool
	counted  bool // the broker knows of it
}

func (c *connection) openProducer(info *codec.ProducerInfo) error {
	k, limit := key{info.ID.Session, info.ID.Value}, c.broker.Limits().MaxConsumers
	if c.producers[k] == nil && len(c.producers) >= limit {
		return refuse(broker.LimitReached, "this connection has %d producers, which is the limit", limit)
	}
	if !info.Destination.IsZero() {
		if err := c.session.CheckSend(info.Destination); err != nil {
			return err
		}
	}
	p := &producer{id: codec.ProducerID{Connection: c.id, Session: k.session, Value: k.value}, windowed: info.WindowSize > 0}
	c.producers[k], p.counted = p, c.session.ProducerOpened(p.id.String(), info.Destination)
	return nil
}

func (c *connection) closeProducer(k key) {
	if p := c.producers[k]; p != nil && p.hasSent {
		c.session.ProducerClosed(p.id.String())
	}
	if p := c.producers[k]; p != nil && p.counted {
		c.session.ProducerGone(p.id.String())
	}
	delete(c.producers, k)
}

// receipt is what the client is owed for a send.
type receipt struct {
	request codec.Header
	window  codec.ProducerAck // zero unless the send took room in a window
}

func (r *receipt) awaited() bool { return r.request.ResponseRequired || r.window.Size > 0 }

func (r *replier) settle(owed *receipt, outcome error) error {
	if owed.window.Size > 0 && !isFatal(outcome) {
		r.windowAck = owed.window
		r.confirm(&r.windowAck)
	}
	return r.answer(owed.request, outcome)
}

func (c *connection) send(w *codec.Message) error {
	from, owed := key{w.Producer.Session, w.Producer.Value}, receipt{request: w.Header}
	if p := c.producers[from]; p != nil {
		if p.hasSent = true; p.windowed && !w.ResponseRequired {
			owed.window = codec.ProducerAck{Producer: p.id, Size: w.WindowSize() + int32(c.large.Size())}
		}
	}
	err := c.converter.FromWire(w, &c.message)
	c.large = content.Adopt(&c.message, w, c.large)
	switch {
	case w.Transaction.Kind != 0:
		err = c.sendInTransaction(&w.Transaction, err)
	case err != nil:
	case !owed.awaited():
		// Nothing but the socket can slow this producer down.
		c.held.WaitFor(from)
		err = c.session.Send(&c.message, broker.SendOptions{Large: c.large})
	case c.held.Has(from):
		c.hold(from, owed)
		return nil
	default:
		if err = c.session.Send(&c.message, broker.SendOptions{NoHold: true, Large: c.large}); errors.Is(err, broker.ErrWouldHold) {
			c.hold(from, owed)
			return nil
		}
	}
	return c.replier.settle(&owed, err)
}

// hold sets the message that was just read aside.
func (c *connection) hold(producer key, owed receipt) {
	send, size := held.Keep(c.session, &c.message, broker.SendOptions{Large: c.large}, c.frameSize)
	replies := c.newReplier(c.session)
	c.held.Add(producer, size, func() {
		if replies.settle(&owed, send()) != nil {
			c.conn.Interrupt()
		}
	})
}

func (c *connection) sendInTransaction(id *codec.TransactionID, unreadable error) error {
	tx, err := c.transaction(id)
	switch {
	case err != nil:
		return err
	case unreadable != nil:
		tx.Fail(unreadable)
		return unreadable
	case c.isReplay(id, tx):
		return nil
	}
	return c.session.Send(&c.message, broker.SendOptions{Tx: tx, Large: c.large})
}
