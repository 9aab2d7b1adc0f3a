package report

// Statistics are the figures of a destination that ActiveMQ's tools read. Unlike Counts they can be reset.
type Statistics struct {
	Enqueued, Dequeued, Dispatched, Expired uint64
	Waits                                   Waits
	Producers                               int
}

// Add adds other to s.
func (s *Statistics) Add(other *Statistics) {
	s.Enqueued += other.Enqueued
	s.Dequeued += other.Dequeued
	s.Dispatched += other.Dispatched
	s.Expired += other.Expired
	s.Waits.Add(other.Waits)
	s.Producers += other.Producers
}

// Waits sums up how many milliseconds stored messages have waited for their deliveries.
type Waits struct{ Count, Total, Least, Most int64 }

// Note adds one wait.
func (w *Waits) Note(wait int64) {
	wait = max(wait, 0)
	w.Add(Waits{1, wait, wait, wait})
}

// Add adds other to w.
func (w *Waits) Add(other Waits) {
	if w.Count == 0 {
		*w = other
	} else if other.Count > 0 {
		*w = Waits{w.Count + other.Count, w.Total + other.Total, min(w.Least, other.Least), max(w.Most, other.Most)}
	}
}

// Average returns the mean wait, or zero before the first.
func (w *Waits) Average() float64 { return float64(w.Total) / float64(max(w.Count, 1)) }
