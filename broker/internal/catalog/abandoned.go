package catalog

import (
	"cmp"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	// manyAbandoned is from how many unused queues on they make way at the limit. With fewer, the limit is just too low.
	manyAbandoned = 1000
	// abandonedSample is how many of them one search compares, since it holds the lock.
	abandonedSample = 4096
	// searchPause keeps clients who are refused from having all the queues searched each time.
	searchPause = 100 * time.Millisecond
)

// abandoned has the queues that are next to make room at the limit. Nothing is lost with one, since its next use creates it again.
type abandoned struct {
	queues    []*dispatch.Queue // the least recently used last
	usedUntil uint64            // none of them had been used later when they were found
	inVainAt  time.Time
}

// isAbandoned is false for a queue that the present holder of the lock has opened, since no commit comes while it has that.
func (c *Catalog) isAbandoned(q *dispatch.Queue) bool {
	return q.Destination.Kind == message.Queue && !q.Dropped() && q.Name == "" && !q.Paused &&
		q.Inflow.NamedAt < c.term.Committed() && q.Messages().Len() == 0 && q.Inflow.Total(c.term.Committed()).Messages == 0 &&
		len(c.virtual.byQueue[q]) == 0 && c.schedules[q.Destination] == nil && c.CheckUnused(q) == nil
}

// dropAbandoned deletes an empty queue that nobody uses, if there are many, and reports whether it did.
func (c *Catalog) dropAbandoned() bool {
	a := &c.abandoned
	for searched := false; ; {
		for len(a.queues) > 0 {
			last := len(a.queues) - 1
			q := a.queues[last]
			if a.queues[last], a.queues = nil, a.queues[:last]; q.Inflow.NamedAt <= a.usedUntil && c.isAbandoned(q) {
				c.Drop(q)
				return true
			}
		}
		if searched || time.Since(a.inVainAt) < searchPause {
			return false
		}
		c.findAbandoned()
		searched = true
	}
}

// findAbandoned takes the older half of a sample of them.
func (c *Catalog) findAbandoned() {
	type candidate struct {
		usedAt uint64
		queue  *dispatch.Queue
	}
	var found []candidate
	for _, q := range c.named {
		if c.isAbandoned(q) {
			found = append(found, candidate{q.Inflow.NamedAt, q})
		}
		if len(found) == abandonedSample {
			break
		}
	}
	a := &c.abandoned
	if len(found) < manyAbandoned {
		a.inVainAt = time.Now()
		return
	}
	slices.SortFunc(found, func(x, y candidate) int { return cmp.Compare(y.usedAt, x.usedAt) })
	found = found[len(found)/2:]
	a.usedUntil = found[0].usedAt
	for _, f := range found {
		a.queues = append(a.queues, f.queue)
	}
}
