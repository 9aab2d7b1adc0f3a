// Package site is what a standby does to take over from a main site that is lost, and what becomes of the nodes that it leaves behind.
package site

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/group"
	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/raftx"
	"github.com/ferrymq/ferry/cluster/internal/roster"
)

const (
	// askTimeout is how long the nodes of both sites get to answer.
	askTimeout = 3 * time.Second
	// maxVoterLag is how many entries a standby may be behind the best, and still vote from the start.
	maxVoterLag = 10_000
)

// Takeover is the plan of a forced promotion.
type Takeover struct {
	Founder link.Peer          `json:"founder"` // the standby with the best log
	Members membership.Members `json:"members"` // of the new generation
	Left    membership.Members `json:"left"`    // all others
	// DryRun asks the founder only what it holds.
	DryRun bool `json:"dryRun,omitempty"`
}

// Holdings is the founder's answer to a Takeover.
type Holdings struct {
	roster.Verdict
	Newest      time.Time `json:"newest"`               // when its last entry was made
	LastContact time.Time `json:"lastContact,omitzero"` // with the main site, unless it has restarted since
}

// Plan asks all members anew, and says who would go on. It refuses while there is any sign of the other site.
func Plan(ctx context.Context, g *group.Group) (plan Takeover, err error) {
	members := g.Raft.Members()
	self, _ := members.ByID(g.Self.ID)
	here, there := members.Split(self.Site)
	if err := mayForce(g, members, there); err != nil {
		return plan, err
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	view := g.Roster.Refresh(ctx, func(roster.Sighting) bool { return true })
	if view.Newest(g.ClusterID).Generation() > g.Lineage.Generation() {
		return plan, errors.New("another standby has been promoted already")
	}
	for _, m := range there {
		if view.Of(m.ID).Reachable {
			return plan, fmt.Errorf("the main site still answers: %s is running at %s. Promote without --force, or stop that node first", m.Name(), m.Address)
		}
	}
	var best roster.Profile
	plan.Left = there
	for _, m := range here {
		profile, reachable := g.ProfileOf(m.ID, view)
		switch {
		case !reachable:
			plan.Left = append(plan.Left, m)
			continue
		case profile.Current:
			return plan, fmt.Errorf("%s is still in contact with a leader. Promote without --force", m.Name())
		case best.ID == "" || profile.Log.Compare(best.Log) > 0:
			best = profile
		}
		plan.Members = append(plan.Members, membership.Member{Peer: profile.Peer, Site: self.Site, Switches: switchesTo(self.Site, members)})
	}
	for i, m := range plan.Members {
		profile, _ := g.ProfileOf(m.ID, view)
		plan.Members[i].Voter = profile.Log.Index != 0 && profile.Log.Index+maxVoterLag > best.Log.Index
	}
	plan.Founder = best.Peer
	return plan, nil
}

// mayForce allows a standby, a node whose site was about to take over, and one whose generation never got going.
func mayForce(g *group.Group, members, there membership.Members) error {
	stillborn := len(g.Lineage) > 0 && g.EverApplied() <= g.Lineage.Latest().End.Index
	switch {
	case !members.Has(g.Self.ID):
		return errors.New("this node has not copied any data yet")
	case !members.IsStandby(g.Self.ID) && len(there.Voters()) == 0 && !stillborn:
		return fmt.Errorf("%s is at the main site: run this against a standby", g.Name())
	}
	return nil
}

func switchesTo(site int, members membership.Members) int {
	if members.MainSite() == site {
		return members.Switches() + 2
	}
	return members.Switches() + 1
}

// Ask puts the plan to its founder.
func (t Takeover) Ask(ctx context.Context, g *group.Group) (holdings Holdings, err error) {
	if err := g.Endpoint.Call(ctx, g.Roster.Locate(t.Founder), link.Takeover, t, &holdings); err != nil {
		return holdings, fmt.Errorf("no answer from %s: %w", membership.NameOf(t.Founder.ID), err)
	}
	return holdings, holdings.Err()
}

// Survey says how old this node's data is.
func Survey(g *group.Group) Holdings {
	holdings := Holdings{LastContact: g.Raft.LastContact()}
	newest := raftx.NewestBatch(g.Dir.Journal).Time()
	if newest == 0 { // The log is empty after a snapshot.
		g.Machine.Lock()
		defer g.Machine.Unlock()
		last, _, _ := g.Machine.State().Last()
		newest = last.Time()
	}
	if newest != 0 {
		holdings.Newest = time.UnixMilli(newest).UTC()
	}
	return holdings
}

// Asked reports whether each member at the other site has been called since this node started.
func Asked(self string, members membership.Members, view roster.View) bool {
	own, _ := members.ByID(self)
	_, there := members.Split(own.Site)
	return !slices.ContainsFunc(there, func(m membership.Member) bool { return !view.At(m.Address).Called() })
}
