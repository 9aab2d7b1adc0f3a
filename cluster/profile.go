package cluster

import (
	"cmp"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/fitness"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/raftx"
	"github.com/ferrymq/ferry/cluster/internal/roster"
	"github.com/ferrymq/ferry/fsm"
)

// maxReadyLag is how many entries a follower under load may trail by, and still count as caught up.
const maxReadyLag = 256

func (n *Node) baseProfile() roster.Profile {
	return roster.Profile{
		Peer: n.self, ClientURLs: n.config.ClientURLs, AdminAddress: n.config.AdminAddress, Version: n.config.Version,
		MemoryBudget: n.config.MemoryBudget,
		Rules:        fsm.NewestRules(), Solitary: len(n.config.Join) == 0, Standby: n.config.Standby,
	}
}

// profile is what the node tells the others.
func (n *Node) profile() roster.Profile {
	r := n.replica.Load()
	if p := n.superseded.Load(); p != nil {
		return *p
	}
	if r == nil {
		p := n.entrant.Profile()
		if p.Role = string(RoleForming); p.Damaged {
			p.Role = string(RoleHealing)
		}
		return p
	}
	g := r.group
	p, members := n.baseProfile(), g.Raft.Members()
	p.ClusterID, p.Log, p.Voters, p.Settled = g.ClusterID, g.Raft.LogEnd(), members.Voters(), g.Machine.Settled()
	p.Quota, p.Led, p.Full = g.Dir.Stable.Record().Quota, r.leader.Led(), r.watchdog.IsFull()
	p.Applied, p.Held, p.Lineage = g.EverApplied(), r.witness.Known(), g.Lineage
	sound := g.Fitness.Sound()
	if p.Leading = g.Leading() && !g.Fitness.Has(fitness.DiskHung); p.Leading {
		p.Current, p.Ready, p.Lags, p.Delays = true, r.leader.Serving(), r.lags(members), r.delays(members)
	} else {
		lag, caughtUp := g.Raft.Behind()
		p.Current = sound && caughtUp && lag <= maxReadyLag && g.Raft.LeaderID() != "" && time.Since(g.Raft.LastContact()) < raftx.Timeout
		p.Ready = p.Current && (members.Votes(n.self.ID) || members.IsStandby(n.self.ID)) && !g.Fitness.Has(fitness.Retiring)
	}
	p.History = string(History{r.recorder}.State()) // after Ready, which a snapshot brings about together with a gap
	p.Role = string(r.role(members, sound))
	return p
}

func (r *replica) role(members membership.Members, sound bool) Role {
	g := r.group
	switch state := g.Raft.Role(); {
	case state == raftx.Leader && !g.Fitness.Has(fitness.DiskHung):
		return RoleLeader
	case !sound:
		return RoleHealing
	case !members.Votes(g.Self.ID) && members.IsStandby(g.Self.ID):
		return RoleStandby
	case !members.Votes(g.Self.ID):
		return RoleLearner
	case state == raftx.Candidate:
		return RoleCandidate
	}
	return RoleFollower
}

func (r *replica) lags(members membership.Members) map[string]uint64 {
	g := r.group
	lags, view, last := make(map[string]uint64, len(members)), g.Roster.View(), g.Raft.LogEnd().Index
	for _, m := range members {
		if m.ID != g.Self.ID {
			held := cmp.Or(g.Raft.Match(m.ID), view.Of(m.ID).Profile.Log.Index)
			lags[m.ID] = last - min(last, held)
		}
	}
	return lags
}

// delays says how much each standby would lose if the main site were lost now.
func (r *replica) delays(members membership.Members) map[string]roster.Delay {
	if !members.HasStandbys() {
		return nil
	}
	delays := map[string]roster.Delay{}
	_, standbys := members.Split(members.MainSite())
	for _, m := range standbys {
		held := cmp.Or(r.group.Raft.Match(m.ID), r.witness.Held(m.ID))
		if oldest, messages := r.group.Machine.Timeline.Since(m.ID, held); !oldest.IsZero() && m.ID != r.group.Self.ID {
			delays[m.ID] = roster.Delay{Age: max(r.now().Sub(oldest), 0), Messages: messages}
		}
	}
	return delays
}
