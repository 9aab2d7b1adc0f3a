package publish

import (
	"errors"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/policy"
	"github.com/ferrymq/ferry/broker/internal/refusal"
)

// holdRecheck is how often a held producer looks at a limit that no signal reports on.
const holdRecheck = 100 * time.Millisecond

// ErrWouldHold answers a send with NoHold.
var ErrWouldHold = errors.New("the producer would be held back")

// admit routes the message, once no limit is in its way.
func (s *Send) admit(w commit.Waiter, r *route) error {
	for since, wide := (time.Time{}), false; ; {
		if !s.Urgent {
			if err := w.AwaitLog(s.By.Context(), commit.MaxUnconfirmed); err != nil {
				return err
			}
			if err := r.publisher.backlog.await(w, r.publisher.Term, s.By, wide); err != nil {
				return err
			}
			if err := s.By.Err(); err != nil {
				return err
			}
		}
		if err := s.route(r); err != nil {
			return err
		}
		if !wide && len(r.queues) >= wideSend && !s.Urgent && r.publisher.backlog.isLong() {
			wide = true
			continue
		}
		o := r.obstacle(int64(s.bodySize()), len(r.queues) > 0 || s.retains())
		if o == nil && !s.Urgent && (len(r.queues)+len(r.live) > 0 || s.retains()) {
			o = r.publisher.memoryObstacle()
		}
		switch {
		case o == nil:
			r.publisher.backlog.add(s.work(r))
			return nil
		case s.Urgent:
			return o.Err
		case s.NoHold && o.Policy.WhenFull == policy.Hold:
			return ErrWouldHold
		case since.IsZero():
			since = time.Now()
			s.announceFull(r.publisher, o)
		}
		// The timeout lets the acknowledgements behind this send on the same connection through.
		left := o.Policy.HoldTimeout - time.Since(since)
		if o.Policy.WhenFull == policy.Refuse || left <= 0 {
			r.publisher.Counters.Refused++
			return o.Err
		}
		if err := o.Await(s.By.Context(), w, min(left, holdRecheck)); err != nil {
			return err
		}
	}
}

// obstacle returns what keeps a routed message of that size out, or nil.
// The limits of the store and the disk apply only if it would add to them.
func (r *route) obstacle(size int64, addsToStore bool) *dispatch.Obstacle {
	p, rules := r.publisher, &policy.Default
	for _, q := range r.queues {
		if o := q.ObstacleTo(size); o != nil {
			return o
		}
		rules = q.Policy
	}
	if addsToStore {
		if err := p.checkStore(size); err != nil {
			return &dispatch.Obstacle{Err: err, Policy: rules}
		}
	}
	for i, b := range r.live {
		if b.HoldsBack() {
			return &dispatch.Obstacle{Err: b.FullError(), Policy: r.livePolicy(i), Eased: &b.Room}
		}
	}
	if len(r.live) > 0 {
		if err := p.Topics.MakeRoom(); err != nil {
			return &dispatch.Obstacle{Err: err, Policy: &policy.Default}
		}
	}
	return nil
}

// livePolicy says how long publishers wait for a subscriber. One that is kept although it has stalled is a limit like any other.
func (r *route) livePolicy(subscriber int) *policy.Policy {
	if r.live[subscriber].Rules.StalledAfter == 0 {
		return &policy.Default
	}
	its := slices.IndexFunc(r.legs, func(l leg) bool { return subscriber < l.live })
	return r.publisher.Settings.For(r.legs[its].destination)
}

func (p *Publisher) checkStore(size int64) error {
	if err := p.Term.Full(); err != nil {
		return refusal.LimitReached.Errorf("%v", err)
	}
	if limit := p.Settings.Limits().MaxStoreSize; limit > 0 && p.Term.State.LiveBytes()+p.Dispatcher.Inflow.Total(p.Term.Committed()).Bytes+size > limit {
		return refusal.LimitReached.Errorf("the store has reached its limit of %d bytes", limit)
	}
	return nil
}

// ObstacleToNext returns what would keep out one more message like those that a queue has, or nil.
func (p *Publisher) ObstacleToNext(q *dispatch.Queue) *dispatch.Obstacle {
	if o := p.memoryObstacle(); o != nil {
		return o
	}
	size := max(q.Messages().Bytes()/int64(max(q.Messages().Len(), 1)), 1)
	return (&route{publisher: p, queues: []*dispatch.Queue{q}}).obstacle(size, true)
}
