package amqp

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/amqp/codec"
	"github.com/ferrymq/ferry/transport/internal/serve/held"
)

// inbound is a link on which the client sends.
type inbound struct {
	linkBase
	destination   message.Destination // zero for the anonymous relay
	producer      string              // its id, while the broker knows of it
	coordinator   bool
	settleSecond  bool
	deliveryCount uint32
	reportedCount uint32 // deliveryCount when credit was last asked for
	held          int    // deliveries that are held
	current       arrival
	partial       bool // current awaits more frames
}

// arrival is a client's delivery.
type arrival struct {
	id, format   uint32
	settled      bool
	settleSecond bool
	transaction  []byte
	assembly
}

func (l *inbound) open(request, reply *codec.Attach) (err error) {
	reply.Source, reply.MaxMessageSize = request.Source, uint64(l.session.messageLimit)
	l.deliveryCount, l.settleSecond = request.DeliveryCount, request.SettleSecond
	target := request.Target
	if target == nil {
		target = &codec.Terminus{}
	}
	if l.coordinator = target.Coordinator; l.coordinator {
		reply.Target = &codec.Terminus{Coordinator: true, Capabilities: coordinatorCapabilities}
		return nil
	}
	if l.destination, err = l.resolve(target); err == nil && !l.destination.IsZero() {
		err = l.session.client.CheckSend(l.destination)
	}
	if err == nil {
		l.announce()
		reply.Target = target
		reply.Offered = slices.DeleteFunc(slices.Clone(request.Desired), func(name string) bool { return name != delayedDelivery })
	}
	return err
}

func (l *inbound) announce() {
	c := l.session.connection
	c.lastNumber++
	if id := c.client.ProducerID(c.lastNumber); c.client.ProducerOpened(id, l.destination) {
		l.producer = id
	}
}

// start gives the client its full credit, as each later call does again.
func (l *inbound) start() {
	l.reportedCount = l.deliveryCount
	if !l.reportDue {
		l.reportDue = true
		l.session.onPump(l.appendReport)
	}
}

func (l *inbound) appendReport(dst []byte) []byte {
	if l.reportDue = false; l.detached {
		return dst
	}
	return l.session.appendFlow(dst, codec.Flow{
		Handle: codec.Some(l.handle), DeliveryCount: codec.Some(l.deliveryCount), Credit: codec.Some[uint32](senderCredit),
	})
}

func (l *inbound) flow(flow *codec.Flow) {
	if !l.partial {
		l.deliveryCount = flow.DeliveryCount.Or(l.deliveryCount)
	}
	if flow.Echo {
		l.start()
	}
	l.renewCredit()
}

func (l *inbound) renewCredit() {
	if l.held == 0 && l.deliveryCount-l.reportedCount >= senderCredit/4 {
		l.start()
	}
}

func (l *inbound) release() {
	l.detached = true
	dropped := l.takeCurrent()
	dropped.release(l.session.conn.Memory)
	if l.producer != "" {
		l.session.client.ProducerGone(l.producer)
		l.producer = ""
	}
	if l.coordinator {
		l.session.abandonTransactions(l)
	}
}

// transfer acts on a delivery once its last frame is here.
func (c *connection) transfer(frame *codec.Frame) error {
	l, a, err := c.assemble(frame)
	if l == nil {
		return err
	}
	if !c.held.Any() {
		if err := l.process(&a, false); !errors.Is(err, broker.ErrWouldHold) {
			a.release(c.conn.Memory)
			return err
		}
	}
	c.hold(l, a)
	return nil
}

// hold sets a delivery aside. It lets go of mu, which the held ones need.
func (c *connection) hold(l *inbound, a arrival) {
	if a.reserved == 0 {
		a.payload = bytes.Clone(a.payload)
	}
	c.conn.Memory.Input().Release(a.reserved) // It is counted as held from here on.
	a.reserved = 0
	size := cap(a.payload)
	if a.spool != nil {
		size = held.CostOf(a.spool.Body())
	}
	l.held++
	c.mu.Unlock()
	defer c.mu.Lock()
	c.held.Add(size, func() error {
		defer a.release(c.conn.Memory)
		c.mu.Lock()
		defer c.mu.Unlock()
		err := l.process(&a, true)
		l.held--
		l.renewCredit()
		return err
	})
}

