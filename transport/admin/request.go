package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/transport/admin/api"
)

// request is a call of the API by a user who has logged in.
type request struct {
	*http.Request
	answer      *answer
	credentials access.Credentials
	user        *access.User
	body        []byte
	release     func() // gives back the memory for body, if it needed any
	changes     bool   // though it is a GET
	// These are set on the leader.
	broker *broker.Broker
	admin  *broker.Admin
}

// isRepeatable reports whether the request can be tried again without harm.
func (r *request) isRepeatable() bool { return r.Method == http.MethodGet && !r.changes }

// An endpoint returns what to send as JSON, unless it has written an answer itself.
type endpoint func(*request) (any, error)

// done is the answer to an action that has nothing to tell.
var done = struct{}{}

// answer knows whether it has begun, and may take any time as long as it keeps moving.
type answer struct {
	http.ResponseWriter
	begun bool
}

func (a *answer) begin() {
	a.begun = true
	_ = http.NewResponseController(a.ResponseWriter).SetWriteDeadline(time.Now().Add(stallTimeout))
}

func (a *answer) WriteHeader(status int) {
	a.begin()
	a.ResponseWriter.WriteHeader(status)
}

func (a *answer) Write(p []byte) (int, error) {
	a.begin()
	return a.ResponseWriter.Write(p)
}

// flush leaves a failure to the request's context, which ends with the connection.
func (a *answer) flush() { _ = http.NewResponseController(a.ResponseWriter).Flush() }

func (s *Server) handler(serve endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, plain *http.Request) {
		r := &request{Request: plain, answer: &answer{ResponseWriter: w}}
		defer r.releaseBody()
		var result any
		err := s.admit(r)
		if err == nil {
			result, err = serve(r)
		}
		if err != nil && statusOf(err) == http.StatusForbidden {
			s.log.Warn("admin: denied", "request", fmt.Sprintf("%s %.200s", r.Method, r.URL.Path), "reason", err, "user", r.user.Name(), "from", r.credentials.RemoteAddress)
		}
		if err != nil {
			s.auditRefusal(r, err)
		}
		switch {
		case err != nil && r.answer.begun:
			panic(http.ErrAbortHandler) // A broken connection keeps a part from passing for the whole.
		case err != nil:
			writeError(r.answer, plain, err)
		case !r.answer.begun:
			writeJSON(r.answer, http.StatusOK, result)
		}
	}
}

func (s *Server) admit(r *request) (err error) {
	r.credentials = credentialsOf(r.Request)
	if r.user, err = s.login(r.Context(), r.credentials); err != nil {
		return err
	}
	err = s.readBody(r)
	if over, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return refuse(http.StatusRequestEntityTooLarge, "the request is over the admin API's limit of %d bytes", over.Limit)
	}
	return err
}

func (s *Server) login(ctx context.Context, credentials access.Credentials) (*access.User, error) {
	user, err := s.config.Access.Login(ctx, credentials)
	switch {
	case errors.Is(err, access.ErrDenied) && credentials.User == "":
		return nil, refuse(http.StatusUnauthorized, "a user name and password are needed")
	case errors.Is(err, access.ErrDenied):
		s.log.Warn("admin: a login failed", "user", fmt.Sprintf("%.100s", credentials.User), "from", credentials.RemoteAddress)
		return nil, refuse(http.StatusUnauthorized, "%v", err)
	case errors.Is(err, access.ErrUnreachable):
		return nil, refuse(http.StatusServiceUnavailable, "%v", err)
	case err != nil:
		return nil, refuse(http.StatusTooManyRequests, "%v", err)
	}
	return user, nil
}

func forOperators(serve endpoint) endpoint {
	return func(r *request) (any, error) {
		if !r.user.MayOperate() {
			return nil, refuse(http.StatusForbidden, "user %q lacks the admin right to all queues and topics, which this needs", r.user.Name())
		}
		return serve(r)
	}
}

// decode refuses unknown fields, because a misspelt "selector" would otherwise select everything.
func (r *request) decode(into any) error {
	if len(r.body) == 0 {
		return nil
	}
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return refuse(http.StatusUnsupportedMediaType, "the request needs the header Content-Type: application/json")
	}
	decoder := json.NewDecoder(bytes.NewReader(r.body))
	decoder.DisallowUnknownFields()
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		return refuse(http.StatusBadRequest, "the request's body is wrong: %v", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return refuse(http.StatusBadRequest, "the request's body goes on after its JSON object")
	}
	return nil
}

func refuse(status int, format string, args ...any) error {
	return &api.Error{Status: status, Text: fmt.Sprintf(format, args...)}
}

var brokerStatuses = map[broker.Code]int{
	broker.Invalid:         http.StatusBadRequest,
	broker.BadDestination:  http.StatusBadRequest,
	broker.BadSelector:     http.StatusBadRequest,
	broker.NotFound:        http.StatusNotFound,
	broker.Unauthenticated: http.StatusUnauthorized,
	broker.Forbidden:       http.StatusForbidden,
	broker.TooLarge:        http.StatusRequestEntityTooLarge,
	broker.Unavailable:     http.StatusServiceUnavailable,
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return refusal.Status
	}
	if status, ok := brokerStatuses[broker.CodeOf(err)]; ok {
		return status
	}
	switch {
	case errors.Is(err, cluster.ErrUnknownMember):
		return http.StatusNotFound
	case errors.Is(err, cluster.ErrNotLeader), errors.Is(err, cluster.ErrClosed), errors.Is(err, context.DeadlineExceeded):
		return http.StatusServiceUnavailable
	default:
		return http.StatusConflict
	}
}

func writeError(w http.ResponseWriter, r *http.Request, err error) {
	status := statusOf(err)
	// The console has its own form, so it is spared the browser's.
	if status == http.StatusUnauthorized && r.Header.Get("X-Requested-With") == "" {
		w.Header().Set("WWW-Authenticate", `Basic realm="ferry", charset="UTF-8"`)
	}
	writeJSON(w, status, api.Error{Text: err.Error()})
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // If the client has gone there is nobody to tell.
}
