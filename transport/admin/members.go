package admin

import (
	"context"
	"encoding/gob"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/transport/admin/internal/health"
)

const memberTimeout = 5 * time.Second

// memberReport is the leader's copy of a selfReport.
type memberReport struct {
	selfReport
	// difference was worked out when the leader's own settings had the sum comparedWith.
	difference   []report.Problem
	comparedWith string
}

// linkRoutes adds what only members ask of each other. It needs no login, since the link has the cluster's secret.
func (s *Server) linkRoutes(others http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", others)
	mux.HandleFunc("POST "+auditRoute, s.takeAct)
	for name, answer := range map[string]func(*http.Request) any{
		"report":   func(*http.Request) any { own, _ := s.watch.report(); return own },
		"charts":   s.chartsSince,
		"settings": func(*http.Request) any { _, settings := s.watch.report(); return settings },
	} {
		mux.HandleFunc("GET /link/"+name, func(w http.ResponseWriter, r *http.Request) {
			_ = gob.NewEncoder(w).Encode(answer(r)) // The member asks again.
		})
	}
	return mux
}

// fetch gets one of the linkRoutes. A member of an earlier release has none of them.
func (p peers) fetch(ctx context.Context, member, route string, into any) error {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, memberKey{}, member), memberTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+member+"/link/"+route, nil)
	if err != nil {
		return err
	}
	response, err := p.polls.RoundTrip(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answered %s", member, response.Status)
	}
	return gob.NewDecoder(response.Body).Decode(into)
}

// otherMembers returns the names of the members that this node reaches.
func (s *Server) otherMembers() (names []string) {
	status := s.node.Status()
	for _, m := range status.Members {
		if m.Reachable && m.Name != status.Name {
			names = append(names, m.Name)
		}
	}
	return names
}

// askMembers has the leader learn each member's own problems, and how its settings differ.
func (s *Server) askMembers(ctx context.Context) {
	reports := map[string]memberReport{}
	if s.leading() != nil {
		var mu sync.Mutex
		var asking sync.WaitGroup
		for _, name := range s.otherMembers() {
			asking.Go(func() {
				if answer, err := s.askMember(ctx, name); err == nil {
					mu.Lock()
					defer mu.Unlock()
					reports[name] = answer
				}
			})
		}
		asking.Wait()
	}
	s.watch.mu.Lock()
	defer s.watch.mu.Unlock()
	s.watch.members = reports
}

func (s *Server) askMember(ctx context.Context, name string) (memberReport, error) {
	own, settings := s.watch.report()
	answer := memberReport{comparedWith: own.SettingsSum}
	if err := s.peers.fetch(ctx, name, "report", &answer.selfReport); err != nil {
		return answer, err
	}
	s.watch.mu.Lock()
	last := s.watch.members[name]
	s.watch.mu.Unlock()
	switch {
	case answer.SettingsSum == own.SettingsSum, answer.SettingsSum == "", own.SettingsSum == "":
	case answer.SettingsSum == last.SettingsSum && answer.comparedWith == last.comparedWith:
		answer.difference = last.difference
	default:
		var theirs report.Settings
		if err := s.peers.fetch(ctx, name, "settings", &theirs); err != nil {
			return answer, err
		}
		answer.difference = health.Difference(s.node.Status().Name, name, settings.Values, theirs.Values)
	}
	return answer, nil
}
