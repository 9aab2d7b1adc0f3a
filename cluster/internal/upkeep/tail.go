package upkeep

import (
	"math"
	"sync"

	"github.com/ferrymq/ferry/cluster/internal/datadir"
	"github.com/ferrymq/ferry/cluster/internal/fitness"
	"github.com/ferrymq/ferry/cluster/internal/group"
	"github.com/ferrymq/ferry/cluster/internal/roster"
)

// TailGuard holds back a node that may have lost the end of its log: it dropped a torn write, or its directory is an old copy.
// A write that a power cut tore was never confirmed, but a confirmed one that rotted looks the same. So the node
// helps to elect only a log that is sure to hold whatever it lost, until it has caught up with a leader.
type TailGuard struct {
	group *group.Group
	torn  bool // the journal remembers that it may lack entries

	mu       sync.Mutex
	term     uint64 // the last in which it may have confirmed something
	expected uint64 // the highest entry that it was found to have lost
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

// Expect holds the node back if its log ends before an entry that it has held.
func (t *TailGuard) Expect(index uint64) {
	g := t.group
	t.mu.Lock()
	defer t.mu.Unlock()
	end := g.Raft.LogEnd().Index
	if index <= max(end, t.expected) {
		return
	}
	t.expected, t.term = index, math.MaxUint64 // Its memory of the term may be as old.
	g.Raft.ForgetCatchingUp()
	g.Fitness.SetFloor(nil)
	if g.Fitness.Set(fitness.MayLackEntries, true) {
		g.Meters.Repairs.Add(1)
		g.Logger.Error("this node has lost entries that it had confirmed, as an old copy of its data directory would; it fetches them again before it votes freely",
			"ends", end, "held", index)
	}
}

// Reason says what the node is held back for.
func (t *TailGuard) Reason() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.expected != 0 {
		return "because its data is older than what it had confirmed"
	}
	return "after a torn write"
}

// CaughtUp says that the node holds all that a leader held, or serves a term itself. It never blocks.
func (t *TailGuard) CaughtUp() { t.group.Fitness.Set(fitness.MayLackEntries, false) }

// Review looks for a log that holds what was lost, and records when the node has recovered.
func (t *TailGuard) Review(self roster.Profile, view roster.View) {
	g := t.group
	switch {
	case g.Fitness.Has(fitness.MayLackEntries):
		t.mu.Lock()
		defer t.mu.Unlock()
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
