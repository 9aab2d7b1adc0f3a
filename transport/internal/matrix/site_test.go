package matrix

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/test/solo"
	"github.com/ferrymq/ferry/test/testcert"
	"github.com/ferrymq/ferry/transport"
)

const patience = 30 * time.Second

// site is a one-node broker with a plain port and a TLS port, both of which detect the protocol.
type site struct {
	plain, secure string
	tls           *tls.Config
}

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, configure ...func(*broker.Config)) *site {
	t.Helper()
	authority := testcert.NewAuthority(t)
	own := authority.Issue("matrix")
	files := transport.TLS{Cert: own.CertFile, Key: own.KeyFile, ClientCA: authority.CertFile}
	node := solo.Start(t, configure...)
	server := must(transport.New(transport.Config{
		Listen: []string{"127.0.0.1:0", "auto+ssl://127.0.0.1:0"}, TLS: files, Logger: slog.New(slog.DiscardHandler),
	}))(t)
	check(t, server.Check())
	go func() { _ = server.Serve(node.Broker) }()
	return &site{server.Addresses()[0], server.Addresses()[1], authority.Client(own)}
}

// dial connects by tcp, tls, ws or wss.
func (s *site) dial(t *testing.T, carrier, subprotocol string) net.Conn {
	t.Helper()
	conn, err := s.tryDial(t.Context(), carrier, subprotocol)
	for deadline := time.Now().Add(patience); err != nil && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond) // The ports open in the background.
		conn, err = s.tryDial(t.Context(), carrier, subprotocol)
	}
	check(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	check(t, conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

func (s *site) tryDial(ctx context.Context, carrier, subprotocol string) (net.Conn, error) {
	address := s.plain
	switch carrier {
	case "tcp":
		return net.Dial("tcp", s.plain)
	case "tls":
		return tls.Dial("tcp", s.secure, s.tls)
	case "wss":
		address = s.secure
	}
	socket, _, err := websocket.Dial(ctx, carrier+"://"+address+"/any/path", &websocket.DialOptions{ //nolint:bodyclose // The socket owns the body.
		Subprotocols: []string{subprotocol}, HTTPClient: &http.Client{Transport: &http.Transport{TLSClientConfig: s.tls}},
	})
	if err != nil {
		return nil, err
	}
	return &anyMessages{Conn: websocket.NetConn(context.WithoutCancel(ctx), socket, websocket.MessageBinary), ctx: ctx, socket: socket}, nil
}

// anyMessages reads both text and binary WebSocket messages, as STOMP clients do.
type anyMessages struct {
	net.Conn
	ctx    context.Context
	socket *websocket.Conn
	rest   []byte
}

func (c *anyMessages) Read(p []byte) (n int, err error) {
	for len(c.rest) == 0 && err == nil {
		_, c.rest, err = c.socket.Read(c.ctx)
	}
	n = copy(p, c.rest)
	c.rest = c.rest[n:]
	return n, err
}

func (c *anyMessages) Close() error { return c.socket.CloseNow() }

func within[T any](t *testing.T, c <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-c:
	case <-time.After(patience):
		t.Fatal("no message came")
	}
	return v
}
