package broker

import (
	"time"

	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/cluster"
)

// budgetInterval is how often the leader looks at the other members' budgets, which change only with a restart.
const budgetInterval = time.Second

// Memory returns the node's budget, which may be nil.
func (b *Broker) Memory() *memory.Budget { return b.parts.Term.Memory }

// MemoryUse is the parts of a leader's memory that the broker can tell apart, in bytes.
type MemoryUse struct {
	State, Topics int64
	// Shortage is why producers are stopped, if they are.
	Shortage error
}

// MemoryUse says what the broker holds.
func (b *Broker) MemoryUse() (use MemoryUse) {
	p := &b.parts
	p.Term.Do(func() {
		_, shortage := p.Publisher.Shortage()
		use = MemoryUse{p.Term.State.Memory(), p.Topics.Memory(), public(shortage)}
	})
	return use
}

// followBudgets keeps the publisher told of the smallest budget among the members.
func (b *Broker) followBudgets(members *cluster.Term) {
	term := b.parts.Term
	look := func() (ended bool) {
		member, budget := members.SmallestMemoryBudget()
		term.Do(func() {
			if ended = term.Ended(); !ended {
				b.parts.Publisher.SetSmallestBudget(member, budget)
			}
		})
		return ended
	}
	term.Do(func() {
		term.Spawn(func() {
			for !look() {
				term.Sleep(budgetInterval)
			}
		})
	})
}
