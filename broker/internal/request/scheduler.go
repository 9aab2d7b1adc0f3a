package request

import (
	"math"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/broker/internal/operate"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	actionProperty = "AMQ_SCHEDULER_ACTION"
	maxBrowsed     = 100_000
)

var always = operate.Span{First: math.MinInt64, Last: math.MaxInt64}

func (d *Desk) manageJobs(m *message.Message) error {
	action, _ := m.Properties.Get(actionProperty)
	id, _ := m.Properties.Get(message.ScheduledJobID)
	span, err := spanOf(m)
	switch {
	case err != nil:
		return err
	case action.String() == "BROWSE" && !m.ReplyTo.IsZero():
		return d.browse(span, m.ReplyTo)
	case action.String() == "REMOVE" && id.String() != "":
		return d.remove(id.String())
	case action.String() == "REMOVEALL":
		return d.removeAll(span)
	default:
		return refusal.Invalid.Errorf("%s must be BROWSE with a reply-to destination, REMOVE with a %s, or REMOVEALL", actionProperty, message.ScheduledJobID)
	}
}

// spanOf takes one end alone for what it says, where ActiveMQ would ignore it and remove everything.
func spanOf(m *message.Message) (span operate.Span, err error) {
	span = always
	for name, end := range map[string]*int64{"ACTION_START_TIME": &span.First, "ACTION_END_TIME": &span.Last} {
		if value, ok := m.Properties.Get(name); ok {
			if *end, err = strconv.ParseInt(value.String(), 10, 64); err != nil {
				return span, refusal.Invalid.Errorf("%s must be a time in Unix milliseconds, not %.40q", name, value)
			}
		}
	}
	return span, nil
}

func (d *Desk) browse(span operate.Span, replyTo message.Destination) error {
	d.browsed = map[string][]operate.Job{}
	return d.Operator.EachJobs(span, func(jobs []operate.Job) error {
		if d.Operator.MayUse(access.Read, jobs[0]) != nil {
			return nil //nolint:nilerr // What the user may not read is left out.
		}
		for _, job := range jobs {
			var m message.Message
			large, found, err := d.Operator.ReadJob(job, &m)
			if err != nil {
				return err
			} else if !found {
				continue
			}
			id := strings.Clone(m.MessageID())
			if len(d.browsed) < maxBrowsed || d.browsed[id] != nil {
				d.browsed[id] = append(d.browsed[id], job)
			}
			m.Properties.Set(message.ScheduledJobID, message.String(id))
			m.ID, m.Producer, m.Sequence, m.Expiration, m.Persistent = "", "", 0, 0, false
			m.Type, m.OriginalDestination, m.Destination = advisory.MessageType, m.Destination, replyTo
			err = d.Send(&m, large)
			if large.Release(); err != nil {
				return err
			}
		}
		return nil
	})
}

func (d *Desk) remove(id string) error {
	found := d.browsed[id]
	delete(d.browsed, id)
	if found == nil {
		err := d.Operator.EachJobs(always, func(jobs []operate.Job) error {
			return d.Operator.JobIDs(jobs, func(job operate.Job, itsID string) {
				if itsID == id {
					found = append(found, job)
				}
			})
		})
		if err != nil {
			return err
		}
	}
	for _, job := range found {
		if err := d.Operator.MayUse(access.Admin, job); err != nil {
			return err
		}
	}
	for i := range found {
		if err := d.Operator.CancelJobs(found[i : i+1]); err != nil {
			return err
		}
	}
	d.Operator.Term.Logger.Info("removed a scheduled message", "id", id, "found", len(found) > 0, "client", d.Session.String(), "user", d.Session.UserName())
	return nil
}

func (d *Desk) removeAll(span operate.Span) error {
	if err := d.Operator.EachJobs(span, func(jobs []operate.Job) error { return d.Operator.MayUse(access.Admin, jobs[0]) }); err != nil {
		return err
	}
	count := 0
	err := d.Operator.EachJobs(span, func(jobs []operate.Job) error {
		count += len(jobs)
		return d.Operator.CancelJobs(jobs)
	})
	d.Operator.Term.Logger.Info("removed scheduled messages", "count", count, "client", d.Session.String(), "user", d.Session.UserName())
	return err
}
