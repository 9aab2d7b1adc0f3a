package cluster

import (
	"cmp"
	"log/slog"
	"strings"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/roster"
	"github.com/ferrymq/ferry/cluster/internal/stable"
)

// removalGrace lets a removed leader answer the request that removed it.
const removalGrace = 500 * time.Millisecond

// tending is what tend remembers between its calls.
type tending struct {
	reachable    map[string]bool // by id, of the members that have ever answered
	asideDropped bool
}

// tend draws a member's conclusions from the latest news of the others.
func (r *replica) tend(view roster.View) error {
	if r.removed(view) {
		r.remember(func(record *stable.Record) { record.Removed = true })
		r.lead.retiring.Store(true)
		r.endpoint.Sever(link.Raft) // If it was the leader, the others now elect at once.
		sleep(r.ctx, removalGrace)
		return r.removedError()
	}
	members, self := r.members(), r.profile()
	r.doubt.review(self, view)
	r.watchdog.reviewSpace(members, view)
	r.transport.Forget(members.Has)
	r.noteReachability(members, view)
	r.liftQuota()
	if self.Leading {
		r.lead.review.raise()
	}
	if self.Ready && !r.tending.asideDropped {
		r.tending.asideDropped = r.dir.DropAside() == nil
	}
	reason, level := r.diagnose(self, view)
	r.waiting.set(reason, r.logger, level)
	return nil
}

// removed looks for a final configuration without this node. No id is ever added a second time.
func (r *replica) removed(view roster.View) bool {
	joined := r.dir.Stable.Record().Joined
	excludes := func(c roster.Configuration) bool { return c.Index > joined && !c.Members.Has(r.self.ID) }
	for _, other := range view.Others(r.self.ID) {
		if other.ClusterID == r.clusterID && excludes(other.Settled) {
			return true
		}
	}
	return excludes(*r.machine.settled.Load())
}

func (r *replica) liftQuota() {
	record, settled := r.dir.Stable.Record(), r.machine.settled.Load()
	if record.Quota > 0 && settled.Index >= record.Joined && len(settled.Members.Voters()) >= record.Quota {
		r.remember(func(record *stable.Record) { record.Quota = 0 })
	}
}

func (r *replica) noteReachability(members roster.Members, view roster.View) {
	now := make(map[string]bool, len(members))
	for _, m := range members {
		reachable := view.Of(m.ID).Reachable
		was, known := r.tending.reachable[m.ID]
		switch {
		case m.ID == r.self.ID || !known && !reachable:
			continue
		case was && !reachable:
			r.logger.Warn("a member does not answer", "node", m.Name(), "address", m.Address)
		case known && !was && reachable:
			r.logger.Info("a member answers again", "node", m.Name())
		}
		now[m.ID] = reachable
	}
	r.tending.reachable = now
}

// diagnose says what keeps this node from being ready.
func (r *replica) diagnose(self roster.Profile, view roster.View) (string, slog.Level) {
	switch {
	case self.Ready:
		return "", slog.LevelInfo
	case r.transport.Muted():
		return "its disk does not answer", slog.LevelError
	case r.healer.lacking.Load():
		return "it lacks stored messages, which no other node can give it now", slog.LevelError
	case self.Leading:
		return cmp.Or(r.lead.obstacle(), "it is applying the log"), slog.LevelInfo
	case r.leaderID() != "":
		return "it is catching up with the leader", slog.LevelInfo
	}
	census := roster.TakeCensus(r.clusterID, self, view)
	if census.Hopeless() {
		return census.Advice(), slog.LevelError
	}
	reason := "the cluster has no leader"
	if r.doubt.active() {
		reason += ", and after a torn write this node must compare its log with those of all voters"
	}
	var silent []string
	for _, name := range census.Absent {
		m, _ := r.members().ByName(name)
		silent = append(silent, name+view.At(m.Address).Trouble(r.clusterID))
	}
	if len(silent) > 0 {
		reason += "; no answer from " + strings.Join(silent, ", ")
	}
	return reason, slog.LevelWarn
}
