package operate

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
)

const (
	// changeTurn is how many messages a change deals with between two commits.
	changeTurn     = 2048
	maxSkipReasons = 16
)

// Why a selected message is left where it is.
var (
	errHeld      = errors.New("held by a consumer or a transaction")
	errNotThere  = errors.New("not in the destination")
	errNotDead   = errors.New("not a dead letter")
	errNoOrigin  = errors.New("the place where it failed no longer exists")
	errUnseen    = errors.New("the user has no right to the place where it failed")
	errManyOther = errors.New("for other reasons")
)

// change is work on a selection of one queue's messages. It covers those that were there when it began,
// and each message's record stands alone, so that it can stop anywhere.
type change struct {
	*Operator
	selection report.Selection
	scheduled bool
	replays   bool
	rights    []access.Right
	// targetOf says where a message goes. Without it messages are deleted.
	targetOf func(*fsm.Ref) (*dispatch.Queue, error)
	foreign  foreignLetters // nil unless it is a replay

	queue       *dispatch.Queue
	filter      *selector.Selector
	ids         []fsm.MessageID // still to do, in the order of delivery
	after, last fsm.MessageID
	progress    report.Progress
	causes      causes
}

// Delete deletes the selected messages that no consumer holds. It calls tell after each commit.
func (o *Operator) Delete(ctx context.Context, selection report.Selection, tell func(report.Progress)) (report.Progress, error) {
	return (&change{Operator: o, selection: selection}).run(ctx, tell)
}

// CancelScheduled is Delete for the messages that are scheduled for a destination.
func (o *Operator) CancelScheduled(ctx context.Context, selection report.Selection, tell func(report.Progress)) (report.Progress, error) {
	return (&change{Operator: o, selection: selection, scheduled: true}).run(ctx, tell)
}

// Move puts the selected messages that no consumer holds at the end of another queue, as far as
// its limits allow.
func (o *Operator) Move(ctx context.Context, selection report.Selection, to string, tell func(report.Progress)) (report.Progress, error) {
	target, isNew, err := o.Target(to)
	switch err = cmp.Or(err, routing.CheckName(target), o.session.Require(access.Write, target)); {
	case err != nil:
		return report.Progress{}, err
	case target.Kind != message.Queue:
		return report.Progress{}, refusal.BadDestination.Errorf("messages can be moved only to a queue, which %.200q is not", to)
	case target == message.ParseDestination(selection.Destination):
		return report.Progress{}, refusal.BadDestination.Errorf("the messages are in %.200q already", target)
	}
	// Reading is required too, or a move to one's own queue would be a way round that right.
	c := &change{Operator: o, selection: selection, rights: []access.Right{access.Read}}
	c.targetOf = func(*fsm.Ref) (*dispatch.Queue, error) {
		q, err := o.Catalog.Open(target)
		if err == nil && isNew {
			c.progress.Created = target.String()
		}
		return q, err
	}
	return c.run(ctx, tell)
}

// Replay moves the selected dead letters back to the queue or durable subscription where each failed.
func (o *Operator) Replay(ctx context.Context, selection report.Selection, tell func(report.Progress)) (report.Progress, error) {
	c := &change{Operator: o, selection: selection, replays: true, foreign: foreignLetters{}}
	c.targetOf = c.replayTarget
	return c.run(ctx, tell)
}

func (o *Operator) originOf(ref *fsm.Ref) (*dispatch.Queue, error) {
	death, dead := ref.Death()
	q := o.Catalog.ByID(death.Queue)
	switch {
	case !dead:
		return nil, errNotDead
	case q != nil && q.Role != fsm.Schedule && !o.seesQueue(q):
		return nil, errUnseen // A refusal would name it.
	case q != nil && q.Role != fsm.Schedule:
		return q, o.RequireQueue(access.Write, q)
	case death.Origin.Kind != message.Queue:
		return nil, errNoOrigin
	case !o.sees(death.Origin):
		return nil, errUnseen
	}
	if err := o.session.Require(access.Write, death.Origin); err != nil {
		return nil, err
	}
	return o.Catalog.Open(death.Origin)
}

func (c *change) run(ctx context.Context, tell func(report.Progress)) (report.Progress, error) {
	if err := c.parse(); err != nil {
		return c.progress, err
	}
	err := c.session.Do(c.begin)
	for err == nil && !c.isDone() {
		var refs []fsm.Ref
		if err = c.session.Do(func() error { refs = c.nextPage(); return nil }); err != nil || len(refs) == 0 {
			break
		}
		if refs, err = c.matching(refs); err == nil && c.foreign != nil {
			err = c.readForeignLetters(refs)
		}
		if err == nil {
			err = cmp.Or(c.carryOut(refs), ctx.Err())
		}
		if err == nil && tell != nil {
			told := c.progress
			told.Skipped = maps.Clone(told.Skipped)
			tell(told)
		}
	}
	return c.progress, err
}

func (c *change) parse() (err error) {
	for _, text := range c.selection.IDs {
		id, err := parseID(text)
		if err != nil {
			return err
		}
		c.ids = append(c.ids, id)
	}
	slices.SortFunc(c.ids, func(x, y fsm.MessageID) int { return cmp.Or(y.Priority()-x.Priority(), cmp.Compare(x, y)) })
	c.ids = slices.Compact(c.ids)
	c.rights, c.causes.Operator = slices.Insert(c.rights, 0, access.Admin), c.Operator
	if c.last, err = parseThrough(c.selection.Through); err != nil {
		return err
	}
	if c.filter, err = parseSelector(c.selection.Selector); c.filter != nil || c.selection.Group != (report.Group{}) {
		c.rights = append(c.rights, access.Read) // A selector tells of the content.
	}
	return err
}

