package admin

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/transport/admin/api"
)

const (
	membershipTimeout = 30 * time.Second
	statusWait        = time.Second            // for an election, before saying that there is no leader
	killDelay         = 100 * time.Millisecond // lets the answer out first
)

// status prefers the leader's view, which knows each member's lag, but answers without one too.
func (s *Server) status(r *request) (any, error) {
	return s.awaitLeader(r, statusWait, s.localStatus, s.localStatus)
}

func (s *Server) localStatus(r *request) (any, error) {
	status := s.clusterStatus()
	status.Problems, status.Panels = s.problems(&status, r.user), s.watch.panelsFor(r.user)
	status.Viewer = api.Viewer{
		Name: r.user.Name(), Operates: r.user.MayOperate(), Watches: r.user.MayWatch(),
		Sends: r.user.MayAny(access.Write), Administers: r.user.MayAny(access.Admin),
	}
	return status, nil
}

func (s *Server) clusterStatus() api.Status {
	status := api.Status{Status: s.node.Status(), SQL: s.sqlStatus()}
	status.Serving = s.leading() != nil
	if !status.Serving {
		status.Waiting = whyNoLeader(status.Status)
	}
	var urls []string
	for _, m := range status.Members {
		if len(m.ClientURLs) > 0 {
			secure := slices.IndexFunc(m.ClientURLs, func(url string) bool { return strings.HasPrefix(url, "ssl://") })
			urls = append(urls, m.ClientURLs[max(secure, 0)])
		}
	}
	if len(urls) > 0 {
		status.FailoverURL = "failover:(" + strings.Join(urls, ",") + ")"
	}
	return status
}

func (s *Server) nodeStatus(*request) (any, error) { return s.node.Status(), nil }

func (s *Server) digest(*request) (any, error) {
	index, sum := s.node.Digest()
	return api.Digest{Name: s.node.Status().Name, Index: index, Sum: sum}, nil
}

func (s *Server) check(r *request) (any, error) {
	name := r.PathValue("name")
	if err := checkMember(s.node.Status(), name); err != nil {
		return nil, err
	}
	if reason := s.node.SafeToRestart(name); reason != nil {
		return api.Check{Reason: reason.Error()}, nil
	}
	return api.Check{Safe: true}, nil
}

func (s *Server) removeNode(r *request) (any, error) {
	ctx, cancel := context.WithTimeout(r.Context(), membershipTimeout)
	defer cancel()
	name := r.PathValue("name")
	if err := s.node.Remove(ctx, name); err != nil {
		return nil, err
	}
	s.audit(r, "removed a node", "node", name)
	return done, nil
}

func (s *Server) failover(r *request) (any, error) {
	var asked api.Failover
	if err := r.decode(&asked); err != nil {
		return nil, err
	}
	own := s.node.Status().Name
	if asked.To == own {
		return api.Leader{Name: own}, nil
	}
	ctx, cancel := context.WithTimeout(r.Context(), membershipTimeout)
	defer cancel()
	if err := s.node.Handover(ctx, asked.To); err != nil {
		return nil, err
	}
	s.audit(r, "handed leadership over")
	for deadline := time.Now().Add(leaderWait); time.Now().Before(deadline) && pause(ctx, leaderPoll); {
		if leader := s.node.Status().Leader; leader != "" && leader != own {
			return api.Leader{Name: leader}, nil
		}
	}
	return nil, refuse(http.StatusServiceUnavailable, "%s stepped down, but no other node has taken over", own)
}

func (s *Server) kill(r *request) (any, error) {
	if s.config.Kill == nil {
		return nil, refuse(http.StatusForbidden, "only a node of ferry dev can be killed this way")
	}
	s.audit(r, "killing this node")
	time.AfterFunc(killDelay, s.config.Kill)
	return api.Leader{Name: s.node.Status().Name}, nil
}
