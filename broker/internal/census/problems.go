package census

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/report"
)

const (
	// maxNamed is how many destinations or consumers are named for each condition.
	maxNamed = 3
	// longWait is how long a message may wait before that is more than a notice, in milliseconds.
	longWait = 900_000
)

// conditions are the states of health that are problems, gravest first, with what is said of the destinations that are not named.
var conditions = []struct {
	Health
	name, others string
}{
	{Full, "at-limit", "at a limit"},
	{Stuck, "stuck-queue", "stuck"},
	{Looping, "redelivery-loop", "delivering the same messages again and again"},
	{Growing, "growing-queue", "growing"},
	{Lagging, "lagging-queue", "far behind"},
	{Failing, "dead-letters", "giving up on messages"},
	{NoConsumer, "no-consumer", "holding messages for which there is no consumer"},
	{Paused, "paused", "paused"},
}

func (v *View) severityOf(d *Destination) report.Severity {
	switch {
	case d.Health == Full:
		return report.Critical
	case d.Health == Paused, d.Health == NoConsumer && v.Now-d.Oldest < longWait && !d.isGrowing():
		return report.Notice
	default:
		return report.Warning
	}
}

// worst keeps the few gravest of many rows.
type worst[R any] struct {
	rows  []R
	count int
}

func (w *worst[R]) add(row R, compare func(a, b R) int) {
	if w.count++; len(w.rows) <= maxNamed || compare(row, w.rows[maxNamed]) < 0 {
		w.rows = append(w.rows, row)
		slices.SortStableFunc(w.rows, compare)
		w.rows = w.rows[:min(len(w.rows), maxNamed+1)]
	}
}

// Problems returns what is wrong with the destinations and the consumers that a user sees. It is called while Read runs.
func (c *Census) Problems(sees func(*Destination) bool, seesConsumer func(*Consumer) bool) (problems []report.Problem) {
	v := &c.view
	var byHealth [len(Words)]worst[*Destination]
	var warnings [len(Words)]int
	graver := func(a, b *Destination) int { // Notices sort before warnings, by their names.
		return cmp.Or(cmp.Compare(v.severityOf(b), v.severityOf(a)), cmp.Compare(b.Messages, a.Messages))
	}
	for _, d := range v.Destinations.Rows() {
		if d.Health >= Paused && sees(d) {
			if byHealth[d.Health].add(d, graver); v.severityOf(d) != report.Notice {
				warnings[d.Health]++
			}
		}
	}
	for _, condition := range conditions {
		found := &byHealth[condition.Health]
		for i, d := range found.rows {
			p := report.Problem{Condition: condition.name, Severity: v.severityOf(d)}
			if others := found.count - i; i == maxNamed && others > 1 {
				if p.Severity != report.Notice {
					others = warnings[condition.Health] - i
				}
				p.Others, p.State, p.Text = others, condition.Word(), fmt.Sprintf("%d more destinations are %s.", others, condition.others)
				p.Advice = fmt.Sprintf(`"ferry list destinations --state %s" lists them.`, p.State)
			} else {
				c.explain(d, &p, seesConsumer)
			}
			problems = append(problems, p)
		}
		if condition.Health == Stuck {
			problems = append(problems, v.stuckConsumers(seesConsumer)...)
		}
	}
	return problems
}

func messages[N int | int64 | uint64](n N) string {
	if n == 1 {
		return "1 message"
	}
	return fmt.Sprintf("%d messages", n)
}

// LoopAdvice says what ends a redelivery loop.
const LoopAdvice = "A consumer fails on them, or drops its connection. Mend it, or set the policy's max_deliveries or redelivery_delay."

const freeAdvice = "Mend or restart that client. Disconnecting it frees its messages for other consumers."

