package roster

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/cluster/internal/link"
	"github.com/ferrymq/ferry/cluster/internal/membership"
)

// Census accounts for every voter of a cluster.
type Census struct {
	Present []string // names of the voters that answer
	Lost    []string // of those whose name now belongs to an emptied or damaged node
	Absent  []string
	Best    Profile // the voter with the best log
}

// TakeCensus counts the voters that self, or the node with the best log, knows of.
func TakeCensus(cluster string, self Profile, view View) Census {
	nodes := append(view.Others(self.ID), self)
	var newest Profile
	for _, p := range nodes {
		if p.ClusterID == cluster && p.Log.Compare(newest.Log) > 0 {
			newest = p
		}
	}
	voters := slices.Clone(newest.Voters)
	for _, own := range self.Voters {
		if !slices.ContainsFunc(voters, func(v link.Peer) bool { return v.ID == own.ID }) {
			voters = append(voters, own)
		}
	}
	var c Census
	for _, voter := range voters {
		c.count(voter.ID, cluster, nodes)
	}
	return c
}

func (c *Census) count(id, cluster string, nodes []Profile) {
	name := membership.NameOf(id)
	if i := slices.IndexFunc(nodes, func(p Profile) bool { return p.ID == id }); i >= 0 {
		c.Present = append(c.Present, name)
		if nodes[i].Log.Compare(c.Best.Log) > 0 {
			c.Best = nodes[i]
		}
	} else if slices.ContainsFunc(nodes, func(p Profile) bool {
		return membership.NameOf(p.ID) == name && (p.ClusterID == "" || p.ClusterID == cluster)
	}) {
		c.Lost = append(c.Lost, name)
	} else {
		c.Absent = append(c.Absent, name)
	}
}

func (c Census) majority() int {
	return membership.Majority(len(c.Present) + len(c.Lost) + len(c.Absent))
}

// Hopeless reports whether so many voters have lost their data that no leader can be elected again.
func (c Census) Hopeless() bool {
	return len(c.Lost) > 0 && len(c.Present)+len(c.Absent) < c.majority()
}

// Advice tells the operator of a hopeless cluster what to do.
func (c Census) Advice() string {
	survivor := "a node that kept its data"
	if c.Best.ID != "" {
		survivor = membership.NameOf(c.Best.ID)
	}
	return fmt.Sprintf("the majority is lost with the data of %s: stop all nodes, run 'ferry recover' on %s, and empty the others",
		strings.Join(c.Lost, " and "), survivor)
}

// Floor returns the least log that is sure to hold all that self ever confirmed, although its own may not.
// That is the best log of all voters, because what self confirmed was committed only with another of them.
// It is also the log of the node that led self's last term, if that has run ever since.
func Floor(self Profile, term uint64, view View) (floor journal.Position, known bool) {
	if c := TakeCensus(self.ClusterID, self, view); len(c.Absent) == 0 && len(c.Present) >= c.majority() {
		return c.Best.Log, true
	}
	for _, p := range view.Others(self.ID) {
		if p.ClusterID == self.ClusterID && p.Led != 0 && p.Led >= term {
			return p.Log, true
		}
	}
	return floor, false
}
