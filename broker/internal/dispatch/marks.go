package dispatch

import "github.com/ferrymq/ferry/fsm"

// No message reaches a client before a committed mark covers it, so a new leader knows which ones
// may have been delivered. Marks run about one prefetch ahead, so deliveries rarely wait for them.

// lookAhead is the range that a feed without a selector has asked to have marked in one lane.
type lookAhead struct {
	last  fsm.MessageID
	left  int    // messages up to last that are still to be delivered
	batch uint64 // of the newest request
}

// Mark allows one message's delivery, and returns the batch that this has to wait for, or zero.
func (q *Queue) Mark(ref *fsm.Ref) uint64 {
	if ref.Is(fsm.Marked) {
		return 0
	}
	q.term.Record(0).Mark(q.ID, ref.ID, ref.ID)
	return q.term.Last()
}

// markAhead is Mark for the message at the feed's cursor. It also marks the next reach messages.
func (f *feed) markAhead(ref *fsm.Ref, reach int) (gate uint64) {
	marks := &f.lane(ref.ID.Priority()).marks
	if ref.ID > marks.last {
		if ref.Is(fsm.Marked) {
			return 0
		}
		*marks = lookAhead{last: ref.ID}
		f.extendMarks(marks, ref.ID, reach)
		return marks.batch
	}
	if !ref.Is(fsm.Marked) {
		gate = marks.batch
	}
	if marks.left--; marks.left <= reach/2 {
		f.extendMarks(marks, 0, reach)
	}
	return gate
}

// extendMarks asks for a mark from first, or else from the end of the present range.
func (f *feed) extendMarks(marks *lookAhead, first fsm.MessageID, reach int) {
	q := f.queue
	for ref := range q.Messages().After(marks.last.Priority(), marks.last) {
		if marks.left >= reach {
			break
		}
		if first == 0 && !ref.Is(fsm.Marked) {
			first = ref.ID
		}
		marks.last = ref.ID
		marks.left++
	}
	if first != 0 {
		q.term.Record(0).Mark(q.ID, first, marks.last)
		marks.batch = q.term.Last()
		q.term.Hurry()
	}
}

// Target names the queue for a new message, which is marked at once if a consumer is about to take it.
func (q *Queue) Target() fsm.Target {
	if q.reach == 0 {
		return fsm.Target{Queue: q.ID}
	}
	waiting := q.Messages().Len() - q.held.len + int(q.Inflow.Total(q.term.Committed()).Messages)
	return fsm.Target{Queue: q.ID, Marked: waiting < q.reach && !q.Paused}
}
