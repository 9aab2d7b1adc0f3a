package amqp

import (
	"slices"

	"github.com/ferrymq/ferry/transport/internal/amqp/codec"
)

// session uses the client's own channel and handles for its side too.
type session struct {
	*connection
	channel uint16
	handles map[uint32]link
	ended   bool // from our side; the session stays until the client's end arrives

	nextIncomingID uint32
	reportDue      bool

	nextOutgoingID uint32 // counts frames
	nextDeliveryID uint32 // counts messages
	window         uint32 // how many more frames the client takes
	queue          []pending
	pushDue        bool
	paused         []*outbound
	unsettled      map[uint32]delivery
}

func (c *connection) begin(frame *codec.Frame) error {
	begin, err := frame.Begin()
	switch {
	case err != nil:
		return malformed(err)
	case frame.Channel > maxChannel:
		return refusal(framingError, "channel %d is over channel-max, which is %d", frame.Channel, maxChannel)
	case c.sessions[frame.Channel] != nil:
		return refusal(illegalState, "channel %d already has a session", frame.Channel)
	case begin.RemoteChannel.Set:
		return refusal(illegalState, "begin answers a session that the broker did not start")
	}
	c.sessions[frame.Channel] = &session{
		connection: c, channel: frame.Channel, nextIncomingID: begin.NextOutgoingID, window: begin.IncomingWindow,
		handles: map[uint32]link{}, unsettled: map[uint32]delivery{},
	}
	reply := codec.Begin{
		RemoteChannel: codec.Some(frame.Channel), IncomingWindow: sessionWindow, OutgoingWindow: sessionWindow, HandleMax: maxLinks - 1,
	}
	c.client.Reply(reply.Append(nil, frame.Channel))
	return nil
}

func (s *session) handle(frame *codec.Frame) error {
	switch {
	case frame.Kind == codec.EndFrame:
		s.awaitHeld()
		s.end(nil)
		delete(s.sessions, s.channel)
		return nil
	case s.ended:
		return nil
	case frame.Kind == codec.AttachFrame:
		return s.attach(frame)
	case frame.Kind == codec.FlowFrame:
		return s.flow(frame)
	case frame.Kind == codec.DispositionFrame:
		return s.disposition(frame)
	default:
		return s.detach(frame)
	}
}

func (s *session) end(cause *codec.Error) {
	if !s.ended {
		s.release()
		s.client.Confirm(codec.AppendEnd(nil, s.channel, cause))
	}
}

// release detaches every link without a word, and without closing it for good.
func (s *session) release() {
	for _, p := range s.queue {
		p.large.Release()
	}
	s.ended, s.queue, s.paused, s.unsettled = true, nil, nil, nil
	for _, l := range s.handles {
		l.release()
	}
	for _, l := range s.handles {
		l.base().deleteNode()
	}
	s.links -= len(s.handles)
	s.handles = nil
}

// linkOf ends the session if the handle names no link.
func (s *session) linkOf(handle uint32) link {
	l := s.handles[handle]
	if l == nil {
		s.end(refusal(unattachedHandle, "no link has handle %d", handle))
	}
	return l
}

// remaining returns what is left of an allowance that the client counted from base, now that we have reached count.
func remaining(allowance, base, count uint32) uint32 {
	inFlight := uint32(max(int32(count-base), 0))
	return allowance - min(inFlight, allowance)
}

func (s *session) flow(frame *codec.Frame) error {
	flow, err := frame.Flow()
	if err != nil {
		return malformed(err)
	}
	s.window = remaining(flow.IncomingWindow, flow.NextIncomingID.Value, s.nextOutgoingID)
	if len(s.queue) > 0 || len(s.paused) > 0 {
		s.pushSoon()
	}
	if flow.Handle.Set {
		if l := s.linkOf(flow.Handle.Value); l != nil && !l.base().detached {
			l.flow(&flow)
		}
	} else if flow.Echo && !s.reportDue {
		s.reportDue = true
		s.onPump(s.appendReport)
	}
	return nil
}

func (s *session) appendReport(dst []byte) []byte {
	if s.reportDue = false; s.ended {
		return dst
	}
	return s.appendFlow(dst, codec.Flow{})
}

// appendFlow adds the session's part to a flow.
func (s *session) appendFlow(dst []byte, flow codec.Flow) []byte {
	flow.NextIncomingID, flow.IncomingWindow = codec.Some(s.nextIncomingID), sessionWindow
	flow.NextOutgoingID, flow.OutgoingWindow = s.nextOutgoingID, sessionWindow
	return flow.Append(dst, s.channel)
}

func (s *session) pushSoon() {
	if s.pushDue || s.ended {
		return
	}
	s.pushDue = true
	s.client.Then(func() error {
		s.mu.Lock()
		s.pushDue = false
		s.mu.Unlock()
		return s.out.push(s, nil)
	})
}

func (s *session) resumeLinks() {
	for _, l := range s.paused {
		l.resume()
	}
	s.paused = nil
}

// forget drops what the session holds for a link that is gone.
func (s *session) forget(l *outbound) {
	if l.queued > 0 {
		s.queue = slices.DeleteFunc(s.queue, func(p pending) bool {
			if p.link == l {
				p.large.Release()
			}
			return p.link == l
		})
		s.pushSoon()
	}
	if l.paused {
		s.paused = slices.DeleteFunc(s.paused, func(other *outbound) bool { return other == l })
	}
	if l.written == 0 || l.presettled {
		return
	}
	for id, d := range s.unsettled {
		if d.link == l {
			delete(s.unsettled, id)
		}
	}
}
