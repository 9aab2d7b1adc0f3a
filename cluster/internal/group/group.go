// Package group is what a member has of its Raft group: the log, the state, and the means to reach the other members.
// The jobs in packages lead and upkeep work on a Group, which knows none of them.
package group

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/datadir"
	"github.com/ferrymq/ferry/cluster/internal/election"
	"github.com/ferrymq/ferry/cluster/internal/fitness"
	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/machine"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/meters"
	"github.com/ferrymq/ferry/cluster/internal/raftx"
	"github.com/ferrymq/ferry/cluster/internal/roster"
	"github.com/ferrymq/ferry/cluster/internal/stable"
)

const (
	refreshTimeout    = 500 * time.Millisecond
	farRefreshTimeout = 2 * time.Second // when voters are at another site
)

// Group is one node's replica. Its fields do not change once Raft has started.
type Group struct {
	Self      link.Peer
	ClusterID string
	Lineage   membership.Lineage

	Dir      *datadir.Dir
	Raft     raftx.Raft
	Machine  *machine.Machine
	Fitness  *fitness.Fitness
	Endpoint *link.Endpoint
	Roster   *roster.Roster

	Logger *slog.Logger
	Meters *meters.Meters
	// Fail stops the node. It never blocks, and may be called with any lock held.
	Fail func(error)
}

// Name returns this node's name.
func (g *Group) Name() string { return membership.NameOf(g.Self.ID) }

// Leading reports whether Raft has this node for its leader.
func (g *Group) Leading() bool { return g.Raft.Role() == raftx.Leader }

// MemberNamed finds a member in the latest configuration.
func (g *Group) MemberNamed(name string) (membership.Member, error) {
	m, found := g.Raft.Members().ByName(name)
	if !found {
		return m, fmt.Errorf("%w: %q", membership.ErrUnknownMember, name)
	}
	return m, nil
}

// Others returns where the other members are.
func (g *Group) Others() []link.Peer { return g.others(false) }

// OtherVoters returns where the other voters are.
func (g *Group) OtherVoters() []link.Peer { return g.others(true) }

func (g *Group) others(votersOnly bool) (peers []link.Peer) {
	for _, m := range g.Raft.Members() {
		if m.ID != g.Self.ID && (m.Voter || !votersOnly) {
			peers = append(peers, g.Roster.Locate(m.Peer))
		}
	}
	return peers
}

// ProfileOf returns the last profile heard from a node, which may be this one.
func (g *Group) ProfileOf(id string, view roster.View) (_ roster.Profile, reachable bool) {
	if id == g.Self.ID {
		return g.Roster.Self(), true
	}
	s := view.Of(id)
	return s.Profile, s.Reachable
}

// FreshView asks the voters anew, for decisions that must not rest on old news.
func (g *Group) FreshView(ctx context.Context) roster.View {
	members, timeout := g.Raft.Members(), refreshTimeout
	if own, _ := members.ByID(g.Self.ID); slices.ContainsFunc(members, func(m membership.Member) bool { return m.Voter && m.Site != own.Site }) {
		timeout = farRefreshTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return g.Roster.Refresh(ctx, func(s roster.Sighting) bool {
		return !slices.ContainsFunc(members, func(m membership.Member) bool { return !m.Voter && (m.Address == s.At || m.ID == s.Profile.ID) })
	})
}

// ReadyWithout returns how many voters other than id are ready, and how many of them there are.
func (g *Group) ReadyWithout(id string, view roster.View) (ready, voters int) {
	for _, voter := range g.Raft.Members().Voters() {
		if voter.ID != id {
			voters++
			if profile, reachable := g.ProfileOf(voter.ID, view); reachable && (profile.Ready || profile.Leading) {
				ready++
			}
		}
	}
	return ready, voters
}

// Remember changes the stable record, or else stops the node.
func (g *Group) Remember(change func(*stable.Record)) {
	if err := g.Dir.Stable.Update(change); err != nil {
		g.Fail(err)
	}
}

// NoteApplied lets the next start notice files that have been cut short. Nothing depends on its success.
func (g *Group) NoteApplied() {
	_ = g.Dir.Stable.Update(func(record *stable.Record) { record.Applied = max(record.Applied, g.Machine.Applied()) })
}

// EverApplied includes earlier runs. After a restart nothing is applied until there
// is a leader, whose election may wait for a node that needs blobs from this one.
func (g *Group) EverApplied() uint64 { return max(g.Machine.Applied(), g.Dir.Stable.Record().Applied) }

// Situation tells the elector how this node stands.
func (g *Group) Situation() election.Situation {
	return election.Situation{
		Term: g.Raft.Term(), Log: g.Raft.LogEnd(), LastContact: g.Raft.LastContact(),
		Leading:  g.Leading() && !g.Fitness.Has(fitness.DiskHung),
		Eligible: g.Fitness.MayLead(g.Raft.LogEnd()) && g.Raft.Members().Votes(g.Self.ID),
	}
}

// MayVoteFor tells the elector whether this node would vote for that log.
func (g *Group) MayVoteFor(candidate journal.Position) bool { return g.Fitness.MayVoteFor(candidate) }

// Campaign starts an election for the elector.
func (g *Group) Campaign() error { return g.Raft.Campaign() }
