package broker

import (
	"cmp"
	"container/heap"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/access"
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
	errManyOther = errors.New("for other reasons")
)

// change is work on a selection of one queue's messages. It covers those that were there when it began,
// and each message's record stands alone, so that it can stop anywhere.
type change struct {
	*Admin
	selection report.Selection
	scheduled bool
	rights    []access.Right
	// targetOf says where a message goes. Without it messages are deleted.
	targetOf func(*fsm.Ref) (*queue, error)

	queue       *queue
	filter      *selector.Selector
	ids         []fsm.MessageID // still to do, in the order of delivery
	after, last fsm.MessageID
	progress    report.Progress
}

// Delete deletes the selected messages that no consumer holds. It calls tell after each commit.
func (a *Admin) Delete(ctx context.Context, selection report.Selection, tell func(report.Progress)) (report.Progress, error) {
	return (&change{Admin: a, selection: selection}).run(ctx, tell)
}

// CancelScheduled is Delete for the messages that are scheduled for a destination.
func (a *Admin) CancelScheduled(ctx context.Context, selection report.Selection, tell func(report.Progress)) (report.Progress, error) {
	return (&change{Admin: a, selection: selection, scheduled: true}).run(ctx, tell)
}

// Move puts the selected messages that no consumer holds at the end of another queue, as far as
// its limits allow. A dead letter becomes an ordinary message again.
func (a *Admin) Move(ctx context.Context, selection report.Selection, to string, tell func(report.Progress)) (report.Progress, error) {
	target := message.ParseDestination(to)
	err := cmp.Or(checkName(target), a.require(access.Write, target))
	switch {
	case err != nil:
		return report.Progress{}, err
	case target.Kind != message.Queue || strings.HasPrefix(to, subscriptionPrefix):
		return report.Progress{}, refuse(BadDestination, "messages can be moved only to a queue, which %.200q is not", to)
	case target == message.ParseDestination(selection.Destination):
		return report.Progress{}, refuse(BadDestination, "the messages are in %.200q already", target)
	}
	// Reading is required too, or a move to one's own queue would be a way round that right.
	c := &change{Admin: a, selection: selection, rights: []access.Right{access.Read}}
	c.targetOf = func(*fsm.Ref) (*queue, error) { return a.broker.queueFor(target) }
	return c.run(ctx, tell)
}

// Replay moves the selected dead letters back to the queue or durable subscription where each failed.
func (a *Admin) Replay(ctx context.Context, selection report.Selection, tell func(report.Progress)) (report.Progress, error) {
	return (&change{Admin: a, selection: selection, targetOf: a.originOf}).run(ctx, tell)
}

func (a *Admin) originOf(ref *fsm.Ref) (*queue, error) {
	death, dead := ref.Death()
	q := a.broker.queues[death.Queue]
	switch {
	case !dead:
		return nil, errNotDead
	case q != nil && q.Role != fsm.Schedule:
		return q, a.requireQueue(access.Write, q)
	case death.Origin.Kind != message.Queue:
		return nil, errNoOrigin
	}
	if err := a.require(access.Write, death.Origin); err != nil {
		return nil, err
	}
	return a.broker.queueFor(death.Origin)
}

