package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	auditRoute = "/link/audit"
	// maxPassedActs bounds the acts on their way to the leader, and so what a flood of failed logins costs a follower.
	maxPassedActs = 16
)

// audit records who changed what, in the log and for "ferry audit". The details are names and values in turn.
func (s *Server) audit(r *request, action string, details ...any) {
	s.log.Info("admin: "+action, append(details, "user", r.user.Name(), "from", r.credentials.RemoteAddress)...)
	act, facts := report.Act{Action: action}, []string{}
	for i := 0; i+1 < len(details); i += 2 {
		switch name, value := fmt.Sprint(details[i]), fmt.Sprint(details[i+1]); {
		case value == "":
		case name == "destination":
			act.Target = fullName(value)
		default:
			facts = append(facts, fmt.Sprintf("%s=%q", name, value))
		}
	}
	act.Detail = strings.Join(facts, " ")
	s.record(r.user.Name(), r.credentials.RemoteAddress, act)
}

// auditRefusal records a request that was refused for its login or its rights.
func (s *Server) auditRefusal(r *request, err error) {
	act := report.Act{Refused: true, Detail: err.Error(), Action: fmt.Sprintf("%s %.200s", r.Method, strings.TrimPrefix(r.URL.Path, apiRoot))}
	switch status := statusOf(err); {
	case status == http.StatusUnauthorized && r.credentials.User != "":
		s.record(r.credentials.User, r.credentials.RemoteAddress, report.Act{Action: "log in", Refused: true, Detail: act.Detail})
	case status == http.StatusForbidden:
		var target struct{ Destination string }
		if json.Unmarshal(r.body, &target) != nil || target.Destination == "" {
			target.Destination = r.parameter("destination")
		}
		act.Target = fullName(target.Destination)
		s.record(r.user.Name(), r.credentials.RemoteAddress, act)
	}
}

func fullName(name string) string {
	if name == "" || strings.Contains(name, "://") {
		return name
	}
	return message.ParseDestination(name).String()
}

// record has the leader keep an act. Without one, only this node's log has it.
func (s *Server) record(user, address string, act report.Act) {
	act.By = report.Client{Protocol: "admin", Address: address, User: user}
	if b := s.leading(); b != nil {
		b.Audit(act)
		return
	}
	if s.passedActs.Add(1) > maxPassedActs {
		s.passedActs.Add(-1)
		return
	}
	go func() {
		defer s.passedActs.Add(-1)
		ctx, cancel := context.WithTimeout(context.Background(), leaderWait)
		defer cancel()
		for !s.passAct(ctx, act) && pause(ctx, 4*leaderPoll) {
		}
	}()
}

func (s *Server) passAct(ctx context.Context, act report.Act) (recorded bool) {
	leader := s.node.Status().Leader
	body, err := json.Marshal(act)
	if leader == "" || err != nil {
		return false
	}
	request, err := http.NewRequestWithContext(context.WithValue(ctx, memberKey{}, leader), http.MethodPost, "http://"+leader+auditRoute, bytes.NewReader(body))
	if err != nil {
		return false
	}
	response, err := s.peers.requests.RoundTrip(request)
	if err != nil {
		return false
	}
	_ = response.Body.Close() // It is empty.
	return response.StatusCode != http.StatusMisdirectedRequest
}

// takeAct serves auditRoute.
func (s *Server) takeAct(w http.ResponseWriter, r *http.Request) {
	var act report.Act
	switch b := s.leading(); {
	case json.NewDecoder(r.Body).Decode(&act) != nil:
		w.WriteHeader(http.StatusBadRequest)
	case b == nil:
		w.WriteHeader(http.StatusMisdirectedRequest)
	default:
		b.Audit(act)
	}
}

func listActs(r *request) (any, error) {
	s, err := r.search()
	if err != nil {
		return nil, err
	}
	refused, err := r.truth("refused")
	if err != nil {
		return nil, err
	}
	return r.admin.History().Audit(r.Context(), report.AuditQuery{
		User: r.parameter("user"), Destination: s.Destination, RefusedOnly: refused, Since: s.Since, Until: s.Until, Limit: s.Limit,
	})
}
