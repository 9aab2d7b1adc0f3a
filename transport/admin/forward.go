package admin

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/cluster"
)

const (
	leaderWait   = 5 * time.Second // lets a request ride out an election
	leaderPoll   = 25 * time.Millisecond
	dialTimeout  = 2 * time.Second
	deposedGrace = 5 * time.Second // for a former leader to say how an action ended

	// What a member knows of the client. They are believed only on the link between members.
	addressHeader     = "Ferry-Client-Address"
	certificateHeader = "Ferry-Client-Certificate"
)

// errNotDone means that a request had no effect, and may be tried again.
var errNotDone = refuse(http.StatusMisdirectedRequest, "this node is not the leader")

type fromMemberKey struct{}

func fromMember(r *http.Request) bool { return r.Context().Value(fromMemberKey{}) != nil }

func credentialsOf(r *http.Request) access.Credentials {
	credentials := access.Credentials{RemoteAddress: r.RemoteAddr}
	credentials.User, credentials.Password, _ = r.BasicAuth()
	switch {
	case fromMember(r):
		credentials.RemoteAddress = r.Header.Get(addressHeader)
		if der, err := base64.StdEncoding.DecodeString(r.Header.Get(certificateHeader)); err == nil {
			credentials.Certificates, _ = x509.ParseCertificates(der) // Without one the login decides.
		}
	case r.TLS != nil && len(r.TLS.VerifiedChains) > 0:
		credentials.Certificates = r.TLS.VerifiedChains[0]
	}
	return credentials
}

// peers reaches the other members by name. A client's request gets a new connection: an old one hangs if the member's
// address has changed, and after a failure on it nobody could tell whether an action had been carried out.
type peers struct{ polls, requests *http.Transport }

var errUnreachable = errors.New("the member cannot be reached")

type memberKey struct{}

func newPeers(node *cluster.Node) peers {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		name, _ := ctx.Value(memberKey{}).(string)
		ctx, cancel := context.WithTimeout(ctx, dialTimeout)
		defer cancel()
		conn, err := node.DialAdmin(ctx, name)
		if err != nil {
			return nil, errors.Join(errUnreachable, err)
		}
		return conn, nil
	}
	return peers{
		polls:    &http.Transport{DialContext: dial, DisableCompression: true, IdleConnTimeout: stallTimeout / 2},
		requests: &http.Transport{DialContext: dial, DisableCompression: true, DisableKeepAlives: true},
	}
}

func (p peers) ask(ctx context.Context, r *request, member string) (*http.Response, error) {
	ctx = context.WithValue(ctx, memberKey{}, member)
	out, err := http.NewRequestWithContext(ctx, r.Method, "http://"+member+r.URL.RequestURI(), bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	copyHeaders(out.Header, r.Header, "Authorization", "Accept", "Content-Type", "Selector")
	out.Header.Set(addressHeader, r.credentials.RemoteAddress)
	if chain := r.credentials.Certificates; len(chain) > 0 {
		out.Header.Set(certificateHeader, base64.StdEncoding.EncodeToString(chain[0].Raw))
	}
	return p.requests.RoundTrip(out)
}

func copyHeaders(to, from http.Header, names ...string) {
	for _, name := range names {
		if value := from.Get(name); value != "" {
			to.Set(name, value)
		}
	}
}

// forward has a member answer the request.
func (s *Server) forward(ctx context.Context, r *request, member string) error {
	response, err := s.peers.ask(ctx, r, member)
	switch {
	case errors.Is(err, errUnreachable), err != nil && r.isRepeatable():
		return errNotDone
	case err != nil:
		return refuse(http.StatusBadGateway, "%s was lost before it answered, so this may or may not have been done", member)
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusMisdirectedRequest {
		return errNotDone
	}
	response.Header.Del("Connection")
	maps.Copy(r.answer.Header(), response.Header) // Those of the REST API carry a message's properties.
	r.answer.WriteHeader(response.StatusCode)
	_, err = io.Copy(flushing{r.answer}, response.Body)
	return err
}

type flushing struct{ *answer }

func (f flushing) Write(p []byte) (int, error) {
	defer f.flush()
	return f.answer.Write(p)
}

// onLeader serves a request here if this node leads, and else has the leader serve it.
func (s *Server) onLeader(serve endpoint) endpoint {
	return func(r *request) (any, error) {
		return s.awaitLeader(r, leaderWait, serve, func(*request) (any, error) {
			return nil, refuse(http.StatusServiceUnavailable, "the cluster has no leader: %s", whyNoLeader(s.node.Status()))
		})
	}
}

// awaitLeader leaves the waiting to the node that the client asked, so that no request goes round in circles.
func (s *Server) awaitLeader(r *request, wait time.Duration, serve, leaderless endpoint) (any, error) {
	for deadline := time.Now().Add(wait); ; {
		result, err := s.tryLeader(r, serve)
		if !errors.Is(err, errNotDone) || fromMember(r.Request) {
			return result, err
		}
		if time.Now().After(deadline) || !pause(r.Context(), leaderPoll) {
			return leaderless(r)
		}
	}
}

func (s *Server) tryLeader(r *request, serve endpoint) (any, error) {
	if b := s.leading(); b != nil {
		r.broker, r.admin = b, b.AdminFrom(r.user, r.credentials.RemoteAddress)
		return serve(r)
	}
	status := s.node.Status()
	if fromMember(r.Request) || status.Leader == "" || status.Leader == status.Name {
		return nil, errNotDone
	}
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	go func() {
		// A frozen leader breaks no connection, but it is soon replaced.
		s.awaitDeposed(ctx, status.Leader)
		if !r.isRepeatable() {
			pause(ctx, deposedGrace)
		}
		cancel()
	}()
	return nil, s.forward(ctx, r, status.Leader)
}

func (s *Server) awaitDeposed(ctx context.Context, leader string) {
	for pause(ctx, 4*leaderPoll) {
		if s.node.Status().Leader != leader {
			return
		}
	}
}

// onNamedNode has the node that the path names serve a request.
func (s *Server) onNamedNode(serve endpoint) endpoint {
	return func(r *request) (any, error) {
		name, status := r.PathValue("name"), s.node.Status()
		if name == status.Name || fromMember(r.Request) {
			return serve(r)
		}
		if err := checkMember(status, name); err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(r.Context(), stallTimeout/2)
		defer cancel()
		if err := s.forward(ctx, r, name); !errors.Is(err, errNotDone) {
			return nil, err
		}
		return nil, refuse(http.StatusBadGateway, "%s cannot be reached from %s", name, status.Name)
	}
}

func checkMember(status cluster.Status, name string) error {
	if !slices.ContainsFunc(status.Members, func(m cluster.Member) bool { return m.Name == name }) {
		return refuse(http.StatusNotFound, "the cluster has no node named %.100q", name)
	}
	return nil
}

// pause waits, and reports whether ctx outlasted the wait.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
