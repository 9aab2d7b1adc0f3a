package roster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/membership"
)

// StandbyRules is the first version of the apply rules whose nodes know what a standby is.
const StandbyRules = 2

// Step is what a node that is no member does next.
type Step int

// The steps towards membership.
const (
	Wait   Step = iota
	Stuck       // waiting will not help without the operator
	Apply       // ask the leader Other to be let in
	Settle      // Other's configuration holds this node
	Found       // start a cluster with the Founders as its voters
)

// Plan is a Step with its details.
type Plan struct {
	Step     Step
	Reason   string // for Wait and Stuck
	Other    Profile
	Founders []link.Peer
	Expect   int      // how many voters the cluster is to have
	Proposal []string // for the node's profile
}

// Applicant is a node that is no member.
type Applicant struct {
	Profile
	Join       []string
	Expect     int
	ExpectJoin bool // Expect is the length of Join, and so counts any standbys in it
	// The cluster that a damaged node was in, if it knows.
	Former           string
	FormerGeneration int64

	Listened bool // it has been up for long enough that the members of any cluster would have called
}

func waitFor(format string, arguments ...any) Plan {
	return Plan{Reason: fmt.Sprintf(format, arguments...)}
}

// Plan decides the next step.
func (a Applicant) Plan(view View) Plan {
	others := view.Others(a.ID)
	members := slices.DeleteFunc(slices.Clone(others), func(p Profile) bool { return p.ClusterID == "" })
	if len(members) > 0 {
		return a.planEntry(view, members)
	}
	if a.Standby && a.Seed {
		return Plan{Step: Stuck, Reason: "this node holds restored data, and so cannot be a standby: leave out --standby"}
	}
	if a.Standby {
		return waitFor("a standby founds no cluster, and has found none to copy%s", strings.TrimSuffix("; "+a.silence(view), "; "))
	}
	if reason := a.silence(view); reason != "" {
		return Plan{Reason: reason}
	}
	others = slices.DeleteFunc(others, func(p Profile) bool { return p.Standby })
	for _, address := range a.Join {
		if a.ExpectJoin && view.At(address).Profile.Standby {
			a.Expect--
		}
	}
	all := append(others, a.Profile) //nolint:gocritic // others is not used again.
	if slices.ContainsFunc(all, func(p Profile) bool { return p.Damaged }) {
		return Plan{Step: Stuck, Reason: "no node has sound data, and a cluster is never founded over damaged data"}
	}
	return a.planFounding(all)
}

// silence names an address of the join list that does not answer.
func (a Applicant) silence(view View) string {
	for _, address := range a.Join {
		if s := view.At(address); address != a.Address && !s.Reachable {
			return "no answer from " + address + s.Trouble("")
		}
	}
	return ""
}

func (a Applicant) planEntry(view View, members []Profile) Plan {
	if a.Seed {
		return Plan{Step: Stuck, Reason: fmt.Sprintf(
			"this node holds restored data, but %s at %s is in a cluster already, which is left as it is: "+
				"restored data starts a new cluster, so name only new and empty nodes in --join, or leave --join out",
			membership.NameOf(members[0].ID), members[0].Address)}
	}
	if a.Former != "" {
		members = slices.DeleteFunc(members, func(p Profile) bool { return p.ClusterID != a.Former })
		if len(members) == 0 {
			return waitFor("the nodes that answer are in another cluster than this one was: to join them, empty the data directory")
		}
	}
	newest := view.Newest(members[0].ClusterID).Generation()
	if a.Former != "" && newest > a.FormerGeneration {
		return Plan{Step: Stuck, Reason: "a standby site was promoted by force without this node: move its data directory away, and start it with --standby"}
	}
	cluster := members[0].ClusterID
	members = slices.DeleteFunc(members, func(p Profile) bool { return p.ClusterID == cluster && p.Lineage.Generation() < newest })
	var leader *Profile
	for _, p := range members {
		switch {
		case p.Settled.Members.Has(a.ID):
			return Plan{Step: Settle, Other: p}
		case p.Leading && leader != nil && leader.ClusterID != p.ClusterID:
			return waitFor("%s and %s lead different clusters", membership.NameOf(leader.ID), membership.NameOf(p.ID))
		case p.Leading && (leader == nil || p.Log.Compare(leader.Log) > 0):
			leader = &p
		}
	}
	if leader != nil && a.Standby && leader.Rules < StandbyRules {
		return waitFor("the leader, %s, runs a release that has no standbys: upgrade it", membership.NameOf(leader.ID))
	}
	if leader != nil {
		return Plan{Step: Apply, Other: *leader}
	}
	if census := TakeCensus(cluster, a.Profile, view); census.Hopeless() {
		return Plan{Step: Stuck, Reason: census.Advice()}
	}
	return waitFor("the cluster has no leader")
}

// planFounding founds a cluster only when all nodes propose the same one, and then on just one of them.
// The others find themselves in its configuration.
func (a Applicant) planFounding(all []Profile) Plan {
	slices.SortFunc(all, func(p, q Profile) int { return strings.Compare(p.ID, q.ID) })
	plan := Plan{Expect: a.Expect}
	founder, seeds := all[0], 0
	for i, p := range all {
		if i > 0 && membership.NameOf(p.ID) == membership.NameOf(all[i-1].ID) {
			return Plan{Step: Stuck, Reason: fmt.Sprintf("two nodes are named %s: give each its own --id", membership.NameOf(p.ID))}
		}
		if p.Seed {
			founder, seeds = p, seeds+1
		}
		plan.Founders, plan.Proposal = append(plan.Founders, p.Peer), append(plan.Proposal, p.ID)
	}
	if seeds > 1 {
		return Plan{Step: Stuck, Reason: "more than one node holds restored data: keep one, and empty the others"}
	}
	if len(all) < a.Expect {
		return waitFor("%d of the %d expected nodes are here", len(all), a.Expect)
	}
	// A short --join list may name only emptied members of a larger cluster, whose others still have a majority.
	if len(all) < 3 && len(a.Join) > 0 && seeds == 0 && !a.Listened {
		return waitFor("it listens for a cluster that knows this address")
	}
	for _, p := range all {
		if p.ID != a.ID && !slices.Equal(p.Proposal, plan.Proposal) {
			plan.Reason = membership.NameOf(p.ID) + " does not yet see the same nodes"
			return plan
		}
	}
	if founder.ID != a.ID {
		plan.Reason = membership.NameOf(founder.ID) + " is about to found the cluster"
		return plan
	}
	if plan.Step = Found; a.Seed {
		plan.Founders = []link.Peer{a.Peer} // The others vote once they hold its data.
	}
	return plan
}
