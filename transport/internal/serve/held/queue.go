package held

import (
	"sync/atomic"

	"github.com/ferrymq/ferry/broker/memory"
)

// Queue is Sends for a protocol whose requests keep one order across the connection.
// A step that fails ends the queue: the later ones are not taken.
type Queue struct {
	// Failed is called when a step fails, and should make the reader stop.
	Failed func()

	sends   Sends[struct{}]
	failure atomic.Pointer[error]
}

// CountIn has a budget count what is held. Call it before the first Add.
func (q *Queue) CountIn(budget *memory.Pool) { q.sends.Budget = budget }

// Any reports whether a new request must be added, to keep its place.
func (q *Queue) Any() bool { return q.sends.Any() || q.failure.Load() != nil }

// Add is Sends.Add.
func (q *Queue) Add(size int, run func() error) {
	q.sends.Add(struct{}{}, size, func() {
		if q.Err() != nil {
			return
		}
		if err := run(); err != nil {
			q.failure.Store(&err)
			q.Failed()
		}
	})
}

// Wait returns once nothing is held, with Err.
func (q *Queue) Wait() error {
	q.sends.Wait()
	return q.Err()
}

// Err returns the failure that ended the queue, if any.
func (q *Queue) Err() error {
	if err := q.failure.Load(); err != nil {
		return *err
	}
	return nil
}
