package publish

import (
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/fsm"
)

// sign stores the sender with a message only if some history will tell of it.
func (s *Send) sign(r *route) {
	s.Message.Sender = ""
	for _, q := range r.queues {
		if q.Place() != nil {
			s.Message.Sender = s.By.Signature()
			return
		}
	}
}

// noteRepeat tells the history of a resend that the leader knew for one, and so did not record.
func (s *Send) noteRepeat(r *route) {
	if s.repeated.IsZero() {
		return
	}
	p := r.publisher
	keep := p.Settings.For(s.repeated).HistoryWithin(p.Settings.Limits())
	if keep == 0 || p.Term.Rules() < 2 {
		return
	}
	place := fsm.Place{Name: dispatch.PlaceName(s.repeated.String()), Keep: keep.Milliseconds()}
	notice := fsm.Notice{Kind: fsm.Duplicate, Place: place, Cause: fsm.Cause{By: s.By.Signature()}}
	p.Term.Record(len(r.header)+len(place.Name)+len(notice.Cause.By)).Notice(&notice, r.header)
}
