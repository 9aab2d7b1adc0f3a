package census

import (
	"math/bits"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/report"
)

// Health is a report.Health as a number, which is the greater the graver.
type Health uint8

// The states of health.
const (
	Idle Health = iota
	Active
	Offline
	DeadLetters
	Paused
	NoConsumer
	Failing
	Lagging
	Growing
	Looping
	Stuck
	Full
)

// Words has the name of each Health.
var Words = [...]report.Health{
	report.HealthIdle, report.HealthActive, report.HealthOffline, report.HealthDeadLetters, report.HealthPaused, report.HealthNoConsumer,
	report.HealthFailing, report.HealthLagging, report.HealthGrowing, report.HealthLooping, report.HealthStuck, report.HealthFull,
}

// Word returns its name.
func (h Health) Word() report.Health { return Words[h] }

// Times are in milliseconds.
const (
	leastPatience = 10_000
	mostPatience  = 300_000
	growthStep    = 10_000
	growthSteps   = 3
	leastGrowth   = 100 // messages
	failingFor    = 600_000

	loopSurveys  = 10 // of which at least loopHits must have seen messages come back
	loopHits     = 4
	loopFailures = 10 // of one message, for it to count among others that are acknowledged
)

// wait is how long something has held messages without finishing one.
type wait struct {
	since int64 // zero while it holds none
	// patience follows how long it usually takes, so that slow work is not called stuck.
	patience int64
}

func (w *wait) observe(now int64, holds, progressed bool) {
	if progressed && w.since != 0 {
		w.patience = min(max(3*(now-w.since), w.patience/2), mostPatience)
	}
	if !holds {
		w.since = 0
	} else if progressed || w.since == 0 {
		w.since = now
	}
}

func (w *wait) isTooLong(now int64) bool {
	return w.since != 0 && now-w.since >= max(w.patience, leastPatience)
}

// trend is what is remembered of a destination from one survey to the next.
type trend struct {
	// These are read with the counts.
	limit        error // that keeps the next message out
	holdsDead    bool
	hasWork      bool   // it has messages that are not waiting out a delay
	headFailures uint16 // of its oldest message
	deadLettered uint64
	deadLetters  string // where those go

	flow                       flow
	depth                      int64
	inFlight                   int64
	delivered, lastDead        uint64
	lastFailures               uint16
	loops                      uint16 // a bit for each of the last surveys
	wait                       wait
	movedAt                    int64
	growthFrom, growthMark     int64 // depths
	growingSince, growthMarkAt int64
	failedAt, failingSince     int64
	recentlyDead               uint64
}

func (t *trend) inspect(q *dispatch.Queue, c *report.Counts) {
	head, _ := headOf(q)
	_, t.holdsDead = head.Death()
	t.holdsDead = t.holdsDead || c.Messages > 0 && strings.HasPrefix(q.Destination.Name, "ActiveMQ.DLQ")
	t.hasWork, t.headFailures, t.limit = q.Waiting()+q.InFlight() > 0, head.Deliveries, nil
	if obstacle := q.ObstacleTo(max(c.Bytes/max(c.Messages, 1), 1)); obstacle != nil {
		t.limit = obstacle.Err
	}
	if t.deadLettered != q.Counters.DeadLettered {
		t.deadLettered, t.deadLetters = q.Counters.DeadLettered, q.Policy.DeadLetterTarget(q.Origin(), "").String()
	}
}

// survey moves a row's trend on by span, and returns what has come and gone meanwhile.
func (d *Destination) survey(now, span int64) (in, out uint64) {
	t := &d.trend
	totalIn, totalOut := d.Traffic()
	if in, out = t.flow.observe(totalIn, totalOut, span); in+out > 0 {
		t.movedAt = now
	}
	d.InRate, d.OutRate = t.flow.rates()
	t.wait.observe(now, d.isServed(), out > 0)

	// With nothing removed, deliveries beyond the growth of what is in flight are of messages that came back.
	t.loops <<= 1
	if out == 0 && d.Deliveries > t.delivered && int64(d.Deliveries-t.delivered) > d.InFlight-t.inFlight && d.Deliveries > d.Dequeued+uint64(d.InFlight) ||
		t.headFailures >= loopFailures && t.headFailures > t.lastFailures {
		t.loops |= 1
	}
	if now-t.growthMarkAt >= growthStep {
		if d.Messages <= t.growthMark || t.growthMarkAt == 0 {
			t.growingSince, t.growthFrom = now, d.Messages
		}
		t.growthMark, t.growthMarkAt = d.Messages, now
	}
	if t.deadLettered > t.lastDead {
		if now-t.failedAt >= failingFor {
			t.failingSince, t.recentlyDead = now, 0
		}
		t.failedAt, t.recentlyDead = now, t.recentlyDead+t.deadLettered-t.lastDead
	}
	t.delivered, t.inFlight, t.lastFailures, t.lastDead = d.Deliveries, d.InFlight, t.headFailures, t.deadLettered
	d.judge(now)
	return in, out
}

// comeToRest reports whether surveys would change nothing more in a row, which then has none until it is recounted.
func (d *Destination) comeToRest() bool {
	t := &d.trend
	if !d.dropped && (d.Messages > 0 || d.Consumers > 0 || d.tallied || d.InRate+d.OutRate > 0 || t.loops != 0 || d.Health == Failing) {
		return false
	}
	d.lively, t.growthMarkAt = false, 0
	return true
}

// isServed reports whether messages ought to be leaving.
func (d *Destination) isServed() bool {
	return d.Messages > 0 && d.trend.hasWork && d.Consumers > 0 && !d.Paused
}

func (d *Destination) isGrowing() bool {
	t := &d.trend
	return t.growthMarkAt-t.growingSince >= growthSteps*growthStep && d.Messages >= t.growthFrom+leastGrowth
}

func (d *Destination) judge(now int64) {
	switch t := &d.trend; {
	case t.limit != nil && d.queue != nil:
		d.Health = Full
	case d.Paused:
		d.Health = Paused
	case d.Messages > 0 && bits.OnesCount16(t.loops%(1<<loopSurveys)) >= loopHits:
		d.Health = Looping
	case d.isServed() && t.wait.isTooLong(now) && d.Dequeued == t.flow.out:
		d.Health = Stuck
	case d.Consumers > 0 && d.isGrowing():
		d.Health = Growing
	case d.isServed() && now-d.Oldest >= longWait:
		d.Health = Lagging
	case t.failedAt != 0 && now-t.failedAt < failingFor:
		d.Health = Failing
	case d.Consumers > 0:
		d.Health = Active
	case d.IsSubscription():
		d.Health = Offline
	case d.Messages == 0:
		d.Health = Idle
	case t.holdsDead:
		d.Health = DeadLetters
	default:
		d.Health = NoConsumer
	}
}

func span(millis int64) string { return report.Span(time.Duration(millis) * time.Millisecond) }
