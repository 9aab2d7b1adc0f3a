package upkeep

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/group"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/roster"
	"github.com/ferrymq/ferry/cluster/internal/stable"
	"github.com/ferrymq/ferry/cluster/internal/wake"
)

const witnessInterval = 10 * time.Second

// Witness remembers how far each member has held the committed log. A data directory that was replaced
// by an older copy of itself looks sound from within, and only the others can tell.
type Witness struct {
	group *group.Group
	tail  *TailGuard

	mu   sync.Mutex
	held map[string]uint64 // by id
}

// NewWitness returns the witness of a group, with what it knew when the node last ran.
func NewWitness(g *group.Group, tail *TailGuard) *Witness {
	w := &Witness{group: g, tail: tail, held: map[string]uint64{}}
	maps.Copy(w.held, g.Dir.Stable.Record().Held)
	return w
}

// Held returns the index of a committed entry that a member has held, or 0.
func (w *Witness) Held(id string) uint64 {
	g := w.group
	// Until the term ends, what a follower has matched is this node's log, and so is committed as far as that is applied.
	applied, term := g.Machine.Applied(), g.Raft.Term()
	confirmed := min(applied, g.Raft.Match(id))
	if !g.Leading() || g.Raft.Term() != term {
		confirmed = 0
	}
	// Gossip tells of a leader's last commits too late, if at all.
	confirmed = max(confirmed, g.Raft.CommittedBy(id))
	w.mu.Lock()
	defer w.mu.Unlock()
	return max(w.held[id], confirmed)
}

// Told checks what another member says that this node has held.
func (w *Witness) Told(index uint64) {
	w.note(w.group.Self.ID, index)
	w.tail.Expect(index)
}

func (w *Witness) note(id string, index uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.held[id] = max(w.held[id], index)
}

// Known returns Held for all members.
func (w *Witness) Known() map[string]uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return maps.Clone(w.held)
}

// Review learns from what the others say of themselves and of each other.
func (w *Witness) Review(members membership.Members, view roster.View) {
	g := w.group
	for _, m := range members {
		w.note(m.ID, w.Held(m.ID))
	}
	for _, other := range view.Others(g.Self.ID) {
		if other.ClusterID == g.ClusterID {
			w.note(other.ID, other.Applied)
			for id, index := range other.Held {
				w.note(id, index)
			}
		}
	}
	w.tail.Expect(w.Held(g.Self.ID))
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.held, func(id string, _ uint64) bool { return id != g.Self.ID && !members.Has(id) })
}

// Run saves what the witness knows now and then, until ctx ends.
func (w *Witness) Run(ctx context.Context) {
	for wake.Sleep(ctx, witnessInterval) {
		w.Save()
	}
}

// Save writes what the witness knows to the stable store. Nothing depends on its success.
func (w *Witness) Save() {
	if len(w.group.Others()) > 0 {
		_ = w.group.Dir.Stable.Update(func(record *stable.Record) { record.Held = w.Known() })
	}
}
