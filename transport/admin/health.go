package admin

import (
	"cmp"
	"fmt"
	"net/http"

	"github.com/ferrymq/ferry/cluster"
)

func probe(w http.ResponseWriter, ok bool, yes, no string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if !ok {
		w.WriteHeader(http.StatusServiceUnavailable)
		yes = no
	}
	_, _ = fmt.Fprintln(w, yes)
}

func (s *Server) healthz(w http.ResponseWriter, _ *http.Request) {
	probe(w, s.node.Status().Role != cluster.RoleStopped, "ok", "the node has stopped")
}

func (s *Server) readyz(w http.ResponseWriter, _ *http.Request) {
	status := s.node.Status()
	probe(w, status.Ready, "ready", "not ready: "+cmp.Or(status.Waiting, string(status.Role)))
}

func (s *Server) leader(w http.ResponseWriter, _ *http.Request) {
	b := s.leading()
	if b != nil && b.Held() {
		probe(w, false, "", "the leader of a cluster that is held")
		return
	}
	probe(w, b != nil, "leader", "not the leader")
}

func whyNoLeader(status cluster.Status) string {
	reachable, voters := countVoters(status)
	if reachable <= voters/2 && voters > 0 {
		return fmt.Sprintf("%s reaches %d of the %d voters, and a majority is needed", status.Name, reachable, voters)
	}
	return cmp.Or(status.Waiting, "an election is under way")
}

func countVoters(status cluster.Status) (reachable, all int) {
	for _, m := range status.Members {
		if m.Voter {
			all++
			if m.Reachable {
				reachable++
			}
		}
	}
	return reachable, all
}
