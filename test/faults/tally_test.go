//go:build unix

package faults

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/test/internal/history"
)

// tally sums up the runs of one test.
type tally struct {
	mu    sync.Mutex
	rows  map[*kind]*row
	total history.Result
}

type row struct {
	faults, overlapping, confirmed int
	// Only faults that came alone are timed.
	stalls, recoveries []time.Duration
}

func (t *tally) addRound(faults round, events []history.Event, recovery time.Duration) {
	confirmed, stall, last := 0, time.Duration(0), events[0].Time
	for _, e := range events {
		if e.Kind == history.Confirmed {
			confirmed, stall, last = confirmed+1, max(stall, e.Time.Sub(last)), e.Time
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rows == nil {
		t.rows = map[*kind]*row{}
	}
	for _, s := range faults {
		if t.rows[s.kind] == nil {
			t.rows[s.kind] = new(row)
		}
		r := t.rows[s.kind]
		r.faults, r.confirmed = r.faults+1, r.confirmed+confirmed
		if len(faults) > 1 {
			r.overlapping++
		} else {
			r.stalls, r.recoveries = append(r.stalls, stall), append(r.recoveries, recovery)
		}
	}
}

func (t *tally) addResult(result history.Result) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total.Violations = append(t.total.Violations, result.Violations...)
	t.total.Messages += result.Messages
	t.total.Deliveries += result.Deliveries
	t.total.Repeats += result.Repeats
	t.total.Transactions += result.Transactions
	t.total.DeadLetters += result.DeadLetters
	t.total.DigestsCompared += result.DigestsCompared
}

// String returns a Markdown table.
func (t *tally) String() string {
	var b strings.Builder
	b.WriteString("| Fault | Injected | With another | Sends confirmed meanwhile | Stall, median / longest | Whole again, median / longest |\n|---|--:|--:|--:|--:|--:|\n")
	faults := 0
	for _, k := range kinds {
		if r := t.rows[k]; r != nil {
			faults += r.faults
			fmt.Fprintf(&b, "| %s | %d | %d | %d | %s | %s |\n", k.name, r.faults, r.overlapping, r.confirmed, spread(r.stalls), spread(r.recoveries))
		}
	}
	fmt.Fprintf(&b, "\n%d faults and %d violations. Checked: %d messages, %d deliveries (%d of them repeats), %d transactions, %d dead letters, and %d pairs of digests.\n",
		faults, len(t.total.Violations), t.total.Messages, t.total.Deliveries, t.total.Repeats, t.total.Transactions, t.total.DeadLetters, t.total.DigestsCompared)
	return b.String()
}

func spread(durations []time.Duration) string {
	if len(durations) == 0 {
		return "-"
	}
	slices.Sort(durations)
	return fmt.Sprintf("%.2f / %.2f s", durations[len(durations)/2].Seconds(), durations[len(durations)-1].Seconds())
}
