package operate

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/census"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Job is a scheduled message.
type Job struct {
	schedule *dispatch.Queue
	ref      fsm.Ref
}

// Span is the times from First to Last, in Unix milliseconds.
type Span struct{ First, Last int64 }

// EachJobs visits, a page at a time and without the lock, the jobs that are due within a span and that the user may see.
// Those that are scheduled meanwhile are left out.
func (o *Operator) EachJobs(within Span, visit func([]Job) error) error {
	var schedules []*dispatch.Queue
	var last fsm.MessageID
	var all []*dispatch.Queue
	o.Term.Do(func() { all, last = o.Catalog.All(), o.Term.LastStored() })
	census.InTurns(o.Term, all, func(q *dispatch.Queue) {
		if q.Role == fsm.Schedule && o.seesQueue(q) {
			schedules = append(schedules, q)
		}
	})
	slices.SortFunc(schedules, func(x, y *dispatch.Queue) int { return cmp.Compare(x.ID, y.ID) })
	for _, q := range schedules {
		for after := fsm.MessageID(0); ; {
			var refs []fsm.Ref
			if err := o.session.Do(func() error { refs = Page(q, after, last, changeTurn); return nil }); err != nil {
				return err
			}
			if len(refs) == 0 {
				break
			}
			var jobs []Job
			for _, ref := range refs {
				// A dead letter only passes through, on its way to a topic.
				if _, dead := ref.Death(); !dead && ref.Deadline >= within.First && ref.Deadline <= within.Last {
					jobs = append(jobs, Job{q, ref})
				}
			}
			if after = refs[len(refs)-1].ID; len(jobs) > 0 {
				if err := visit(jobs); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// MayUse says whether the user has a right to a job's destination.
func (o *Operator) MayUse(right access.Right, job Job) error {
	return o.session.Require(right, job.schedule.Source().Destination)
}

// JobIDs visits the id of each of a page of jobs.
func (o *Operator) JobIDs(jobs []Job, visit func(job Job, id string)) error {
	return o.Reader.Each(jobs[0].schedule.Source(), refsOf(jobs), func(ref *fsm.Ref, m *message.Message) {
		visit(Job{jobs[0].schedule, *ref}, strings.Clone(m.MessageID()))
	})
}

// ReadJob reads a job's message, and reports whether it is still there. The caller releases a large body.
func (o *Operator) ReadJob(job Job, m *message.Message) (large *memory.Body, found bool, err error) {
	var parts []fsm.Blob
	o.Term.Do(func() {
		if _, found = job.schedule.Messages().Find(job.ref.ID); found {
			parts = o.Term.State.Parts(&job.ref)
		}
	})
	if !found {
		return nil, false, nil
	}
	if large, err = o.Reader.Message(m, &job.ref, parts, job.schedule.Source()); err == nil && large != nil {
		large, err = o.Reader.Spooled(job.ref.Blob, parts)
	}
	if errors.Is(err, stored.ErrGone) {
		return nil, false, nil
	}
	return large, err == nil, err
}

// CancelJobs removes jobs of one destination, and returns once that is committed.
func (o *Operator) CancelJobs(jobs []Job) error {
	q := jobs[0].schedule
	selection := report.Selection{Destination: q.Source().Destination.String()}
	for _, job := range jobs {
		selection.IDs = append(selection.IDs, FormatID(job.ref.ID))
	}
	_, err := o.CancelScheduled(context.Background(), selection, nil)
	return err
}

func refsOf(jobs []Job) []fsm.Ref {
	refs := make([]fsm.Ref, len(jobs))
	for i := range jobs {
		refs[i] = jobs[i].ref
	}
	return refs
}
