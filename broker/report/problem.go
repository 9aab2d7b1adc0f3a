package report

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Severity says how soon a Problem needs somebody.
type Severity string

// The severities.
const (
	Critical Severity = "critical" // clients are refused, or would be after one more fault
	Warning  Severity = "warning"
	Notice   Severity = "notice" // worth knowing, and no cause for an alert
)

func (s Severity) rank() int { return slices.Index([]Severity{Critical, Warning, Notice}, s) }

// Problem is something that is wrong, in plain words.
type Problem struct {
	// Condition names the kind of problem, such as "disk-full". It is a label of the metrics.
	Condition string   `json:"condition"`
	Severity  Severity `json:"severity"`
	Text      string   `json:"text"`
	// Advice says what mends it.
	Advice string `json:"advice,omitempty"`

	// These say where it is, as far as they apply.
	Destination string    `json:"destination,omitempty"`
	DeadLetters string    `json:"deadLetters,omitempty"` // the queue that they go to
	Connection  string    `json:"connection,omitempty"`
	Node        string    `json:"node,omitempty"`
	Since       time.Time `json:"since,omitzero"`
	// Others is set on an entry that stands for that many further destinations or consumers, all in State.
	Others int    `json:"others,omitempty"`
	State  Health `json:"state,omitempty"`
}

// Rank puts the gravest problems first, and keeps the order among equals.
func Rank(problems []Problem) {
	slices.SortStableFunc(problems, func(a, b Problem) int { return cmp.Compare(a.Severity.rank(), b.Severity.rank()) })
}

// Panel is a small table about one part of a cluster, such as its memory or its bridges.
type Panel struct {
	Title   string     `json:"title"`
	Columns []string   `json:"columns"`
	Rows    [][]string `json:"rows"`
	Note    string     `json:"note,omitempty"`
}

// Span words a length of time in its largest unit that still tells enough.
func Span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= 2*day:
		return fmt.Sprintf("%d days", d/day)
	case d >= 2*time.Hour:
		return fmt.Sprintf("%d hours", d/time.Hour)
	case d >= 2*time.Minute:
		return fmt.Sprintf("%d minutes", d/time.Minute)
	default:
		return fmt.Sprintf("%d s", d/time.Second)
	}
}
