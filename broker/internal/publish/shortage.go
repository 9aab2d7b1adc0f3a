package publish

import (
	"time"

	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/policy"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/memory"
)

// shortage keeps the replicated state within the memory of every member, since each holds all of it.
type shortage struct {
	member string // the one with the smallest budget
	budget int64  // zero if none has any
	since  time.Time
}

// SetSmallestBudget says which member has the least memory, and how much.
func (p *Publisher) SetSmallestBudget(member string, budget int64) {
	p.shortage.member, p.shortage.budget = member, budget
	p.weighState()
}

func (p *Publisher) weighState() {
	switch s := &p.shortage; {
	case s.budget == 0 || p.Term.State.Memory() <= memory.SharesOf(s.budget).State:
		s.since = time.Time{}
	case s.since.IsZero():
		s.since = time.Now()
	}
}

// Shortage says why there is no memory for new messages, and since when, or returns nil.
func (p *Publisher) Shortage() (since time.Time, err error) {
	if s := &p.shortage; !s.since.IsZero() {
		return s.since, refusal.LimitReached.Errorf("out of memory for new messages: those that wait take %s on every node, "+
			"which is all that the max_memory of node %s (%s) allows", memory.Size(p.Term.State.Memory()), s.member, memory.Size(s.budget))
	}
	budget := p.Term.Memory
	if since = budget.ShortSince(); since.IsZero() {
		return since, nil
	}
	return since, refusal.LimitReached.Errorf("out of memory for new messages: the leader keeps %s for waiting messages, topics, "+
		"transactions and connections, which is all that its max_memory (%s) allows", memory.Size(budget.Usage().Kept), memory.Size(budget.Limit()))
}

// memoryObstacle holds producers back while memory is short. Once that has lasted
// as long as one may be held, each is refused at once, so that none of them piles up.
func (p *Publisher) memoryObstacle() *dispatch.Obstacle {
	since, err := p.Shortage()
	if err == nil {
		return nil
	}
	rules := policy.Default
	if time.Since(since) >= rules.HoldTimeout {
		rules.WhenFull = policy.Refuse
	}
	return &dispatch.Obstacle{Err: err, Policy: &rules}
}
