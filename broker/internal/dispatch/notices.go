package dispatch

import (
	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/notice"
	"github.com/ferrymq/ferry/fsm"
)

// Advises reports whether somebody listens to a kind of advisory, and the queue's policy publishes it.
func (q *Queue) Advises(kind advisory.Kinds) bool {
	return q.term.Notices.Wants(kind) && q.Policy.Advises(kind)
}

// Advise completes and posts a notice about one of the queue's messages, if Advises.
func (q *Queue) Advise(id fsm.MessageID, n notice.Notice, stage fsm.StageID) {
	if ref, ok := q.Messages().Find(id); ok {
		n.Subject, n.Ref, n.WithBody, n.Owner = q, ref, q.Policy.AdvisoryBody.Value, q.User
		q.term.Notices.Post(&n, stage)
	}
}
