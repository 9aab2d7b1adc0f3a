package admin

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/cluster"
)

// guard keeps other sites' pages from using an operator's browser against this port,
// whether they ask across sites or point a name of their own at its address.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
		header.Set("X-Content-Type-Options", "nosniff")
		header.Set("X-Frame-Options", "DENY")
		header.Set("Cache-Control", "no-store")
		origin := r.Header.Get("Origin")
		switch {
		case !s.knowsHost(r.Host):
			writeError(w, r, refuse(http.StatusForbidden,
				"this node is not known as %.100q: if that name is yours, add it to the admin port's allowed hosts", hostOf(r.Host)))
		case !isCrossSite(r), s.isToolOrigin(r, origin):
			next.ServeHTTP(w, r)
		case !s.isMemberOrigin(r, origin):
			writeError(w, r, refuse(http.StatusForbidden, "cross-site requests are refused"))
		case r.Method == http.MethodOptions:
			header.Set("Access-Control-Allow-Origin", origin)
			header.Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
			header.Set("Access-Control-Allow-Headers", "Authorization, Content-Type, X-Requested-With")
			header.Set("Access-Control-Max-Age", "600")
			w.WriteHeader(http.StatusNoContent)
		default:
			header.Set("Access-Control-Allow-Origin", origin)
			next.ServeHTTP(w, r)
		}
	})
}

func knownHosts(allowed []string) map[string]bool {
	hosts := map[string]bool{"": true, "localhost": true} // Only clients other than browsers send no host.
	if own, err := os.Hostname(); err == nil {
		hosts[hostOf(own)] = true
	}
	for _, host := range allowed {
		hosts[hostOf(host)] = true
	}
	return hosts
}

func hostOf(address string) string {
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	return strings.ToLower(strings.TrimSuffix(strings.Trim(address, "[]"), "."))
}

// knowsHost accepts any IP address, since no other site can be served from this node's.
func (s *Server) knowsHost(address string) bool {
	host := hostOf(address)
	if _, err := netip.ParseAddr(host); err == nil || s.hosts[host] || s.hosts["*"] {
		return true
	}
	return slices.ContainsFunc(s.node.Status().Members, func(m cluster.Member) bool { return hostOf(adminAddress(m)) == host })
}

func isCrossSite(r *http.Request) bool {
	switch r.Header.Get("Sec-Fetch-Site") {
	case "same-origin":
		return false // The browser's word holds behind a proxy that rewrites Host.
	case "", "none":
		origin := r.Header.Get("Origin")
		parsed, err := url.Parse(origin)
		return origin != "" && (err != nil || parsed.Host == "" || !strings.EqualFold(parsed.Host, r.Host))
	default:
		isLink := r.Method == http.MethodGet && r.URL.Path == "/" && r.Header.Get("Sec-Fetch-Dest") == "document"
		return !isLink
	}
}

// isMemberOrigin admits the console of another member, which turns here when its own node is lost.
func (s *Server) isMemberOrigin(r *http.Request, origin string) bool {
	origin = strings.Replace(origin, "://localhost:", "://127.0.0.1:", 1)
	return slices.Contains(s.memberOrigins(r), origin)
}

func (s *Server) memberOrigins(r *http.Request) (origins []string) {
	scheme := "http://"
	if r.TLS != nil {
		scheme = "https://"
	}
	for _, m := range s.node.Status().Members {
		if address := adminAddress(m); address != "" && !strings.ContainsAny(address, " ;,*") {
			origins = append(origins, scheme+strings.ToLower(address))
		}
	}
	return origins
}

// adminAddress returns a member's HOST:PORT, without the scheme that it may have.
func adminAddress(m cluster.Member) string {
	return strings.TrimPrefix(strings.TrimPrefix(m.AdminAddress, "https://"), "http://")
}
