package sim

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/test/internal/history"
)

// tally adds up what the runs have reached. A fault that found nothing to strike does not count.
type tally struct {
	mu       sync.Mutex
	runs     int
	faults   int
	traced   int
	elapsed  time.Duration
	checked  history.Result
	struck   map[*kind]int
	followed map[*kind]map[*kind]int // by a second fault in the same round
	aimed    map[moment]int
	reached  map[moment]int
}

func newTally() *tally {
	t := &tally{struck: map[*kind]int{}, followed: map[*kind]map[*kind]int{}, aimed: map[moment]int{}, reached: map[moment]int{}}
	for _, k := range kinds {
		t.followed[k] = map[*kind]int{}
	}
	return t
}

func (t *tally) add(o *outcome) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.runs, t.elapsed = t.runs+1, t.elapsed+o.elapsed
	t.traced += o.traced
	t.checked.Messages += o.checked.Messages
	t.checked.Deliveries += o.checked.Deliveries
	t.checked.Transactions += o.checked.Transactions
	t.checked.DigestsCompared += o.checked.DigestsCompared
	for _, round := range o.played {
		for _, f := range round {
			if !f.missed {
				t.addFault(f)
			}
		}
	}
}

func (t *tally) addFault(f *fault) {
	t.faults++
	t.struck[f.kind]++
	if t.aimed[f.at]++; !f.reached {
		return
	}
	if t.reached[f.at]++; f.before != nil && !f.before.missed {
		t.followed[f.before.kind][f.kind]++
	}
}

func (t *tally) count() int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.faults
}

func (t *tally) String() string {
	var text strings.Builder
	pairs, pairKinds := 0, 0
	text.WriteString("| Fault | Struck | Followed by another, at its moment | Kinds among those |\n|---|--:|--:|--:|\n")
	for _, k := range kinds {
		followed := 0
		for _, count := range t.followed[k] {
			followed += count
		}
		pairs, pairKinds = pairs+followed, pairKinds+len(t.followed[k])
		fmt.Fprintf(&text, "| %s | %d | %d | %d |\n", k.name, t.struck[k], followed, len(t.followed[k]))
	}
	text.WriteString("\n| Moment | Aimed at | Reached |\n|---|--:|--:|\n")
	for _, m := range allMoments {
		fmt.Fprintf(&text, "| %s | %d | %d |\n", m, t.aimed[m], t.reached[m])
	}
	c := t.checked
	fmt.Fprintf(&text, "\n%d faults from %d seeds, in %v of virtual time. %d pairs, of %d kinds. Checked: %d messages, %d deliveries, %d transactions, %d pairs of digests and %d messages' histories.",
		t.faults, t.runs, t.elapsed.Round(time.Second), pairs, pairKinds, c.Messages, c.Deliveries, c.Transactions, c.DigestsCompared, t.traced)
	return text.String()
}
