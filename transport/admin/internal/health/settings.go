package health

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/report"
)

const (
	reloadFailed   = "reload-failed"
	restartNeeded  = "restart-needed"
	settingsDiffer = "settings-differ"

	maxNamedKeys = 8
)

// ShownTo reports whether a user may know of a problem. Those about settings name users and destinations.
func ShownTo(user *access.User, p *report.Problem) bool {
	return user.MayWatch() || !slices.Contains([]string{reloadFailed, restartNeeded, settingsDiffer}, p.Condition)
}

// Difference names the keys in which a node's settings differ from the leader's. It returns nothing if none does.
func Difference(leader, node string, leaders, nodes map[string]string) []report.Problem {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(leaders)), maps.Keys(nodes))
	keys = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(keys))), func(key string) bool { return leaders[key] == nodes[key] })
	if len(keys) == 0 {
		return nil
	}
	var texts []string
	for _, key := range keys[:min(len(keys), maxNamedKeys)] {
		if report.IsSecret(leaders[key]) || report.IsSecret(nodes[key]) {
			texts = append(texts, key+" differs")
		} else {
			texts = append(texts, fmt.Sprintf("%s is %.80s there and %.80s on %s", key, cmp.Or(nodes[key], "not set"), cmp.Or(leaders[key], "not set"), leader))
		}
	}
	if more := len(keys) - len(texts); more > 0 {
		texts = append(texts, fmt.Sprintf("and %d more", more))
	}
	f := findings{node: node}
	f.add(settingsDiffer, report.Warning, "The leader's settings are the ones in force, so a failover would change them. Give all nodes the same file.",
		"The settings of %s differ from the leader's: %s.", node, strings.Join(texts, "; "))
	return f.problems
}
