package node

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"golang.org/x/net/netutil"

	"github.com/ferrymq/ferry/transport"
)

// portError is the failure of one of the node's ports.
type portError struct {
	flag string
	err  error
}

func (e portError) Error() string { return fmt.Sprintf("--%s: %v", e.flag, e.err) }
func (e portError) Unwrap() error { return e.err }

// openPorts opens those that every node serves. If one fails later, it calls fail.
func (n *node) openPorts(ctx context.Context, fail func(error)) error {
	listener, err := net.Listen("tcp", n.Config.Admin)
	if err != nil {
		return portError{"admin", err}
	}
	listener = netutil.LimitListener(listener, transport.AdminConnections())
	if n.Config.AdminTLS {
		listener = tls.NewListener(listener, n.clients.TLSConfig())
	}
	go func() {
		if err := n.admin.Serve(listener); err != nil {
			fail(portError{"admin", err})
		}
	}()
	if n.Config.Pprof != "" {
		return serveProfiles(ctx, n.Config.Pprof)
	}
	return nil
}

func serveProfiles(ctx context.Context, address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return portError{"pprof", err}
	}
	mux := http.NewServeMux() // without /cmdline, since flags may hold secrets
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	go func() { _ = server.Serve(listener) }()
	return nil
}
