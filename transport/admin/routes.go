package admin

import (
	"net/http"
	"strings"
)

const apiRoot = "/api/v1/"

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", s.healthz)
	mux.HandleFunc("GET /readyz", s.readyz)
	mux.HandleFunc("GET /leader", s.leader)
	mux.HandleFunc("GET /{$}", s.consolePage)
	mux.HandleFunc("GET /console/{file}", consoleFile)

	endpoints := map[string]endpoint{
		"GET status":              s.status,
		"GET node":                s.nodeStatus,
		"GET node/digest":         forOperators(s.digest),
		"GET nodes/{name}":        s.onNamedNode(s.nodeStatus),
		"GET nodes/{name}/digest": forOperators(s.onNamedNode(s.digest)),
		"GET nodes/{name}/check":  s.onLeader(s.check),
		"DELETE nodes/{name}":     forOperators(s.onLeader(s.removeNode)),
		"POST failover":           forOperators(s.onLeader(s.failover)),
		"POST failover/kill":      forOperators(s.onLeader(s.kill)),
		"GET backup":              forOperators(s.onLeader(s.backup)),
	}
	for route, serve := range endpoints {
		mux.Handle(strings.Replace(route, " ", " "+apiRoot, 1), s.handler(serve))
	}
	return mux
}
