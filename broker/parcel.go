package broker

import "github.com/ferrymq/ferry/fsm"

// parcel is a delivery on its way to the pump.
type parcel struct {
	consumer *Consumer
	tag      Tag
	// A stored message has a ref and, unless it is a retained one, a queue. A live one has data.
	queue *queue
	ref   fsm.Ref
	parts []fsm.Blob
	live  *liveMessage

	firstOfGroup bool
}

func (p *parcel) isEndOfBrowse() bool { return p.live == nil && p.ref.ID == 0 }

func (p *parcel) deadline() int64 {
	if p.live != nil {
		return p.live.deadline
	}
	return p.ref.Deadline
}

func (p *parcel) size() int {
	if p.live != nil {
		return len(p.live.data)
	}
	return int(p.ref.Blob.Size) + len(p.parts)*maxBlobSize
}

// claim reports whether the pump is to write a parcel that has come to the front of the outbox.
func (c *Consumer) claim(p *parcel, now int64) bool {
	if p.live != nil {
		c.live.release(p.live)
	}
	one, deadline := One(p.tag), p.deadline()
	switch {
	case c.closed:
		return false
	case p.isEndOfBrowse():
		return true
	case deadline != 0 && deadline <= now:
		c.settleEach(one, func(u *unsettled) { u.settle(c.broker(), Expired, "", 0) })
	case c.prefetch == 0 && c.browser == nil && p.queue != nil && c.issued-uint64(c.unwritten-c.writing) >= c.granted:
		// The client took its credit back.
		c.settleEach(one, func(u *unsettled) { u.settle(c.broker(), Released, "", 0) })
	default:
		c.sentTag = p.tag
		c.writing++
		if p.live != nil && c.options.KeepUnsettled {
			c.live.keep(p.live, p.tag)
		}
		return true
	}
	c.issued--
	c.unwritten--
	c.wakeAfterSettling()
	return false
}

// written accounts for a parcel that the pump claimed. It reached the client if ok and not skipped.
func (c *Consumer) written(p *parcel, ok, skipped bool) {
	if p.isEndOfBrowse() {
		return
	}
	b, s, one := c.broker(), c.session, One(p.tag)
	c.unwritten--
	c.writing--
	switch {
	case skipped:
		c.issued--
		c.settleEach(one, func(*unsettled) {})
		return
	case !c.options.AutoAck:
	case ok:
		c.settleEach(one, func(u *unsettled) { s.settle(u, accepted, "") })
		if c.closed {
			s.out.floor = s.lastBatch // the reply to the close covers this too
		}
	default:
		c.settleEach(one, func(u *unsettled) { u.settle(b, Failed, droppedConsumer, 0) })
	}
	if c.browser == nil {
		b.counters.delivered++
		if p.queue != nil {
			p.queue.counters.delivered++
		}
	}
}
