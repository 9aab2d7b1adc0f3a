package admin

import (
	"net/http"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/transport/admin/api"
)

const apiRoot = "/api/v1/"

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", s.healthz)
	mux.HandleFunc("GET /readyz", s.readyz)
	mux.HandleFunc("GET /leader", s.leader)
	mux.Handle("GET /metrics", s.metrics())
	mux.HandleFunc("GET /{$}", consolePage)
	mux.HandleFunc("GET /console/{file...}", consoleFile)
	s.compatRoutes(mux)
	var index api.List[string]
	add := func(route string, serve endpoint) {
		pattern := strings.Replace(route, " ", " "+apiRoot, 1)
		index.Items = append(index.Items, pattern)
		mux.Handle(pattern, s.handler(serve))
	}
	for route, serve := range s.clusterEndpoints() {
		add(route, serve)
	}
	for route, serve := range s.brokerEndpoints() {
		add(route, s.onLeader(serve))
	}
	for route, serve := range s.historyEndpoints() {
		add(route, s.onLeader(serve))
	}
	slices.Sort(index.Items)
	mux.Handle("GET "+apiRoot+"{$}", s.handler(func(*request) (any, error) { return index, nil }))
	return mux
}

func (s *Server) clusterEndpoints() map[string]endpoint {
	return map[string]endpoint{
		"GET status":              s.status,
		"GET node":                s.nodeStatus,
		"GET node/digest":         forOperators(s.digest),
		"GET nodes/{name}":        s.onNamedNode(s.nodeStatus),
		"GET nodes/{name}/digest": forOperators(s.onNamedNode(s.digest)),
		"GET nodes/{name}/check":  s.onLeader(s.check),
		"DELETE nodes/{name}":     forOperators(s.onLeader(s.removeNode)),
		"POST failover":           forOperators(s.onLeader(s.failover)),
		"POST promote":            forOperators(s.promote),
		"POST failover/kill":      forOperators(s.onLeader(s.kill)),
		"GET backup":              forBackups(s.onStandbyOrLeader(s.backup)),
		"POST backup/stored":      forBackups(s.onLeader(s.backupStored)),
		"POST release":            forOperators(s.onLeader(s.release)),
	}
}

func (s *Server) brokerEndpoints() map[string]endpoint {
	return map[string]endpoint{
		"GET destinations":        listDestinations,
		"GET subscriptions":       list((*broker.Admin).ListSubscriptions),
		"GET consumers":           list((*broker.Admin).ListConsumers),
		"GET connections":         list((*broker.Admin).ListConnections),
		"GET xa":                  list((*broker.Admin).ListBranches),
		"GET chart":               s.chart,
		"GET deadletters":         listDeadLetters,
		"GET message":             oneMessage,
		"POST remove":             s.removeAll,
		"POST assign":             s.assign,
		"GET why":                 s.why,
		"GET bridges":             s.listBridges,
		"POST bridges/reclaim":    s.reclaimBridge,
		"GET messages":            browse(false),
		"GET scheduled":           browse(true),
		"GET messages/body":       messageBody,
		"POST messages":           s.send,
		"POST move":               s.change(api.Move),
		"POST delete":             s.change(api.Delete),
		"POST purge":              s.change(api.Purge),
		"POST replay":             s.change(api.Replay),
		"POST scheduled/cancel":   s.change(api.Cancel),
		"POST pause":              s.setPaused(true),
		"POST resume":             s.setPaused(false),
		"POST xa/commit":          s.settle(true),
		"POST xa/rollback":        s.settle(false),
		"DELETE destinations":     s.removeDestination,
		"DELETE connections/{id}": s.disconnect,
	}
}
