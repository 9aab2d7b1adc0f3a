// Package schedule works out when a delayed or repeating message is due.
package schedule

import (
	"strconv"
	"strings"
	"time"

	"github.com/robfig/cron/v3"

	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	// MaxDelay is a thousand years in milliseconds. It keeps sums of times from overflowing.
	MaxDelay      = 1000 * 366 * 24 * 3600 * 1000
	maxCronLength = 512
	repeatForever = -1
)

// Plan is when a message is to be delivered, as its AMQ_SCHEDULED properties say. As in ActiveMQ, each
// time that cron names starts a round of 1 + repeat deliveries, the first after delay and the rest a period apart.
type Plan struct {
	delay, period, repeat int64
	cron                  cron.Schedule
}

// UserProperty names the user who sent a message that repeats. Like the rest of a Plan, consumers do not see it.
const UserProperty = "ferryScheduledBy"

// IsProperty reports whether a message property belongs to a Plan.
func IsProperty(property string) bool {
	switch property {
	case message.ScheduledDelay, message.ScheduledPeriod, message.ScheduledRepeat, message.ScheduledCron, UserProperty:
		return true
	}
	return false
}

// Of reads the Plan of a message. One that is not scheduled has the zero Plan.
func Of(m *message.Message) (p Plan, err error) {
	for _, property := range m.Properties {
		switch property.Name {
		case message.ScheduledDelay:
			p.delay, err = wholeNumber(property, 0)
		case message.ScheduledPeriod:
			p.period, err = wholeNumber(property, 0)
		case message.ScheduledRepeat:
			p.repeat, err = wholeNumber(property, repeatForever)
		case message.ScheduledCron:
			p.cron, err = parseCron(property.Value.String())
		}
		if err != nil {
			return Plan{}, err
		}
	}
	if p.period == 0 && p.repeat == repeatForever {
		if p.cron == nil {
			return Plan{}, refusal.Invalid.Errorf("an endless %s needs a %s", message.ScheduledRepeat, message.ScheduledPeriod)
		}
		p.repeat = 0
	}
	return p, nil
}

func wholeNumber(p message.Property, least int64) (n int64, err error) {
	if n = p.Value.Int(); !p.Value.IsInteger() {
		n, err = strconv.ParseInt(strings.TrimSpace(p.Value.String()), 10, 64)
	}
	if err != nil || n < least || n > MaxDelay {
		return 0, refusal.Invalid.Errorf("%s must be a whole number from %d to %d, not %.40q", p.Name, least, int64(MaxDelay), p.Value)
	}
	return n, nil
}

func parseCron(entry string) (cron.Schedule, error) {
	fields := strings.Fields(entry)
	if len(fields) == 0 {
		return nil, nil
	}
	// The parser panics on a time zone that nothing follows.
	if len(entry) > maxCronLength || len(fields) == 1 && strings.Contains(entry, "=") {
		return nil, refusal.Invalid.Errorf("%s %.40q is not a cron entry", message.ScheduledCron, entry)
	}
	schedule, err := cron.ParseStandard(strings.Join(fields, " "))
	if err != nil {
		return nil, refusal.Invalid.Errorf("%s %.40q: %v", message.ScheduledCron, entry, err)
	}
	if schedule.Next(time.Now()).IsZero() {
		return nil, refusal.Invalid.Errorf("%s %.40q names a date that never comes", message.ScheduledCron, entry)
	}
	return schedule, nil
}

// Recurs reports whether the message is delivered more than once.
func (p *Plan) Recurs() bool { return p.repeat != 0 || p.cron != nil }

// First returns when the next round begins, or zero if the message is not scheduled.
func (p *Plan) First(now int64) int64 {
	switch {
	case p.cron != nil:
		if next := p.cron.Next(time.UnixMilli(now)); !next.IsZero() {
			return next.UnixMilli() + p.delay
		}
		return 0
	case p.delay > 0 || p.repeat != 0:
		return now + p.delay
	default:
		return 0
	}
}

// Again returns when a message that is firing is due next, or zero. Periods missed in an outage are not made up at once.
func (p *Plan) Again(ref *fsm.Ref, now int64) int64 {
	switch {
	case p.repeat == repeatForever || int64(ref.Repeats)%(p.repeat+1) < p.repeat:
		if next := ref.Deadline + p.period; next > now {
			return next
		}
		return now + p.period
	case p.cron != nil:
		return p.First(now)
	default:
		return 0
	}
}
