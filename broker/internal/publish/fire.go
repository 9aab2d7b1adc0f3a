package publish

import (
	"cmp"
	"context"
	"slices"

	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/schedule"
	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Fire delivers the due messages of a schedule. It takes the lock itself, between its reads.
func (p *Publisher) Fire(q *dispatch.Queue, due []fsm.Ref) {
	var failed error
	err := p.Reader.Each(q.Source(), due, func(ref *fsm.Ref, m *message.Message) {
		var large *memory.Body
		if failed == nil && (m.Destination.Kind.IsTopic() || p.Settings.Routing().Copies()) && ref.Is(fsm.Large) {
			large, failed = p.spoolBody(q, ref) // for live subscribers
			defer large.Release()
			m.Body = nil
		}
		if failed == nil {
			failed = p.Term.DoAndWait(func(w commit.Waiter) error { return p.fireOne(w, q, ref, m, large) })
		}
	})
	if cmp.Or(err, failed) != nil {
		p.Term.Do(func() { q.WatchDeadline(p.Term.Now() + stored.RetryDelay.Milliseconds()) })
	}
}

// spoolBody returns the body of a large message, if that is still there.
func (p *Publisher) spoolBody(q *dispatch.Queue, due *fsm.Ref) (*memory.Body, error) {
	var parts []fsm.Blob
	p.Term.Do(func() {
		ref, _ := q.Messages().Find(due.ID)
		parts = p.Term.State.Parts(&ref)
	})
	return p.Reader.Spooled(due.Blob, parts)
}

// fireOne delivers a due message. Like a producer it waits at a limit, but it is never refused for waiting too long.
func (p *Publisher) fireOne(w commit.Waiter, q *dispatch.Queue, ref *fsm.Ref, m *message.Message, large *memory.Body) error {
	r := p.newRoute()
	defer r.free()
	plan, _ := schedule.Of(m)
	var life int64
	if m.Expiration != 0 {
		life = min(max(m.Expiration-m.Timestamp, 1), schedule.MaxDelay)
	}
	to, move := q.Destination, fsm.Move{Queue: q.ID, ID: ref.ID}
	var refused error
	_, dead := ref.Death()
	if dead {
		to = p.routeDeadLetter(&move, q.Destination, ref, m)
	} else {
		refused = p.checkStanding(m, q.Destination)
		stored.PresentFired(m, &fsm.Ref{ID: p.Term.NextSerial(p.Term.Now())}, false)
	}
	for {
		if _, ok := q.Messages().Find(ref.ID); !ok || q.IsHeld(ref.ID) {
			return nil
		}
		now, size := p.Term.Now(), p.Term.State.Size(ref)
		if !dead {
			m.Timestamp, move.Again = now, plan.Again(ref, now)
		}
		if life != 0 && !dead {
			move.Deadline = now + life
		}
		m.Expiration = move.Deadline
		o, err := r.routeFiring(to, m, int64(len(m.Body)+large.Size()), move.Again != 0)
		switch err = cmp.Or(refused, err); {
		case err != nil:
			q.DeadLetter(ref, err.Error(), 0, nil)
			return nil
		case o == nil:
			r.resolveTargets(0)
			move.Targets = r.targets
			if dead {
				q.Explain(0, fsm.DeadLettered, nil, move.Death.Reason)
			} else {
				q.Explain(0, fsm.FellDue, nil, "")
			}
			p.Term.Record(r.size() + len(move.Death.Reason) + len(move.Death.Origin.Name)).Move(&move)
			for _, target := range r.queues {
				target.Expect(size)
			}
			r.publishLive(m, large, p.Term.Last())
			if q.WatchDeadline(move.Again); p.Term.Notices.Wants(arrivalKinds) {
				r.announce(m, 0)
			}
			return nil
		}
		if err := o.Await(context.Background(), w, holdRecheck); err != nil {
			return err
		}
	}
}

// routeFiring routes a due message. It returns a limit to wait at, or why the message can never be delivered.
func (r *route) routeFiring(to message.Destination, m *message.Message, size int64, repeats bool) (*dispatch.Obstacle, error) {
	r.reset()
	if err := cmp.Or(r.add(to, m, nil), r.checkSize()); err != nil {
		return nil, err
	}
	// The last firing takes no more of the store, and only consuming it can make room there.
	o := r.obstacle(size, repeats && len(r.queues) > 0)
	if o != nil && refusal.CodeOf(o.Err) == refusal.TooLarge {
		return nil, o.Err
	}
	// A subscription may just have gone with a stalled client, and a move to nothing but that would not happen.
	r.queues = slices.DeleteFunc(r.queues, (*dispatch.Queue).Dropped)
	return o, nil
}

// routeDeadLetter returns where a dead letter goes that waits in a schedule to be read, and keeps it one in the move.
func (p *Publisher) routeDeadLetter(move *fsm.Move, to message.Destination, ref *fsm.Ref, m *message.Message) message.Destination {
	move.Death, _ = ref.Death()
	cause, _ := m.Properties.Get(message.FailureCause)
	move.Death.Reason = cause.String()
	rules := p.Settings.For(m.OriginalDestination)
	if from := p.Catalog.ByID(move.Death.Queue); from != nil {
		if rules = from.Policy; from.NamesDeadLettersByTopic() && m.OriginalDestination.Kind == message.Topic {
			to = rules.DeadLetterTarget(m.OriginalDestination, from.Subscriber())
		}
	}
	move.Deadline, m.Destination = rules.DeadLetterDeadline(p.Term.Now()), to
	return to
}