// run is called without the lock.
func (c *change) run(ctx context.Context, tell func(report.Progress)) (report.Progress, error) {
	if err := c.parse(); err != nil {
		return c.progress, err
	}
	b := c.broker
	b.lock()
	err := c.begin()
	b.unlock()
	for err == nil && !c.isDone() {
		var refs []fsm.Ref
		if refs, err = c.nextPage(); err != nil || len(refs) == 0 {
			break
		}
		if refs, err = c.matching(refs); err == nil {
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
	c.rights = slices.Insert(c.rights, 0, access.Admin)
	if c.filter, err = parseSelector(c.selection.Selector); c.filter != nil {
		c.rights = append(c.rights, access.Read) // A selector tells of the content.
	}
	return err
}

func (c *change) begin() (err error) {
	if c.queue, err = c.findQueue(c.selection.Destination, c.scheduled, c.rights...); err != nil {
		return err
	}
	c.last, _, _ = c.broker.state.Last()
	c.progress.Total = int64(cmp.Or(len(c.ids), c.queue.messages().Len()))
	return nil
}

func (c *change) isDone() bool {
	return c.selection.Limit > 0 && c.progress.Changed >= c.selection.Limit
}

// nextPage is called without the lock. It returns nothing at the end.
func (c *change) nextPage() (refs []fsm.Ref, err error) {
	defer c.broker.unlock()
	if err := c.session.enter(); err != nil {
		return nil, err
	}
	if len(c.selection.IDs) == 0 {
		if refs = c.queue.page(c.after, c.last, changeTurn); len(refs) > 0 {
			c.after = refs[len(refs)-1].ID
		}
	}
	for ; len(c.ids) > 0 && len(refs) < changeTurn; c.ids = c.ids[1:] {
		if ref, ok := c.queue.messages().Find(c.ids[0]); ok {
			refs = append(refs, ref)
		} else {
			c.skip(errNotThere)
		}
	}
	c.progress.Examined += int64(len(refs))
	return refs, nil
}

// matching is called without the lock.
func (c *change) matching(refs []fsm.Ref) (matches []fsm.Ref, err error) {
	if c.filter == nil {
		return refs, nil
	}
	err = c.broker.readEach(c.queue, refs, func(ref *fsm.Ref, m *message.Message) {
		if c.filter.Matches(m, deliveriesOf(ref)) {
			matches = append(matches, *ref)
		}
	})
	return matches, err
}

// carryOut is called without the lock. Once records are written it waits for them whatever
// becomes of the caller, so that the progress is true.
func (c *change) carryOut(refs []fsm.Ref) error {
	if len(refs) == 0 {
		return nil
	}
	before := c.progress.Changed
	err := c.commit(context.Background(), func() error {
		if c.scheduled && c.queue.deadlines.sweeping {
			if err := c.outwaitFiring(refs); err != nil {
				return err
			}
		}
		c.queue.undelay(refs)
		for i := 0; i < len(refs) && !c.isDone(); i++ {
			if ref, ok := c.queue.messages().Find(refs[i].ID); ok {
				c.take(&ref)
			}
		}
		return nil
	})
	if err != nil {
		c.progress.Changed = before
	}
	return err
}

// outwaitFiring lets the firings that are under way commit and starts no more of these messages,
// so that one which counts as cancelled was not also delivered.
func (c *change) outwaitFiring(refs []fsm.Ref) error {
	q := c.queue
	refs = slices.DeleteFunc(slices.Clone(refs), func(ref fsm.Ref) bool { return q.held.has(ref.ID) })
	for i := range refs {
		q.held.add(refs[i].ID)
	}
	err := c.broker.awaitCommit(context.Background(), c.broker.lastBatch)
	for i := range refs {
		q.offer(refs[i].ID)
	}
	return err
}

// undelay frees those of refs that are held for a later redelivery. Any that dispatch meets again are delayed again.
func (q *queue) undelay(refs []fsm.Ref) {
	var failed map[fsm.MessageID]struct{}
	for i := range refs {
		if refs[i].NotBefore != 0 {
			addTo(&failed, refs[i].ID)
		}
	}
	if len(failed) == 0 {
		return
	}
	q.delayed.heap = slices.DeleteFunc(q.delayed.heap, func(d delayed) bool {
		_, ok := failed[d.id]
		if ok {
			q.offer(d.id)
		}
		return ok
	})
	heap.Init(&q.delayed)
}

// take writes one message's record, and hides it from consumers until that is applied.
func (c *change) take(ref *fsm.Ref) {
	err := errHeld
	switch q := c.queue; {
	case q.held.has(ref.ID):
	case c.targetOf != nil:
		err = c.move(ref)
	default:
		c.broker.record(0).Remove(q.ID, ref.ID)
		err = nil
	}
	if err != nil {
		c.skip(err)
		return
	}
	c.queue.held.add(ref.ID)
	c.progress.Changed++
}

func (c *change) move(ref *fsm.Ref) error {
	b := c.broker
	target, err := c.targetOf(ref)
	if err != nil {
		return err
	}
	size := b.state.Size(ref)
	if o := target.obstacleTo(size); o != nil {
		return o.err
	}
	b.record(0).Move(&fsm.Move{Queue: c.queue.ID, ID: ref.ID, Targets: []fsm.Target{target.target()}, Deadline: ref.Deadline})
	b.promise([]*queue{target}, load{1, size}, nil)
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