// awaitHeld keeps the end of a link, session or connection behind the sends that came before it.
func (c *connection) awaitHeld() {
	c.mu.Unlock()
	defer c.mu.Lock()
	_ = c.held.Wait() // A failure has interrupted the reader.
}

// process stores or refuses a delivery, and answers it. An error ends the connection.
func (l *inbound) process(a *arrival, mayWait bool) (err error) {
	state := codec.State{Kind: codec.Accepted, Transaction: a.transaction}
	switch {
	case l.detached:
		return nil
	case l.coordinator:
		state, err = l.coordinate(a.payload)
	default:
		err = l.store(a, mayWait)
	}
	if err != nil {
		return l.refuse(a, err)
	}
	l.answer(a, state)
	return nil
}

// store lets go of mu while it works.
func (l *inbound) store(a *arrival, mayWait bool) error {
	c := l.session.connection
	options := broker.SendOptions{NoHold: !mayWait}
	if a.transaction != nil {
		tx := c.findTransaction(a.transaction)
		if tx == nil {
			return errUnknownTransaction(a.transaction)
		}
		options.Tx = tx.Tx
	}
	c.mu.Unlock()
	defer c.mu.Lock()
	defer c.message.Reset() // It points into the payload.
	if cause := l.decode(&c.message, a, &options); cause != nil {
		if options.Tx != nil {
			options.Tx.Fail(cause)
		}
		return cause
	}
	return c.client.Send(&c.message, options)
}

func (l *inbound) decode(m *message.Message, a *arrival, options *broker.SendOptions) *codec.Error {
	if a.format != 0 {
		return refusal(notImplemented, "message-format %#x is not supported", a.format)
	}
	if a.spool != nil {
		var err error
		if options.Large, err = l.session.decodeSpooled(m, a.spool.Body()); err != nil {
			return cmp.Or(explain(err), refusal(limitExceeded, "%v", err))
		}
	} else if err := codec.DecodeMessage(m, a.payload, time.Now().UnixMilli(), l.session.conn.Options.MaxHeaderSize); err != nil {
		return malformed(err)
	}
	if !l.destination.IsZero() {
		m.Destination = l.destination
	} else if m.Destination.IsZero() {
		return refusal(invalidField, "a message on a link with no target address needs a 'to' address")
	}
	return nil
}

// answer tells the client a delivery's outcome, once that is committed.
func (l *inbound) answer(a *arrival, state codec.State) {
	s := l.session
	switch {
	case a.settled || l.detached:
	case state.Kind == codec.Accepted && state.Transaction == nil:
		s.token = acceptance{channel: s.channel, settled: !a.settleSecond, first: a.id}.token()
		s.client.Confirm(s.token[:])
	default:
		disposition := codec.Disposition{Role: codec.Receiver, First: a.id, Last: a.id, Settled: !a.settleSecond, State: state}
		s.client.Confirm(disposition.Append(nil, s.channel))
	}
}

// refuse rejects a delivery. One that the client has settled can be refused only by ending its link,
// which is not done for a reply whose requester has gone: the link carries the replies to others too.
func (l *inbound) refuse(a *arrival, err error) error {
	cause := explain(err)
	if cause == nil {
		return err
	}
	if !a.settled {
		l.answer(a, codec.State{Kind: codec.Rejected, Error: cause, Transaction: a.transaction})
		return nil
	}
	if l.destination.IsZero() && broker.CodeOf(err) == broker.NotFound {
		l.session.conn.Logger.Warn("dropped a settled AMQP message", "error", err)
		return nil
	}
	l.session.fail(l, cause)
	return nil
}
