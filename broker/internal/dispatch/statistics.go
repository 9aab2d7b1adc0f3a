package dispatch

import "github.com/ferrymq/ferry/broker/report"

// Statistics returns what has happened since the last ResetStatistics.
func (q *Queue) Statistics() report.Statistics {
	now, then := &q.Counters, Counters{}
	if q.atReset != nil {
		then = *q.atReset
	}
	return report.Statistics{
		Enqueued: now.Stored - then.Stored, Dequeued: now.Removed - then.Removed,
		Dispatched: now.Delivered - then.Delivered, Expired: now.Expired - then.Expired, Waits: q.Waits,
	}
}

// ResetStatistics leaves the Counters alone, which rates, metrics and some rules rely on.
func (q *Queue) ResetStatistics() { q.atReset, q.Waits = new(q.Counters), report.Waits{} }
