package cluster

// SmallestMemoryBudget returns the member that has told of the least memory, and how much, or zero.
// It must not be called with the lock.
func (t *Term) SmallestMemoryBudget() (member string, budget int64) {
	for _, m := range t.node.Status().Members {
		if m.MemoryBudget > 0 && (budget == 0 || m.MemoryBudget < budget) {
			member, budget = m.Name, m.MemoryBudget
		}
	}
	return member, budget
}
