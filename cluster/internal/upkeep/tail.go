package upkeep

import (
	"github.com/ferrymq/ferry/cluster/internal/datadir"
	"github.com/ferrymq/ferry/cluster/internal/fitness"
	"github.com/ferrymq/ferry/cluster/internal/group"
	"github.com/ferrymq/ferry/cluster/internal/roster"
)

// TailGuard holds back a node that dropped the torn end of its log. A write that a power cut tore was never
// confirmed, but a confirmed one that rotted looks the same. So the node helps to elect only a log that is sure
// to hold whatever it lost, until it has caught up with a leader.
type TailGuard struct {
	group *group.Group
	term  uint64 // the last in which it may have confirmed something
	torn  bool   // the journal remembers that it may lack entries
}

// NewTailGuard reports what opening the journal found, and sets the node's fitness by it.
func NewTailGuard(g *group.Group) *TailGuard {
	recovery := g.Dir.Recovery
	for _, damage := range recovery.Repaired {
		g.Meters.Repairs.Add(1)
		g.Logger.Warn("damage in the journal was repaired from a second copy", "damage", damage)
	}
	if recovery.Dropped != nil {
		g.Logger.Warn("the last write to the journal was torn, and is dropped", "where", recovery.Dropped)
	}
	g.Fitness.Set(fitness.MayLackEntries, recovery.MayLack)
	return &TailGuard{group: g, term: g.Dir.Stable.Record().Term, torn: recovery.MayLack}
}

// CaughtUp says that the node holds all that a leader held, or serves a term itself. It never blocks.
func (t *TailGuard) CaughtUp() { t.group.Fitness.Set(fitness.MayLackEntries, false) }

// Review looks for a log that holds what was lost, and records when the node has recovered.
func (t *TailGuard) Review(self roster.Profile, view roster.View) {
	g := t.group
	switch {
	case g.Fitness.Has(fitness.MayLackEntries):
		if floor, known := roster.Floor(self, t.term, view); known {
			g.Fitness.SetFloor(&floor)
		}
	case t.torn:
		t.torn = false
		if err := g.Dir.Journal.CaughtUp(); err != nil {
			g.Fail(datadir.Failure(err))
			return
		}
		g.Meters.Repairs.Add(1)
		g.Logger.Info("this node has recovered from its torn write")
	}
}
