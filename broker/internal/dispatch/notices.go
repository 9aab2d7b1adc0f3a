package dispatch

import (
	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/notice"
	"github.com/ferrymq/ferry/fsm"
)

// Advises reports whether somebody listens to a kind of advisory, and the queue's policy publishes it.
func (q *Queue) Advises(kind advisory.Kinds) bool {
	return q.term.Notices.Wants(kind) && (advisory.Expired|advisory.DeadLettered|q.Policy.Advisories.Value)&kind != 0
}

// Advise posts a notice about one of the queue's messages, if Advises.
func (q *Queue) Advise(kind advisory.Kinds, id fsm.MessageID, consumer any, stage fsm.StageID) {
	if ref, ok := q.Messages().Find(id); ok {
		q.term.Notices.Post(&notice.Notice{Kind: kind, Subject: q, Ref: ref, WithBody: q.Policy.AdvisoryBody.Value, Owner: q.User, Consumer: consumer}, stage)
	}
}
