package health

import (
	"cmp"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
)

// Cluster returns what is wrong with a cluster as one node sees it. leaderless says why it has no leader, if it has none.
func Cluster(status cluster.Status, leaderless string, sql *report.SQL) []report.Problem {
	var f findings
	switch {
	case status.Role == cluster.RoleForming:
		f.node = status.Name
		f.add("no-leader", report.Critical, "Start the other nodes, and check their --join lists and secret.",
			"%s is still forming a cluster, and serves no clients: %s.", status.Name, cmp.Or(status.Waiting, leaderless))
	case status.Role == cluster.RoleSuperseded:
		f.node = status.Name
		f.add("superseded", report.Critical, "See docs/disaster-recovery.md.", "%s is superseded: %s.", status.Name, cmp.Or(status.Waiting, leaderless))
	case leaderless != "":
		f.add("no-leader", report.Critical, "Bring a majority of the nodes back.", "The cluster has no leader, and serves no clients: %s.", leaderless)
	}
	f.members(status)
	if f.node = ""; sql != nil && sql.Error != "" {
		severity, consequence := report.Warning, "falls behind"
		if sql.Mode == "sync" {
			severity, consequence = report.Critical, "holds up all confirmations"
		}
		f.add("sql-down", severity, "Check the database, and the settings under [sql].", "The SQL store cannot be written, and %s: %.300s", consequence, sql.Error)
	}
	return f.problems
}

const farBehind = 10_000 // log entries

func (f *findings) members(status cluster.Status) {
	voters, sound := 0, 0
	for _, m := range status.Members {
		if f.node = m.Name; m.Voter {
			voters++
		}
		switch {
		case !m.Reachable:
			f.add("node-down", report.Warning, `Restart it, or replace it with "ferry node replace".`, "%s does not answer.", m.Name)
			continue
		case m.Role == cluster.RoleHealing || m.Role == cluster.RoleLearner:
			f.add("node-not-ready", report.Warning, "It votes once it has caught up. Its /readyz says what it waits for.",
				"%s is catching up (%s), and is %d log entries behind.", m.Name, m.Role, m.Lag)
			continue
		case m.Lag > farBehind && m.Voter:
			f.add("node-lagging", report.Warning, "Check its disk and its network.", "%s is %d log entries behind the leader.", m.Name, m.Lag)
		}
		if m.Voter {
			sound++
		}
	}
	if f.node = ""; status.Serving && sound < voters && sound <= voters/2+1 {
		f.add("no-spare-node", report.Critical, "Bring the missing node back, and restart no other until then.",
			"Only %d of the %d voters are sound, so the cluster would stop if one more failed.", sound, voters)
	}
}
