package advise

import (
	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/notice"
	"github.com/ferrymq/ferry/broker/settings"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	maxUnread = 1 << 16
	readTurn  = 64
)

// unread is the notices about stored messages, which have to be read from the journal first.
type unread struct {
	notices  []notice.Notice
	reading  bool
	overflow bool
}

func (a *Advisor) readLater(n *notice.Notice, q *dispatch.Queue) {
	if !a.mayBeHeard(n.Kind, q) {
		return
	}
	u := &a.unread
	if len(u.notices) >= maxUnread {
		if !u.overflow {
			u.overflow = true
			a.Term.Logger.Warn("advisories about stored messages are skipped, because they come faster than they can be read")
		}
		return
	}
	if u.notices = append(u.notices, *n); !u.reading {
		a.startReading()
	}
}

// mayBeHeard spares the reading of messages whose topic nobody listens to.
func (a *Advisor) mayBeHeard(kind advisory.Kinds, q *dispatch.Queue) bool {
	if len(q.Filters) > 1 || a.Settings.Routing().Copies() {
		return true
	}
	topic := kind.Topic(q.Origin())
	for _, l := range a.listeners {
		for _, pattern := range l.patterns {
			if settings.Overlap(pattern, topic) {
				return true
			}
		}
	}
	return false
}

// read runs without the lock. After maxUnread notices it hands over to another, so that no pin is held for ever.
func (a *Advisor) read() {
	var turn []notice.Notice
	for done := 0; ; done += len(turn) {
		var read []*advice
		for i := range turn {
			n, q := &turn[i], turn[i].Subject.(*dispatch.Queue)
			// A failed read is logged, and costs only the advisory.
			_ = a.Reader.Each(q.Source(), []fsm.Ref{n.Ref}, func(ref *fsm.Ref, m *message.Message) {
				if n.WithBody = n.WithBody && !ref.Is(fsm.Large); !n.WithBody {
					m.Body = nil
				}
				if m = m.Clone(); !advisory.Is(m) {
					read = append(read, messageAdvice(n, m.Destination, m, n.Owner))
				}
			})
		}
		a.Term.Do(func() { turn = a.publishRead(read, done) })
		if len(turn) == 0 {
			return
		}
	}
}

// publishRead returns the next notices to read.
func (a *Advisor) publishRead(read []*advice, done int) (next []notice.Notice) {
	u := &a.unread
	if a.Term.Ended() {
		return nil
	}
	for _, item := range read {
		a.publish(item)
	}
	a.catchUp()
	switch {
	case len(u.notices) == 0:
		*u = unread{}
	case done >= maxUnread:
		a.startReading()
	default:
		n := min(len(u.notices), readTurn)
		next, u.notices = u.notices[:n:n], u.notices[n:]
	}
	return next
}

func (a *Advisor) startReading() {
	a.unread.reading = true
	release := a.Term.Pin() // A message may be gone from its queue by the time it is read.
	a.Term.Spawn(func() {
		defer release()
		a.read()
	})
}
