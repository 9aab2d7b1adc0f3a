package dispatch

import "github.com/ferrymq/ferry/fsm"

// suspect flags a message whose delivery ended in doubt, and counts no failure.
func (q *Queue) suspect(ref *fsm.Ref, outcome Outcome) {
	q.addSuspicions(ref)
	n := ref.Suspicions()
	if outcome == Abandoned {
		n++
	}
	if q.term.Rules() >= 2 {
		delete(q.unrecorded, ref.ID)
		q.term.Record(0).Suspect(q.ID, ref.ID, n)
		q.PauseUntil(q.term.Last())
		return
	}
	// The message is still marked, so the next leader flags it too.
	if q.unrecorded == nil {
		q.unrecorded = map[fsm.MessageID]int{}
	}
	q.unrecorded[ref.ID] = n
}

// addSuspicions completes ref with what version 1 of the rules cannot store.
func (q *Queue) addSuspicions(ref *fsm.Ref) {
	if len(q.unrecorded) == 0 {
		return
	}
	if n, ok := q.unrecorded[ref.ID]; ok {
		ref.SetSuspicions(n)
	}
}