func (c *Census) explain(d *Destination, p *report.Problem, seesConsumer func(*Consumer) bool) {
	v, t, name, since := &c.view, &d.trend, fmt.Sprintf("%.200s", d.Name), int64(0)
	switch p.Destination = d.Name; d.Health {
	case Full:
		p.Text, p.Advice = fmt.Sprintf("Sends are held back or refused: %v.", t.limit), "Consume or purge messages, or raise the policy's max_messages or max_bytes."
	case Stuck:
		since, p.Advice = t.wait.since, `Its consumers are not asking for these messages. "ferry why" says more.`
		p.Text = fmt.Sprintf("%s is stuck: it has %s, and none has been acknowledged for %s.", name, messages(d.Messages), span(v.Now-since))
		var holder *Consumer
		if c.Term.Do(func() { holder = v.Holder(d) }); holder != nil && seesConsumer(holder) {
			p.Text += fmt.Sprintf(" The consumer %s holds %d.", holder.who(), holder.Unacknowledged)
			p.Connection, p.Advice = holder.Connection, freeAdvice
		}
	case Looping:
		p.Text = fmt.Sprintf("%s is in a redelivery loop: its messages keep being delivered, and keep coming back.", name)
		p.Advice = LoopAdvice
	case Growing:
		since, p.Advice = t.growingSince, "Its consumers do not keep up. Add more, or slow its producers."
		p.Text = fmt.Sprintf("%s is growing: from %d to %s in %s.", name, t.growthFrom, messages(d.Messages), span(v.Now-since))
	case Lagging:
		since, p.Advice = d.Oldest, `Add consumers. If only a few messages are that old, "ferry why" says what keeps them.`
		p.Text = fmt.Sprintf("%s is far behind: the oldest of its %s has waited %s.", name, messages(d.Messages), span(v.Now-since))
	case Failing:
		since, p.Advice = t.failingSince, "See why they failed, mend that, and replay them."
		p.Text = fmt.Sprintf("Dead letters are arriving: %s has given up on %s, the last %s ago.", name, messages(t.recentlyDead), span(v.Now-t.failedAt))
		p.DeadLetters = t.deadLetters
	case NoConsumer:
		since, p.Advice = d.Oldest, "Start its consumer, or remove the queue if nobody needs it."
		p.Text = fmt.Sprintf("%s has no consumer and %s, the oldest for %s.", name, messages(d.Messages), span(max(v.Now-since, 0)))
	default:
		p.Text, p.Advice = fmt.Sprintf("%s is paused, with %s.", name, messages(d.Messages)), `"ferry resume" lets deliveries go on.`
	}
	if since != 0 {
		p.Since = time.UnixMilli(since).UTC()
	}
}

func (c *Consumer) who() string {
	if c.ClientID != "" {
		return fmt.Sprintf("at %s (client id %.60q)", c.Address, c.ClientID)
	}
	return "at " + cmp.Or(c.Address, "an unknown address")
}

// stuckConsumers finds those whose destination does not show it, because its other consumers carry on.
func (v *View) stuckConsumers(sees func(*Consumer) bool) (problems []report.Problem) {
	var found worst[*Consumer]
	for _, c := range v.Consumers.Rows() {
		if c.Health != Stuck || !sees(c) {
			continue
		}
		if d := v.Destinations.Get(c.Destination); d == nil || d.Health != Stuck {
			found.add(c, func(a, b *Consumer) int { return b.Unacknowledged - a.Unacknowledged })
		}
	}
	for i, c := range found.rows {
		p := report.Problem{Condition: "stuck-consumer", Severity: report.Warning}
		if others := found.count - i; i == maxNamed && others > 1 {
			p.Others, p.State, p.Text = others, report.HealthStuck, fmt.Sprintf("%d more consumers hold messages and acknowledge none.", others)
			p.Advice = `"ferry list consumers --state stuck" lists them.`
		} else {
			p.Destination, p.Connection, p.Since, p.Advice = c.Destination, c.Connection, time.UnixMilli(c.HoldsSince).UTC(), freeAdvice
			p.Text = fmt.Sprintf("The consumer %s holds %s of %.200s, and has acknowledged none for %s.",
				c.who(), messages(c.Unacknowledged), c.Destination, span(v.Now-c.HoldsSince))
		}
		problems = append(problems, p)
	}
	return problems
}
