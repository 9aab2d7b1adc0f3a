package amqp

import (
	"bytes"

	"github.com/ferrymq/ferry/transport/internal/amqp/codec"
)

// assemble returns a link only with a complete delivery.
func (c *connection) assemble(frame *codec.Frame) (l *inbound, a arrival, err error) {
	t, err := frame.Transfer()
	if err != nil {
		return nil, a, malformed(err)
	}
	s, err := c.sessionOf(frame)
	if err != nil || s.ended {
		return nil, a, err
	}
	s.nextIncomingID++
	named := s.linkOf(t.Handle)
	if named == nil || named.base().detached {
		return nil, a, nil
	}
	l, ok := named.(*inbound)
	if !ok {
		return nil, a, refusal(illegalState, "a transfer came on a link that the client attached as a receiver")
	}
	if cause := l.add(&t, frame.Payload); cause != nil {
		s.fail(l, cause)
		return nil, a, nil
	}
	if t.More && !t.Aborted {
		return nil, a, nil
	}
	l.deliveryCount++
	l.renewCredit()
	if a = l.takeCurrent(); t.Aborted {
		a.release(c.conn.Memory)
		return nil, a, nil
	}
	return l, a, nil
}

// add copies a frame's payload only if the message spans several frames.
func (l *inbound) add(t *codec.Transfer, payload []byte) *codec.Error {
	a, c := &l.current, l.session.connection
	size := len(payload) + c.spooled.Size()
	switch {
	case !l.partial && !t.DeliveryID.Set:
		return refusal(invalidField, "the first transfer of a delivery has no delivery-id")
	case !l.partial:
		*a = arrival{id: t.DeliveryID.Value, format: t.Format, settleSecond: l.settleSecond}
	case t.DeliveryID.Or(a.id) != a.id:
		return refusal(invalidField, "delivery %d began before delivery %d was complete", t.DeliveryID.Value, a.id)
	}
	a.settled, a.settleSecond = a.settled || t.Settled, t.SettleSecond.Or(a.settleSecond)
	if t.State.Transaction != nil {
		a.transaction = bytes.Clone(t.State.Transaction)
	}
	switch {
	case a.size()+size > c.messageLimit:
		return l.doom(refusal(messageTooLarge, "the message is over the limit of %d bytes", c.messageLimit))
	case !l.partial && !t.More && c.spooled == nil:
		a.payload = payload
	case c.partialBytes+size > 2*c.messageLimit:
		return l.doom(refusal(limitExceeded, "the connection's incomplete messages are over the limit of %d bytes", 2*c.messageLimit))
	default:
		l.partial = true
		a.add(c.conn.Memory, payload)
		c.partialBytes += len(payload)
		if c.spooled != nil {
			return l.addSpooled()
		}
	}
	return nil
}

// doom keeps the transaction of the current delivery, if it has one, from committing without it.
func (l *inbound) doom(cause *codec.Error) *codec.Error {
	if tx := l.session.findTransaction(l.current.transaction); tx != nil {
		tx.Fail(cause)
	}
	return cause
}

func (l *inbound) takeCurrent() arrival {
	a := l.current
	if l.partial {
		l.session.partialBytes -= a.size()
	}
	l.current, l.partial = arrival{}, false
	return a
}