func (c *change) begin() (err error) {
	if c.queue, err = c.FindQueue(c.selection.Destination, c.scheduled, c.rights...); err != nil {
		return err
	}
	c.last = min(c.last, c.Term.LastStored())
	c.progress.Through = FormatID(c.last)
	purges := !c.scheduled && c.targetOf == nil && c.filter == nil && c.ids == nil && c.selection.Group == report.Group{}
	if schedule := c.Catalog.Schedule(c.queue.Destination); purges && schedule != nil {
		c.progress.Scheduled = int64(schedule.Messages().Len())
	}
	c.progress.Total = int64(cmp.Or(len(c.ids), c.queue.Messages().Len()))
	return nil
}

func (c *change) isDone() bool {
	return c.selection.Limit > 0 && c.progress.Changed >= c.selection.Limit
}

// nextPage returns nothing at the end.
func (c *change) nextPage() (refs []fsm.Ref) {
	if len(c.selection.IDs) == 0 {
		if refs = Page(c.queue, c.after, c.last, changeTurn); len(refs) > 0 {
			c.after = refs[len(refs)-1].ID
		}
	}
	for ; len(c.ids) > 0 && len(refs) < changeTurn; c.ids = c.ids[1:] {
		if ref, ok := c.queue.Messages().Find(c.ids[0]); ok {
			refs = append(refs, ref)
		} else {
			c.skip(errNotThere)
		}
	}
	c.progress.Examined += int64(len(refs))
	return refs
}

// matching reads the messages, and so is called without the lock.
func (c *change) matching(refs []fsm.Ref) (matches []fsm.Ref, err error) {
	if refs, err = c.causes.among(refs, c.selection.Group); err != nil || c.filter == nil {
		return refs, err
	}
	err = c.Reader.Each(c.queue.Source(), refs, func(ref *fsm.Ref, m *message.Message) {
		if c.filter.Matches(m, stored.Deliveries(ref)) {
			matches = append(matches, *ref)
		}
	})
	return matches, err
}

// carryOut takes the lock itself. Once records are written it waits for them whatever
// becomes of the caller, so that the progress is true.
func (c *change) carryOut(refs []fsm.Ref) error {
	if len(refs) == 0 {
		return nil
	}
	if c.selection.DryRun {
		return c.session.Do(func() error { c.count(refs); return nil })
	}
	before := c.progress.Changed
	err := c.session.DoAndWait(func(w commit.Waiter) error {
		if c.scheduled && c.queue.IsSweeping() {
			if err := c.outwaitFiring(w, refs); err != nil {
				return err
			}
		}
		c.queue.Undelay(refs)
		for i := 0; i < len(refs) && !c.isDone(); i++ {
			if ref, ok := c.queue.Messages().Find(refs[i].ID); ok {
				c.take(&ref)
			}
		}
		return w.AwaitAll(context.Background())
	})
	if err != nil {
		c.progress.Changed = before
	}
	return err
}

// outwaitFiring lets the firings that are under way commit and starts no more of these messages,
// so that one which counts as cancelled was not also delivered.
func (c *change) outwaitFiring(w commit.Waiter, refs []fsm.Ref) error {
	q := c.queue
	refs = slices.DeleteFunc(slices.Clone(refs), func(ref fsm.Ref) bool { return q.IsHeld(ref.ID) })
	for i := range refs {
		q.Hold(refs[i].ID)
	}
	err := w.AwaitAll(context.Background())
	for i := range refs {
		q.Offer(refs[i].ID)
	}
	return err
}

// take writes one message's record, and hides it from consumers until that is applied.
func (c *change) take(ref *fsm.Ref) {
	err := errHeld
	switch q := c.queue; {
	case q.IsHeld(ref.ID):
	case c.targetOf != nil:
		err = c.move(ref)
	default:
		q.Explain(0, fsm.Deleted, c.session.Caller, "")
		c.Term.Record(0).Remove(q.ID, ref.ID)
		err = nil
	}
	if err != nil {
		c.skip(err)
		return
	}
	c.queue.Hold(ref.ID)
	c.progress.Changed++
}

func (c *change) move(ref *fsm.Ref) error {
	target, err := c.targetOf(ref)
	if err != nil {
		return err
	}
	size := c.Term.State.Size(ref)
	if obstacle := target.ObstacleTo(size); obstacle != nil {
		return obstacle.Err
	}
	move := &fsm.Move{Queue: c.queue.ID, ID: ref.ID, Targets: []fsm.Target{target.Target()}, Deadline: ref.Deadline}
	if death, dead := ref.Death(); dead && !c.replays && target.Destination != death.Origin {
		move.Death = fsm.Death{Origin: death.Origin, Queue: death.Queue, Reason: dispatch.Parked}
	}
	c.queue.Explain(0, fsm.Moved, c.session.Caller, "")
	batch := c.Term.Record(len(move.Death.Origin.Name) + len(move.Death.Reason))
	if batch.Move(move); c.foreign.isOfTopic(ref.ID) {
		batch.SuspectLatest(target.ID) // It may have failed for another subscriber, while this one had its own copy.
	}
	target.Expect(size)
	return nil
}

func (c *change) skip(reason error) {
	if c.progress.Skipped == nil {
		c.progress.Skipped = map[string]int64{}
	}
	if c.progress.Skipped[reason.Error()] == 0 && len(c.progress.Skipped) >= maxSkipReasons {
		reason = errManyOther
	}
	c.progress.Skipped[reason.Error()]++
}
