package cluster

import (
	"cmp"
	"context"
	"log/slog"
	"strings"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/fitness"
	"github.com/ferrymq/ferry/cluster/internal/formation"
	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/roster"
	"github.com/ferrymq/ferry/cluster/internal/site"
	"github.com/ferrymq/ferry/cluster/internal/stable"
	"github.com/ferrymq/ferry/cluster/internal/wake"
)

// removalGrace lets a removed leader answer the request that removed it.
const removalGrace = 500 * time.Millisecond

// reviewer draws a member's conclusions from the latest news of the others.
type reviewer struct {
	replica *replica
	waiting *roster.Complaint
	listed  int // how many voters the flags count

	reachable    map[string]bool // by id, of the members that have ever answered
	asideDropped bool
}

// run returns an error if the node must stop.
func (r *reviewer) run(ctx context.Context, view roster.View) error {
	g := r.replica.group
	if r.removed(view) {
		g.Remember(func(record *stable.Record) { record.Removed = true })
		g.Fitness.Set(fitness.Retiring, true)
		g.Endpoint.Sever(link.Raft) // If it was the leader, the others now elect at once.
		wake.Sleep(ctx, removalGrace)
		return formation.Removed(g.Dir)
	}
	members, self := g.Raft.Members(), g.Roster.Self()
	if site.Asked(g.Self.ID, members, view) {
		g.Fitness.Set(fitness.Unchecked, false)
	}
	r.replica.witness.Review(members, view)
	r.replica.tail.Review(self, view)
	r.replica.watchdog.ReviewSpace(members, view)
	g.Raft.ReviewPeers()
	r.noteReachability(members, view)
	r.warn(r.warnings(members, view))
	r.liftQuota()
	if self.Leading {
		r.replica.leader.Review()
	}
	if self.Ready && !r.asideDropped {
		r.asideDropped = g.Dir.DropAside() == nil
	}
	reason, level := r.diagnose(self, view)
	r.waiting.Set(reason, g.Logger, level)
	return nil
}

// removed looks for a final configuration without this node. No id is ever added a second time.
func (r *reviewer) removed(view roster.View) bool {
	g := r.replica.group
	joined := g.Dir.Stable.Record().Joined
	excludes := func(c membership.Configuration) bool { return c.Index > joined && !c.Members.Has(g.Self.ID) }
	for _, other := range view.Others(g.Self.ID) {
		if other.ClusterID == g.ClusterID && excludes(other.Settled) {
			return true
		}
	}
	return excludes(g.Machine.Settled())
}

func (r *reviewer) liftQuota() {
	g := r.replica.group
	record, settled := g.Dir.Stable.Record(), g.Machine.Settled()
	if record.Quota > 0 && settled.Index >= record.Joined && len(settled.Members.Voters()) >= record.Quota {
		g.Remember(func(record *stable.Record) { record.Quota = 0 })
	}
}

func (r *reviewer) noteReachability(members membership.Members, view roster.View) {
	g := r.replica.group
	now := make(map[string]bool, len(members))
	for _, m := range members {
		reachable := view.Of(m.ID).Reachable
		was, known := r.reachable[m.ID]
		switch {
		case m.ID == g.Self.ID || !known && !reachable:
			continue
		case was && !reachable:
			g.Logger.Warn("a member does not answer", "node", m.Name(), "address", m.Address)
		case known && !was && reachable:
			g.Logger.Info("a member answers again", "node", m.Name())
		}
		now[m.ID] = reachable
	}
	r.reachable = now
}

// diagnose says what keeps this node from being ready.
func (r *reviewer) diagnose(self roster.Profile, view roster.View) (string, slog.Level) {
	g := r.replica.group
	switch {
	case self.Ready:
		return "", slog.LevelInfo
	case g.Fitness.Has(fitness.DiskHung):
		return "its disk does not answer", slog.LevelError
	case g.Fitness.Has(fitness.LacksBodies):
		return "it lacks stored messages, which no other node can give it now", slog.LevelError
	case self.Leading:
		return cmp.Or(r.replica.leader.Obstacle(), "it is applying the log"), slog.LevelInfo
	case g.Raft.LeaderID() != "":
		return "it is catching up with the leader", slog.LevelInfo
	}
	if g.Raft.Members().IsStandby(g.Self.ID) {
		return "this standby hears no leader; if the main site is lost, see 'ferry promote --force'", slog.LevelWarn
	}
	census := roster.TakeCensus(g.ClusterID, self, view)
	if census.Hopeless() {
		return census.Advice(), slog.LevelError
	}
	reason := "the cluster has no leader"
	if g.Fitness.Has(fitness.MayLackEntries) {
		reason += ", and " + r.replica.tail.Reason() + " this node must compare its log with those of all voters"
	}
	var silent []string
	for _, name := range census.Absent {
		m, _ := g.Raft.Members().ByName(name)
		silent = append(silent, name+view.At(m.Address).Trouble(g.ClusterID))
	}
	if len(silent) > 0 {
		reason += "; no answer from " + strings.Join(silent, ", ")
	}
	return reason, slog.LevelWarn
}
