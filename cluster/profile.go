package cluster

import (
	"cmp"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/cluster/internal/roster"
	"github.com/ferrymq/ferry/fsm"
)

// maxReadyLag is how many entries a follower under load may trail by, and still count as caught up.
const maxReadyLag = 256

func (n *Node) baseProfile() roster.Profile {
	return roster.Profile{
		Peer: n.self, ClientURLs: n.config.ClientURLs, AdminAddress: n.config.AdminAddress, Version: n.config.Version,
		Rules: fsm.Rules, Solitary: len(n.config.Join) == 0,
	}
}

// profile is what the node tells the others.
func (n *Node) profile() roster.Profile {
	r := n.replica.Load()
	if r == nil {
		p := n.applicant.Load().Profile
		if p.Role = string(RoleForming); p.Damaged {
			p.Role = string(RoleHealing)
		}
		return p
	}
	p, members := n.baseProfile(), r.members()
	p.ClusterID, p.Log, p.Voters, p.Settled = r.clusterID, r.log.end(), members.Voters(), *r.machine.settled.Load()
	p.Quota, p.Led, p.Full = n.dir.Stable.Record().Quota, r.lead.led.Load(), r.watchdog.isFull()
	sound := !r.transport.Muted() && !r.healer.lacking.Load() && !r.doubt.active()
	if p.Leading = r.leading() && !r.transport.Muted(); p.Leading {
		p.Current, p.Ready, p.Lags = true, r.lead.serving() != nil, r.lags(members)
	} else {
		lag, caughtUp := r.transport.Standing()
		p.Current = sound && caughtUp && lag <= maxReadyLag && r.leaderID() != "" && time.Since(r.raft.LastContact()) < raftTimeout
		p.Ready = p.Current && members.Votes(n.self.ID) && !r.lead.retiring.Load()
	}
	p.Role = string(r.role(members, sound))
	return p
}

func (r *replica) role(members roster.Members, sound bool) Role {
	switch state := r.raft.State(); {
	case state == raft.Leader && !r.transport.Muted():
		return RoleLeader
	case !sound:
		return RoleHealing
	case !members.Votes(r.self.ID):
		return RoleLearner
	case state == raft.Candidate:
		return RoleCandidate
	}
	return RoleFollower
}

func (r *replica) lags(members roster.Members) map[string]uint64 {
	lags, view, last := make(map[string]uint64, len(members)), r.roster.View(), r.raft.LastIndex()
	for _, m := range members {
		if m.ID != r.self.ID {
			held := cmp.Or(r.transport.Match(m.ID), view.Of(m.ID).Profile.Log.Index)
			lags[m.ID] = last - min(last, held)
		}
	}
	return lags
}

// profileOf returns the last profile heard from a node, which may be this one.
func (n *Node) profileOf(id string, view roster.View) (_ roster.Profile, reachable bool) {
	if id == n.self.ID {
		return n.profile(), true
	}
	s := view.Of(id)
	return s.Profile, s.Reachable
}

// Status returns the node's own view. It never waits for the network, the disk or the state's lock.
func (n *Node) Status() Status {
	self, view := n.profile(), n.roster.View()
	s := Status{
		Name: n.config.Name, ID: n.self.ID, ClusterID: self.ClusterID, Role: Role(self.Role), Ready: self.Ready,
		Disk: Disk{Reserve: n.config.FreeSpaceReserve}, Counters: n.meters.counters(),
		CommitLatency: n.meters.commitLatency.read(), SyncLatency: n.meters.syncLatency.read(),
	}
	var members roster.Members
	var leader roster.Profile
	if r := n.replica.Load(); r != nil {
		r.describe(&s)
		members = r.members()
		leader, _ = n.profileOf(r.leaderID(), view)
	}
	if !members.Has(n.self.ID) {
		members = append(members, roster.Member{Peer: n.self})
	}
	for _, m := range members {
		profile, reachable := n.profileOf(m.ID, view)
		s.Members = append(s.Members, describeMember(m, profile, reachable, leader.Lags[m.ID]))
	}
	slices.SortFunc(s.Members, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	if n.ctx.Err() != nil {
		s.Role, s.Ready, s.Serving, s.Leader = RoleStopped, false, false, ""
	} else if !s.Ready {
		s.Waiting = n.waiting.String()
	}
	return s
}

func (r *replica) describe(s *Status) {
	snapshot := r.dir.Snapshots.Current()
	s.Term, s.Leader, s.Serving = r.raft.CurrentTerm(), roster.NameOf(r.leaderID()), r.lead.serving() != nil
	s.LastIndex, s.AppliedIndex, s.SnapshotIndex = r.log.end().Index, r.machine.applied.Load(), snapshot.Index
	s.CommitIndex, s.Rules = max(r.raft.CommitIndex(), s.AppliedIndex), r.machine.rules.Load()
	s.Disk.Used, s.Disk.Live, s.Disk.Free = r.log.Stats().DiskBytes+snapshot.Size, r.machine.liveBytes.Load(), r.watchdog.free.Load()
}

func describeMember(m roster.Member, profile roster.Profile, reachable bool, lag uint64) Member {
	described := Member{
		Name: m.Name(), ID: m.ID, Address: cmp.Or(profile.Address, m.Address), Voter: m.Voter, Reachable: reachable, Lag: lag,
		ClientURLs: slices.Clone(profile.ClientURLs), AdminAddress: profile.AdminAddress, Version: profile.Version,
	}
	if reachable {
		described.Role, described.Ready = Role(profile.Role), profile.Ready
	}
	return described
}
