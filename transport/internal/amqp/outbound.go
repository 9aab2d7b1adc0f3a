package amqp

import (
	"encoding/binary"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/transport/internal/amqp/codec"
)

// outbound is a link on which the client receives.
type outbound struct {
	linkBase
	consumer       *broker.Consumer
	durable        durableName
	browsing       bool
	presettled     bool
	defaultOutcome codec.State
	onlyPrefetched bool // the client's application has had none of the unsettled deliveries
	maxMessageSize uint64

	deliveryCount, credit uint32
	arrived               uint64 // deliveries from the broker, which is what its grants count
	drain                 bool   // as the client last set it
	draining              bool   // the client awaits the end of a drain
	drainAsked            bool   // the broker is working on one
	drainRound            uint64 // tells the drain that is wanted from ones that were overtaken

	queued     int  // messages in the session's queue
	reportOwed bool // a flow must follow them
	paused     bool // until the session's window opens

	written    broker.Tag // the last delivery that was encoded in full
	settleOwed bool       // deliveries up to it went out settled, and the broker does not know yet
}

// pending is a message that has not been encoded in full. Its head and tail shrink as it is.
type pending struct {
	link       *outbound
	tag        broker.Tag
	head, tail []byte
	started    bool
	// large is a streamed body, of which tail holds the last bytes that were read.
	large *memory.Body
	read  int
}

func (p *pending) unread() int { return p.large.Size() - p.read }

func (l *outbound) start() {}

func (l *outbound) flow(flow *codec.Flow) {
	if _, ok := flow.Properties["txn-id"]; ok {
		l.session.fail(l, refusal(notImplemented, "transactional acquisition is not supported: settle in the transaction instead"))
		return
	}
	if flow.Credit.Set {
		l.credit = remaining(flow.Credit.Value, flow.DeliveryCount.Value, l.deliveryCount)
	}
	l.drain, l.draining = flow.Drain, flow.Drain
	l.ask()
	if flow.Echo && !l.reportDue {
		l.reportDue = true
		l.session.onPump(func(dst []byte) []byte {
			l.reportDue = false
			return l.appendReport(dst)
		})
	}
}

// ask passes the client's credit, and its wish to drain, on to the broker.
func (l *outbound) ask() {
	if l.paused {
		l.consumer.Grant(l.arrived)
	} else {
		l.consumer.Grant(l.arrived + uint64(l.credit))
	}
	l.drainRound++
	if round := l.drainRound; l.draining && !l.paused && !l.drainAsked {
		l.drainAsked = true
		l.consumer.Drain(func() error {
			return l.session.out.writeLocked(func(dst []byte) []byte { return l.finishDrain(dst, round) })
		})
	}
}

func (l *outbound) finishDrain(dst []byte, round uint64) []byte {
	if l.drainAsked = false; l.detached {
		return dst
	}
	if round == l.drainRound {
		l.deliveryCount, l.credit, l.draining = l.deliveryCount+l.credit, 0, false
		dst = l.appendReport(dst)
	}
	l.ask() // An overtaken drain has cancelled credit that the client gave after it.
	return dst
}

func (l *outbound) appendReport(dst []byte) []byte {
	if l.reportOwed = l.queued > 0; l.reportOwed || l.detached {
		return dst
	}
	return l.session.appendFlow(dst, codec.Flow{
		Handle: codec.Some(l.handle), DeliveryCount: codec.Some(l.deliveryCount), Credit: codec.Some(l.credit), Drain: l.drain,
	})
}

// pause stops the broker's deliveries, so that a closed window holds one message for each link.
func (l *outbound) pause() {
	if !l.paused {
		l.paused = true
		l.session.paused = append(l.session.paused, l)
		l.ask()
	}
}

func (l *outbound) resume() {
	l.paused = false
	l.ask()
}

// admit spends credit on a message of that size, unless it could not be encoded or cannot be sent.
func (l *outbound) admit(tag broker.Tag, size int, encodingErr error) bool {
	l.arrived++
	switch {
	case l.detached:
		return false
	case encodingErr != nil:
		// This fails only if the connection is ending, and then the message goes back to its queue.
		_ = l.settle(broker.One(tag), codec.State{Kind: codec.Rejected, Error: refusal(decodeError, "%v", encodingErr)}, nil)
		l.ask()
		return false
	case l.maxMessageSize != 0 && uint64(size) > l.maxMessageSize:
		l.session.fail(l, refusal(messageTooLarge, "the next message takes %d bytes, over the link's max-message-size of %d", size, l.maxMessageSize))
		return false
	}
	l.deliveryCount++
	l.credit -= min(l.credit, 1)
	l.queued++
	return true
}

// appendTransfer appends the next frame of the session's queue, if there is one and the window allows it.
func (s *session) appendTransfer(dst []byte) []byte {
	if len(s.queue) == 0 || s.window == 0 {
		return dst
	}
	p := &s.queue[0]
	l := p.link
	if !p.started {
		p.started = true
		if !l.presettled {
			s.unsettled[s.nextDeliveryID] = delivery{link: l, tag: p.tag}
		}
		s.nextDeliveryID++
	}
	room := min(s.peerFrameLimit, sentFrameSize) - codec.MaxTransferOverhead
	fromHead := min(len(p.head), room)
	fromTail := min(len(p.tail), room-fromHead)
	var tag [8]byte
	binary.BigEndian.PutUint64(tag[:], uint64(p.tag))
	transfer := codec.Transfer{
		Handle: l.handle, DeliveryID: codec.Some(s.nextDeliveryID - 1), Tag: tag[:],
		Settled: l.presettled, More: fromHead+fromTail < len(p.head)+len(p.tail)+p.unread(),
	}
	dst = transfer.Append(dst, s.channel, fromHead+fromTail)
	dst = append(append(dst, p.head[:fromHead]...), p.tail[:fromTail]...)
	p.head, p.tail = p.head[fromHead:], p.tail[fromTail:]
	s.nextOutgoingID++
	s.window--
	if transfer.More {
		return dst
	}
	return s.finishTransfer(dst)
}

func (s *session) finishTransfer(dst []byte) []byte {
	l := s.queue[0].link
	l.written = s.queue[0].tag
	l.queued--
	s.queue[0].large.Release()
	if s.queue[0] = (pending{}); len(s.queue) == 1 {
		s.queue = s.queue[:0]
	} else {
		s.queue = s.queue[1:]
	}
	if l.presettled && !l.settleOwed {
		l.settleOwed = true
		s.out.written = append(s.out.written, l)
	}
	if l.reportOwed {
		return l.appendReport(dst)
	}
	return dst
}

func (l *outbound) settleWritten() {
	if l.settleOwed {
		l.settleOwed = false
		_ = l.consumer.Ack(broker.UpTo(l.written), nil) // Fails only if the broker has closed the consumer.
	}
}

func (l *outbound) release() {
	if l.detached {
		return
	}
	l.detached = true
	if l.consumer != nil {
		l.settleWritten()
		switch {
		case l.session.lost: // The broker weighs what all its links held together.
		case l.onlyPrefetched:
			l.consumer.Close(0)
		case l.session.isQpidJMS:
			l.consumer.Withdraw(l.written)
		default:
			l.consumer.Abandon(l.written)
		}
		l.session.forget(l)
	}
}
