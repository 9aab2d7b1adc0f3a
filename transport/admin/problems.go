package admin

import (
	"maps"
	"slices"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/admin/api"
	"github.com/ferrymq/ferry/transport/admin/internal/health"
)

// problems is the one list behind the status, the console's first screen and the metrics, gravest first.
func (s *Server) problems(status *api.Status, user *access.User) []report.Problem {
	var leaderless string
	if !status.Serving {
		leaderless = status.Waiting
	}
	all := append(health.Cluster(status.Status, leaderless, status.SQL), s.watch.problems()...)
	all = slices.DeleteFunc(all, func(p report.Problem) bool {
		return !health.ShownTo(user, &p) || p.Destination != "" && !user.MaySee(message.ParseDestination(p.Destination))
	})
	if b := s.leading(); b != nil {
		all = append(all, b.Admin(user).Problems()...)
	}
	report.Rank(all)
	return append([]report.Problem{}, all...)
}

// problems returns those that the nodes found by themselves. One that several of them report is given once.
func (w *watch) problems() []report.Problem {
	w.mu.Lock()
	defer w.mu.Unlock()
	all := slices.Clone(w.own.Problems)
	for _, name := range slices.Sorted(maps.Keys(w.members)) {
		for _, p := range slices.Concat(w.members[name].Problems, w.members[name].difference) {
			if !slices.ContainsFunc(all, func(known report.Problem) bool { return known.Text == p.Text }) {
				all = append(all, p)
			}
		}
	}
	return all
}

// watched adds the figures behind a node's own problems and, on the leader, the whole cluster's problems.
func (s *Server) watched(now *scrape, status *api.Status) {
	now.standbys(status.Status)
	_, settings := s.watch.report()
	now.add("failed_logins_total", "Logins that named a user and were denied here.", float64(s.config.Access.FailedLogins()))
	now.add("config_reload_failures_total", "Changes to the config file that were refused.", float64(settings.Failures))
	now.add("config_last_reload_successful", "Whether the config file as it is now has been taken over.", oneIf(settings.Error == ""))
	if end := s.certificateEnd(); !end.IsZero() {
		now.add("tls_certificate_expiry_timestamp_seconds", "When the node's certificate chain expires.", float64(end.Unix()))
	}
	if !status.Serving {
		return
	}
	type kind struct {
		condition string
		severity  report.Severity
	}
	counts := map[kind]int{{"no-leader", report.Critical}: 0} // so that the metric exists on a sound cluster
	for _, p := range s.problems(status, nil) {
		counts[kind{p.Condition, p.Severity}] += max(p.Others, 1)
	}
	for k, n := range counts {
		now.add("problems", `The problems that "ferry status" lists.`, float64(n), "condition", k.condition, "severity", string(k.severity))
	}
}

// destinationProblems is for a user who has logged in, since it names destinations.
func (s *scrape) destinationProblems(problems []report.Problem) {
	seen := map[[2]string]bool{}
	for _, p := range problems {
		if key := [2]string{p.Condition, p.Destination}; p.Destination != "" && !seen[key] && len(p.Destination) <= maxLabelLength && isPrintable(p.Destination) {
			seen[key] = true
			s.add("destination_problem", `The problems for which "ferry status" names a destination.`, 1,
				"condition", p.Condition, "severity", string(p.Severity), "destination", p.Destination)
		}
	}
}
