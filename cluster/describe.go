package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/raftx"
	"github.com/ferrymq/ferry/cluster/internal/roster"
	"github.com/ferrymq/ferry/cluster/internal/wake"
)

// Status returns the node's own view. It never waits for the network, the disk or the state's lock.
func (n *Node) Status() Status {
	self, view := n.profile(), n.roster.View()
	s := Status{
		Name: n.config.Name, ID: n.self.ID, ClusterID: self.ClusterID, Role: Role(self.Role), Ready: self.Ready,
		Disk: Disk{Reserve: n.config.FreeSpaceReserve}, Counters: n.counters(),
		CommitLatency: Histogram(n.meters.CommitLatency.Read()), SyncLatency: Histogram(n.meters.SyncLatency.Read()),
	}
	var members membership.Members
	var leader roster.Profile
	var silence time.Duration
	r := n.replica.Load()
	if r != nil {
		r.describe(&s)
		silence = r.silence()
		members = r.group.Raft.Members()
		leader, _ = r.group.ProfileOf(r.group.Raft.LeaderID(), view)
	}
	if !members.Has(n.self.ID) {
		members = append(members, membership.Member{Peer: n.self})
	}
	for _, m := range members {
		seen := view.Of(m.ID)
		if m.ID == n.self.ID {
			seen.Profile, seen.Reachable = self, true
		} else if r != nil {
			r.contacts.Complete(m.ID, &seen.Profile)
		}
		described, delay := describeMember(m, seen.Profile, seen.Reachable, leader.Lags[m.ID]), leader.Delays[m.ID]
		described.Standby, described.LagMessages, described.LagSeconds = members.IsStandby(m.ID), delay.Messages, delay.Age.Seconds()
		if described.Standby && m.ID == n.self.ID {
			described.LagSeconds = max(described.LagSeconds, silence.Seconds())
		}
		s.Members = append(s.Members, described)
	}
	slices.SortFunc(s.Members, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	if n.ctx.Err() != nil {
		s.Role, s.Ready, s.Serving, s.Leader = RoleStopped, false, false, ""
	} else if !s.Ready {
		s.Waiting = n.waiting.String()
	}
	return s
}

// silence returns for how long a follower has heard from no leader, once that is longer than heartbeats explain.
func (r *replica) silence() time.Duration {
	silence := min(time.Since(r.group.Raft.LastContact()), time.Since(r.started))
	if silence < raftx.Timeout || r.group.Leading() {
		return 0
	}
	return silence
}

func (r *replica) describe(s *Status) {
	g := r.group
	snapshot := g.Dir.Snapshots.Current()
	s.Term, s.Leader, s.Serving = g.Raft.Term(), membership.NameOf(g.Raft.LeaderID()), r.leader.Serving()
	s.LastIndex, s.AppliedIndex, s.SnapshotIndex = g.Raft.LogEnd().Index, g.Machine.Applied(), snapshot.Index
	if warnings := r.warnings.Load(); warnings != nil {
		s.Warnings = slices.Clone(*warnings)
	}
	s.CommitIndex, s.Rules = max(g.Raft.CommitIndex(), s.AppliedIndex), g.Machine.Rules()
	stats := g.Dir.Journal.Stats()
	s.CacheBytes = stats.CacheBytes
	s.Disk.Used, s.Disk.Live, s.Disk.Free = stats.DiskBytes+snapshot.Size, g.Machine.LiveBytes(), r.watchdog.Free()
}

func describeMember(m membership.Member, profile roster.Profile, reachable bool, lag uint64) Member {
	described := Member{
		Name: m.Name(), ID: m.ID, Address: cmp.Or(profile.Address, m.Address), Voter: m.Voter, Reachable: reachable, Lag: lag,
		ClientURLs: slices.Clone(profile.ClientURLs), AdminAddress: profile.AdminAddress, Version: profile.Version,
		MemoryBudget: profile.MemoryBudget,
	}
	if reachable {
		described.Role, described.Ready, described.History = Role(profile.Role), profile.Ready, HistoryState(profile.History)
	}
	return described
}

func (n *Node) counters() Counters {
	m := &n.meters
	return Counters{
		Elections: m.Elections.Load(), LeaderChanges: m.LeaderChanges.Load(),
		Batches: m.Batches.Load(), BatchBytes: m.BatchBytes.Load(),
		Snapshots: m.Snapshots.Load(), SnapshotsInstalled: m.SnapshotsInstalled.Load(), Repairs: m.Repairs.Load(),
	}
}

// rememberContacts keeps the members' addresses for Status to give while they are down.
func (r *replica) rememberContacts(ctx context.Context) {
	for g := r.group; ; {
		if err := r.contacts.Update(g.Self.ID, g.Raft.Members(), g.Roster.View()); err != nil {
			g.Logger.Warn("cannot store the members' addresses", "error", err)
		}
		if !wake.Sleep(ctx, time.Second/2) {
			return
		}
	}
}
