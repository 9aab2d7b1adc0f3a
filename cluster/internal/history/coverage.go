package history

import "math"

// Span is a stretch of time, in Unix milliseconds.
type Span struct{ From, To int64 }

// Coverage returns since when the store has recorded, which is zero if it holds nothing, and what it lacks since then.
// What is lacking is known by the log. Where the times around it cannot be right, its span reaches back to the start.
func (s *Store) Coverage(now int64) (since int64, gaps []Span) {
	s.mu.Lock()
	files, next := s.filesLocked(), s.next
	s.mu.Unlock()
	if len(files) == 0 {
		return 0, nil
	}
	if files[len(files)-1].Through+1 < next {
		files = append(files, summary{From: next, Since: math.MaxInt64, Earliest: math.MaxInt64})
	}
	for i, after := range files[1:] {
		if before := &files[i]; before.Through+1 != after.From {
			gap := Span{before.ends(), after.Since}
			if gap.From > min(now, after.Since, after.Earliest) {
				gap.From = 0
			}
			gaps = append(gaps, gap)
		}
	}
	return files[0].Since, gaps
}
