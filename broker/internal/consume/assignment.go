package consume

import (
	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/live"
	"github.com/ferrymq/ferry/broker/internal/notice"
	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm"
)

// assignment is a message that was given to a consumer, on its way to the pump.
type assignment struct {
	consumer *Consumer
	tag      Tag
	// A stored message has a ref and, unless it is a retained one, a queue. A topic message in memory has live.
	queue *dispatch.Queue
	ref   fsm.Ref
	parts []fsm.Blob
	from  *stored.Source // of a topic's recent message
	live  *live.Message

	firstOfGroup bool
	limited      bool // its policy has MaxDeliveries
	streamed     bool // its body stays in the journal until the sink reads it
}

func (a *assignment) isStored() bool      { return a.live == nil && a.ref.ID != 0 }
func (a *assignment) isEndOfBrowse() bool { return a.live == nil && a.ref.ID == 0 }

func (a *assignment) source() *stored.Source {
	if a.queue == nil {
		return a.from
	}
	return a.queue.Source()
}

func (a *assignment) deadline() int64 {
	if a.live != nil {
		return a.live.Deadline
	}
	return a.ref.Deadline
}

func (a *assignment) size() int {
	if a.live != nil {
		return len(a.live.Data)
	}
	return int(a.ref.Blob.Size) + len(a.parts)*memory.PieceSize
}

// claim reports whether the pump is to write an assignment that has come to the front of the output.
func (a *assignment) claim(now int64) bool {
	c := a.consumer
	if a.live != nil {
		c.live.Release(a.live)
	}
	one, deadline := Range{a.tag, a.tag}, a.deadline()
	switch {
	case c.closed:
		return false
	case a.isEndOfBrowse():
		return true
	case deadline != 0 && deadline <= now:
		if a.live != nil {
			c.adviseLive(advisory.Expired, a.live)
			c.hub.LostLive(a.live, dispatch.ExpiredReason)
		}
		c.settleEach(one, func(u *Unsettled) { u.settle(c.Receiver.Caller, dispatch.Expired, "", 0) })
	case c.prefetch == 0 && c.browser == nil && a.queue != nil && c.issued-uint64(c.unwritten-c.writing) >= c.granted:
		// The client took its credit back.
		c.settleEach(one, func(u *Unsettled) { u.settle(c.Receiver.Caller, dispatch.Released, "", 0) })
	default:
		c.sentTag = a.tag
		c.writing++
		a.noteDispatch(now)
		if a.live != nil && c.Options.KeepUnsettled {
			if u := c.unsettled.find(a.tag); u != nil {
				u.kept = c.live.Keep(a.live, uint64(a.tag))
			}
		}
		return true
	}
	c.issued--
	c.unwritten--
	c.wakeAfterSettling()
	return false
}

func (a *assignment) noteDispatch(now int64) {
	switch c, q := a.consumer, a.queue; {
	case a.live != nil:
		c.adviseLive(advisory.Dispatched, a.live)
	case q != nil && c.browser == nil:
		if q.Waits.Note(now - a.ref.ID.Time()); q.Advises(advisory.Dispatched) {
			q.Advise(a.ref.ID, notice.Notice{Kind: advisory.Dispatched, Consumer: c}, 0)
		}
	}
}

// written accounts for an assignment that the pump claimed. It reached the client if ok and not skipped.
func (a *assignment) written(ok, skipped bool) {
	if a.isEndOfBrowse() {
		return
	}
	c, one := a.consumer, Range{a.tag, a.tag}
	r := c.Receiver
	c.unwritten--
	c.writing--
	switch {
	case skipped:
		c.issued--
		c.settleEach(one, func(*Unsettled) {})
		return
	case !c.Options.AutoAck:
	case ok:
		c.settleEach(one, func(u *Unsettled) { u.settleFor(r.Caller, dispatch.Accepted, "") })
		if c.closed {
			r.Output.HoldUntil(r.Caller.Batch()) // the reply to the close covers this too
		}
	default:
		c.settleEach(one, func(u *Unsettled) { u.settle(c.Receiver.Caller, dispatch.Interrupted, "", 0) })
	}
	if c.browser == nil {
		c.hub.delivered++
		if a.queue != nil {
			a.queue.Counters.Delivered++
		}
	}
}
