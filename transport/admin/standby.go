package admin

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/transport/admin/api"
	"github.com/ferrymq/ferry/transport/admin/internal/health"
)

// promote is served by the node that is asked, since that says which site is meant.
func (s *Server) promote(r *request) (any, error) {
	var asked api.Promote
	if err := r.decode(&asked); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), membershipTimeout)
	defer cancel()
	var promotion api.Promotion
	var err error
	switch {
	case asked.DryRun && !asked.Force:
		return nil, refuse(http.StatusBadRequest, "only a forced promotion has a dry run")
	case asked.DryRun:
		promotion.Takeover = new(cluster.Takeover)
		*promotion.Takeover, err = s.node.PlanTakeover(ctx)
	case asked.Force:
		s.audit(r, "asked to promote this site by force")
		promotion.Takeover = new(cluster.Takeover)
		*promotion.Takeover, err = s.node.TakeOver(ctx)
	default:
		s.audit(r, "asked to promote this site")
		err = s.node.Promote(ctx)
	}
	status := s.node.Status()
	if err != nil && status.Role == cluster.RoleSuperseded {
		return nil, refuse(http.StatusConflict, "%s", status.Waiting)
	}
	promotion.Leader = status.Leader
	for _, m := range status.Members {
		if m.Standby {
			promotion.Standbys = append(promotion.Standbys, m.Name)
		} else if m.Voter {
			promotion.Voters = append(promotion.Voters, m.Name)
		}
	}
	return promotion, err
}

// onStandbyOrLeader lets a standby serve a request from its own copy, which spares the main site and works without it.
func (s *Server) onStandbyOrLeader(serve endpoint) endpoint {
	onLeader := s.onLeader(serve)
	return func(r *request) (any, error) {
		if !fromMember(r.Request) && s.node.Status().Role == cluster.RoleStandby {
			return serve(r)
		}
		return onLeader(r)
	}
}

// standbysKnownTo returns the standbys whose lag a node can vouch for: all on the leader, and on a standby itself.
func standbysKnownTo(status cluster.Status) []cluster.Member {
	return slices.DeleteFunc(slices.Clone(status.Members), func(m cluster.Member) bool {
		return !m.Standby || !status.Serving && m.ID != status.ID
	})
}

func (s *scrape) standbys(status cluster.Status) {
	s.add("node_standby", "Whether this node is a standby.", oneIf(status.Role == cluster.RoleStandby))
	s.add("node_superseded", "Whether a forced promotion has left this node behind.", oneIf(status.Role == cluster.RoleSuperseded))
	for _, m := range standbysKnownTo(status) {
		s.add("standby_lag_seconds", "The age of the oldest entry that a standby lacks or, on itself, for how long it has heard no leader.", m.LagSeconds, "member", m.Name)
		s.add("standby_lag_messages", "Messages that a standby lacks.", float64(m.LagMessages), "member", m.Name)
	}
}

// watchStandbys has the standbys' lag, and the cluster's own warnings, shown in the status and the console.
func (s *Server) watchStandbys() {
	s.Watch(func() []report.Problem {
		status := s.node.Status()
		return append(health.Warnings(status), health.Standbys(status, standbysKnownTo(status))...)
	})
	s.Show(func(*access.User) *report.Panel {
		panel := &report.Panel{
			Title: "Standbys", Columns: []string{"Standby", "State", "Seconds behind", "Messages behind"},
			Note: "A forced promotion would lose what the best standby is behind by.",
		}
		for _, m := range standbysKnownTo(s.node.Status()) {
			panel.Rows = append(panel.Rows, []string{m.Name, standbyState(m), fmt.Sprintf("%.2f", m.LagSeconds), fmt.Sprint(m.LagMessages)})
		}
		if len(panel.Rows) == 0 {
			return nil
		}
		return panel
	})
}

func standbyState(m cluster.Member) string {
	switch {
	case !m.Reachable:
		return "unreachable"
	case m.Voter:
		return "still votes"
	case m.Ready:
		return "in step"
	}
	return "behind"
}
