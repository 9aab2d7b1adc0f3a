package cluster

import (
	"fmt"
	"slices"

	"github.com/ferrymq/ferry/cluster/internal/membership"
	"github.com/ferrymq/ferry/cluster/internal/roster"
)

// warnings returns what an operator should mend although the node works.
func (r *reviewer) warnings(members membership.Members, view roster.View) (warnings []string) {
	g := r.replica.group
	if voters := len(members.Voters()); voters > r.listed {
		warnings = append(warnings, fmt.Sprintf("the cluster has %d voters, but --join and --expect count only %d: "+
			"nodes that are emptied while the others are down could found a second cluster, so list every voter in --join", voters, r.listed))
	}
	for _, m := range members {
		if s := view.At(m.Address); s.Reachable && s.Profile.ClusterID != "" && s.Profile.ClusterID != g.ClusterID {
			warnings = append(warnings, fmt.Sprintf("the node at %s, the address of %s, is in another cluster: "+
				"clients that know both may be served by either", m.Address, m.Name()))
		}
	}
	return warnings
}

// warn logs each warning once, and keeps them for the status.
func (r *reviewer) warn(warnings []string) {
	before := r.replica.warnings.Swap(&warnings)
	for _, warning := range warnings {
		if before == nil || !slices.Contains(*before, warning) {
			r.replica.group.Logger.Warn(warning)
		}
	}
}
