package admin

import (
	"encoding/xml"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/transport/admin/internal/activemq"
	"github.com/ferrymq/ferry/transport/admin/internal/jolokia"
	"github.com/ferrymq/ferry/transport/admin/internal/rest"
)

// Where ActiveMQ has its Jolokia agent, its REST API and its XML pages.
const (
	jolokiaRoot = "/api/jolokia"
	restRoot    = "/api/message"
	pagesRoot   = "/admin/xml/"
)

// compatRoutes adds the interfaces that tools written for ActiveMQ use.
func (s *Server) compatRoutes(mux *http.ServeMux) {
	for _, tail := range []string{"", "/{path...}"} {
		mux.Handle("GET "+jolokiaRoot+tail, s.handler(s.jolokia))
		mux.Handle("POST "+jolokiaRoot+tail, s.handler(s.jolokia))
		mux.Handle("POST "+restRoot+tail, s.handler(s.onLeader(s.restSend)))
		mux.Handle("GET "+restRoot+tail, s.handler(changing(s.onLeader(s.restReceive))))
		mux.Handle("DELETE "+restRoot+tail, s.handler(s.onLeader(s.restReceive)))
	}
	for name, page := range activemq.Pages {
		mux.Handle("GET "+pagesRoot+name, s.handler(s.onLeader(func(r *request) (any, error) {
			r.answer.Header().Set("Content-Type", "text/xml; charset=utf-8")
			encoder := xml.NewEncoder(r.answer)
			encoder.Indent("", "  ")
			return nil, encoder.Encode(page(s.site(r)))
		})))
	}
}

func isCompatRoute(r *http.Request) bool {
	return slices.ContainsFunc([]string{jolokiaRoot, restRoot, pagesRoot}, func(root string) bool { return strings.HasPrefix(r.URL.Path, root) })
}

func isBrowser(r *http.Request) bool {
	return r.Header.Get("Sec-Fetch-Site") != "" || strings.HasPrefix(r.UserAgent(), "Mozilla/")
}

// isToolOrigin admits the Origin that scripts make up because ActiveMQ demands one, such as "localhost".
func (s *Server) isToolOrigin(r *http.Request, origin string) bool {
	if !isCompatRoute(r) || isBrowser(r) {
		return false
	}
	if parsed, err := url.Parse(origin); err == nil && parsed.Host != "" {
		origin = parsed.Host
	}
	host := hostOf(origin)
	if address, err := netip.ParseAddr(host); err == nil {
		return address.IsLoopback() || address.IsUnspecified() || host == hostOf(r.Host)
	}
	return host == hostOf(r.Host) || s.hosts[host]
}

// changing is for a GET that has an effect. It is not repeated, and since any page can make a browser
// ask for an image without saying where from, a browser has to show that this port's own page is asking.
func changing(serve endpoint) endpoint {
	return func(r *request) (any, error) {
		if r.Method == http.MethodHead {
			return nil, refuse(http.StatusMethodNotAllowed, "this changes something, so it takes GET and not HEAD")
		}
		if isBrowser(r.Request) && r.Header.Get("Sec-Fetch-Site")+r.Header.Get("Origin")+r.Header.Get("X-Requested-With") == "" {
			return nil, refuse(http.StatusForbidden, "this changes something, so a browser must add the header Origin or X-Requested-With")
		}
		r.changes = true
		return serve(r)
	}
}

func (s *Server) jolokia(r *request) (any, error) {
	agent := &jolokia.Agent{Version: s.config.Version, StatusOf: statusOf}
	call := jolokia.FromURL(r.PathValue("path"), r.URL.Query())
	if r.Method == http.MethodPost {
		var err error
		if call, err = jolokia.FromBody(r.body, r.URL.Query()); err != nil {
			return agent.Failure(err), nil
		}
	}
	if !call.NeedsBeans() {
		return agent.Answer(call), nil
	}
	serve := s.onLeader(func(r *request) (any, error) {
		site := s.site(r)
		agent.Beans = site.Beans
		agent.Changed = func(bean jolokia.Name, operation string, err error) {
			if site.Forget(); err == nil && activemq.Changes(operation) {
				s.audit(r, "ran a Jolokia operation", "bean", bean.String(), "operation", operation)
			}
		}
		return agent.Answer(call), nil
	})
	if call.Changes() && r.Method != http.MethodPost {
		serve = changing(serve)
	}
	return serve(r)
}

func (s *Server) site(r *request) *activemq.Site {
	status := s.node.Status()
	facts := activemq.Facts{
		Name: r.broker.Name(), ID: r.broker.BrokerID(), Version: s.config.Version, Started: s.started,
		StoreUsed: status.Disk.Used, StoreLimit: status.Disk.Used + max(status.Disk.Free-status.Disk.Reserve, 0),
		MemoryLimit: s.config.Memory.Limit(),
	}
	holders, _ := s.holders(status.CacheBytes)
	for _, h := range holders {
		facts.MemoryUsed += h.used
	}
	if limit := r.broker.Limits().MaxStoreSize; limit > 0 && limit < facts.StoreLimit {
		facts.StoreUsed, facts.StoreLimit = status.Disk.Live, limit
	}
	for _, m := range status.Members {
		if m.ID == status.ID {
			facts.URLs = m.ClientURLs
		}
	}
	// Probes restart what is not in good health, which would mend none of the other problems.
	own, _ := s.watch.report()
	facts.Worries = slices.DeleteFunc(slices.Clone(own.Problems), func(p report.Problem) bool { return p.Condition != "disk-full" })
	return &activemq.Site{Context: r.Context(), Admin: r.admin, Facts: facts}
}

func (r *request) caller() rest.Caller {
	return rest.Caller{User: r.user.Name(), Credentials: r.credentials}
}

// Unwrap lets the REST API flush a message to its client before it acknowledges it.
func (a *answer) Unwrap() http.ResponseWriter { return a.ResponseWriter }

func (s *Server) restReceive(r *request) (any, error) {
	return nil, s.rest.Receive(r.Context(), r.answer, r.broker, r.caller(), rest.Parse(r.Request, r.PathValue("path"), r.body))
}

func (s *Server) restSend(r *request) (any, error) {
	call := rest.Parse(r.Request, r.PathValue("path"), r.body)
	if call.Unsubscribes() {
		s.rest.Unsubscribe(r.caller(), call)
		r.answer.WriteHeader(http.StatusOK)
		return nil, nil
	}
	m, err := call.Message()
	if err == nil {
		err = r.admin.Send(r.Context(), m)
	}
	if err != nil {
		return nil, err
	}
	r.answer.Header().Set("Content-Type", "text/plain; charset=utf-8")
	r.answer.Header()["messageID"] = []string{m.MessageID()}
	_, err = io.WriteString(r.answer, "Message sent")
	return nil, err
}
