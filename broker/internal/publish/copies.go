package publish

import (
	"slices"

	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// addWithCopies is add where there are forwards or mirrors. The copies are further legs of d's route
// in the record, so they are stored with it or not at all, and a resend is known by d alone.
func (r *route) addWithCopies(table *routing.Table, d message.Destination, m *message.Message, sender *caller.Caller) error {
	r.pending = append(r.pending[:0], d)
	defer func() { clear(r.pending); clear(r.seen) }()
	for i := 0; i < len(r.pending); i++ {
		d, kept, start := r.pending[i], true, len(r.queues)
		if i > 0 && !r.firstVisit(d) {
			continue
		}
		if table.CopiesFrom(d) {
			r.pending, kept = table.AppendTargets(r.pending, d, m)
		}
		if !kept {
			r.endLeg(d)
		} else if err := r.addDirect(d, m, sender); err != nil {
			return err
		}
		if d.Kind == message.Topic {
			r.queues = r.queues[:start+len(slices.DeleteFunc(r.queues[start:], func(q *dispatch.Queue) bool {
				// A consumer queue with rules of its own gets a leg of its own.
				routed := q.Role == fsm.Plain && table.CopiesFrom(q.Destination)
				if routed {
					r.pending = append(r.pending, q.Destination)
				}
				return routed
			}))]
		}
		l := &r.legs[len(r.legs)-1]
		l.queues, l.isCopy, l.passedOn = len(r.queues), i > 0, !kept
	}
	return nil
}

// firstVisit gives each destination one copy, however many ways lead there.
func (r *route) firstVisit(d message.Destination) bool {
	if r.seen == nil {
		r.seen = map[message.Destination]bool{}
	}
	if d == r.pending[0] || r.seen[d] {
		return false
	}
	r.seen[d] = true
	return true
}
