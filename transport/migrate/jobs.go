package migrate

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
)

const (
	// A job that is due within imminent could fire at both brokers, so it is let fire at the source first.
	imminent = 2000
	// dueResolution is how exactly a due time is searched for, and horizon how far ahead. All are milliseconds.
	dueResolution = 20
	horizon       = 100 * 366 * 24 * 3600 * 1000
	forever       = -1
)

// scheduled is a job on its way.
type scheduled struct {
	parcel
	id                    string
	delay, period, repeat int64
	cron                  bool
}

func numberIn(properties message.Properties, name string) int64 {
	value, _ := properties.Get(name)
	n, _ := strconv.ParseInt(value.String(), 10, 64) // The source has accepted it, and none means zero.
	return n
}

func (m *migration) moveJobs(ctx context.Context) error {
	if m.CreateOnly || len(m.choice.patterns) == 0 {
		return nil
	}
	d := m.newDrain(m.source, ScheduledJobs)
	s, err := m.source.openScheduler()
	if err == nil {
		err = d.moveJobsOf(ctx, s)
		if _, stopped := errors.AsType[*stop](err); err == nil || stopped || isRefusal(err) {
			err = errors.Join(err, s.close())
		}
	}
	if isRefusal(err) && d.result.Messages == 0 {
		return m.unlessRefused("its scheduled jobs", err)
	}
	if err == nil && d.result == (Queue{Name: ScheduledJobs}) {
		return nil
	}
	return m.conclude(d.result, err)
}

func (d *drain) moveJobsOf(ctx context.Context, s *scheduler) error {
	var jobs []scheduled
	err := s.browse(0, 0, func(j *job) {
		switch destination := j.wire.OriginalDestination; {
		case destination.Kind.IsTemporary() || !d.choice.has(destination):
		case d.DryRun:
			d.result.Messages, d.result.Bytes = d.result.Messages+1, d.result.Bytes+int64(sizeOf(j.wire))
		default:
			jobs = append(jobs, d.packJob(j))
		}
	})
	if err != nil || len(jobs) == 0 {
		return err
	}
	if err := d.target.open(ctx, place{}); err != nil {
		return err
	}
	var lastDue int64
	for i := 0; i < len(jobs) && err == nil; i++ {
		var due int64
		due, err = d.moveJob(ctx, s, &jobs[i])
		lastDue = max(lastDue, due)
	}
	if err != nil {
		return err
	}
	if lastDue != 0 {
		time.Sleep(time.Until(time.UnixMilli(lastDue + imminent/2))) // so that the queues have them when their turn comes
	}
	if d.result.Messages > 0 && !d.source.Broker.Ferry {
		d.note("ActiveMQ does not show a scheduled job's JMSType or its own message id, so those were not carried.")
	}
	return d.target.finish(ctx)
}

// packJob undoes what a browse does to a job's message.
func (m *migration) packJob(j *job) scheduled {
	w := j.wire
	w.Destination, w.OriginalDestination, w.Persistent = w.OriginalDestination, message.Destination{}, true
	if w.JMSType == advisory.MessageType {
		w.JMSType = ""
	}
	w.BrokerPath = nil
	w.ID = codec.MessageID{Text: j.id, Producer: codec.ProducerID{Connection: j.id, Session: 1, Value: 1}, Sequence: 1}
	cron, _ := j.properties.Get(message.ScheduledCron)
	s := scheduled{
		id: j.id, cron: cron.String() != "", delay: numberIn(j.properties, message.ScheduledDelay),
		period: numberIn(j.properties, message.ScheduledPeriod), repeat: numberIn(j.properties, message.ScheduledRepeat),
	}
	if s.parcel = m.pack(w, message.Destination{}); s.message != nil {
		s.message.Properties.Delete(message.ScheduledJobID)
	}
	return s
}

// moveJob returns when the job is due, if it is left to fire at the source.
func (d *drain) moveJob(ctx context.Context, s *scheduler, j *scheduled) (leftUntil int64, err error) {
	if err := ctx.Err(); err != nil {
		return 0, err
	}
	if j.failure == nil && !j.cron {
		due, found, err := s.dueTime(j)
		if now := time.Now().UnixMilli(); err != nil || !found || d.moves() && due-now < imminent && j.remainingAt(due) == 0 {
			return due, err
		}
		j.rebase(due)
	}
	batch := []parcel{j.parcel}
	err = d.target.carry(ctx, batch, giver{letGo: func(codec.TransactionID) error {
		if !d.moves() || batch[0].failure != nil {
			return nil
		}
		return s.remove(j.id)
	}})
	if err != nil {
		return 0, err
	}
	return 0, d.account(batch)
}

// remainingAt returns how often a job that is next due at that time fires after that.
func (j *scheduled) remainingAt(due int64) int64 {
	if j.repeat == forever || j.period <= 0 || j.message.Timestamp == 0 {
		return j.repeat
	}
	// Firings only ever come late, so a part of a period is no firing.
	const skew = 100
	fired := (due - j.message.Timestamp - j.delay + min(skew, j.period/2)) / j.period
	return min(max(j.repeat-fired, 0), j.repeat)
}

// rebase makes the job's properties count from now.
func (j *scheduled) rebase(due int64) {
	m, now := j.message, time.Now().UnixMilli()
	if j.repeat != 0 {
		m.Properties.Set(message.ScheduledRepeat, message.Int(int32(j.remainingAt(due))))
	}
	m.Properties.Set(message.ScheduledDelay, message.Long(max(due-now, 1)))
	if m.Expiration != 0 && m.Timestamp != 0 {
		m.Expiration += now - m.Timestamp
	}
	m.Timestamp = now
}

// dueTime finds when a job fires next, which a browse tells only by whether its range includes the job.
// It reports false if the job has gone meanwhile.
func (s *scheduler) dueTime(j *scheduled) (due int64, found bool, err error) {
	includes := func(from, to int64) (included bool) {
		if err == nil {
			err = s.browse(from, to, func(other *job) { included = included || other.id == j.id })
		}
		return included
	}
	if expected := j.message.Timestamp + j.delay; j.repeat == 0 && j.message.Timestamp != 0 && expected > time.Now().UnixMilli()+imminent {
		return expected, true, nil
	}
	for range 3 {
		from, to := int64(1), time.Now().UnixMilli()+max(j.delay, j.period)+imminent
		if !includes(from, to) {
			if to += horizon; !includes(from, to) {
				return 0, false, err
			}
		}
		if now := time.Now().UnixMilli(); !includes(from, now) {
			from = now + 1
		}
		for to-from > dueResolution && err == nil {
			if middle := from + (to-from)/2; includes(from, middle) {
				to = middle
			} else {
				from = middle + 1
			}
		}
		wait := to - time.Now().UnixMilli()
		switch {
		case !includes(from, to): // It has fired meanwhile.
		case j.repeat != 0 && wait < min(imminent, j.period/2):
			time.Sleep(time.Duration(max(wait, 0)+dueResolution) * time.Millisecond) // to carry it just after a firing
		default:
			return to, true, err
		}
	}
	// It fires faster than it can be found.
	return time.Now().UnixMilli() + j.period, includes(1, time.Now().UnixMilli()+horizon), err
}
