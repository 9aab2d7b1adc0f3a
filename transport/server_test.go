package transport_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/ferrymq/ferry/test/solo"
	"github.com/ferrymq/ferry/test/stomptest"
	"github.com/ferrymq/ferry/test/testcert"
	"github.com/ferrymq/ferry/transport"
	"github.com/ferrymq/ferry/transport/client"
)

const connectFrame = "CONNECT\naccept-version:1.2\n\n\x00"

func start(t *testing.T, adjust func(*transport.Config)) *transport.Server {
	t.Parallel()
	return stomptest.Serve(t, solo.Start(t).Broker, adjust)
}

func listen(values ...string) func(*transport.Config) {
	return func(c *transport.Config) { c.Listen = values }
}

func echo(c *stomptest.Conn) {
	c.Connect().Subscribe("/topic/echo")
	c.Send("/topic/echo", "hello")
	c.Receive("hello")
	c.Call("DISCONNECT")
	c.Ends()
}

func TestPortIsOpenOnlyDuringATerm(t *testing.T) {
	t.Parallel()
	node := solo.Start(t)
	server := stomptest.Serve(t, node.Broker, nil)
	address := server.Addresses()[0]
	c, silent := stomptest.Dial(t, address), stomptest.Open(t, address)
	node.Restart()
	c.Ends()
	silent.Ends()
	if conn, err := net.Dial("tcp", address); err == nil {
		t.Fatal("the port is open between terms", conn.Close())
	}
	stomptest.Resume(t, server, node.Broker)
	echo(stomptest.Open(t, address))
}

func TestPortInUseIsAnError(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	server, err := transport.New(transport.Config{Listen: []string{taken.Addr().String()}})
	if err != nil {
		t.Fatal(err)
	}
	for _, err := range []error{server.Check(), server.Serve(solo.Start(t).Broker)} {
		if err == nil || !strings.Contains(err.Error(), "cannot listen for clients on "+taken.Addr().String()) {
			t.Errorf("got %v", err)
		}
	}
}

// trickle writes a byte at a time, and the first ones slowly enough to arrive alone.
type trickle struct {
	net.Conn
	written int
}

func (c *trickle) Write(p []byte) (int, error) {
	for i := range p {
		if _, err := c.Conn.Write(p[i : i+1]); err != nil {
			return i, err
		}
		if c.written++; c.written < 16 {
			time.Sleep(time.Millisecond)
		}
	}
	return len(p), nil
}

func dialWebSocket(t *testing.T, url string, secure *tls.Config, options websocket.DialOptions) (*websocket.Conn, int) {
	t.Helper()
	options.HTTPClient = &http.Client{Transport: &http.Transport{
		TLSClientConfig: secure,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			return &trickle{Conn: conn}, err
		},
	}}
	ws, response, err := websocket.Dial(t.Context(), url, &options) //nolint:bodyclose // The library does.
	if response == nil {
		t.Fatal(err)
	}
	if ws != nil {
		t.Cleanup(func() { _ = ws.CloseNow() })
	}
	return ws, response.StatusCode
}

func TestOnePortServesAllLayersAByteAtATime(t *testing.T) {
	authority := testcert.NewAuthority(t)
	pair := authority.Issue("broker")
	address := start(t, func(c *transport.Config) { c.TLS = transport.TLS{Cert: pair.CertFile, Key: pair.KeyFile} }).Addresses()[0]
	secure := authority.Client()
	secure.ServerName = "localhost"

	echo(stomptest.Over(t, &trickle{Conn: stomptest.Open(t, address).Conn}))
	echo(stomptest.Over(t, &trickle{Conn: tls.Client(&trickle{Conn: stomptest.Open(t, address).Conn}, secure)}))
	for url, subprotocols := range map[string][]string{"ws://" + address + "/any?path": {"v12.stomp"}, "wss://" + address: nil} {
		ws, _ := dialWebSocket(t, url, secure, websocket.DialOptions{Subprotocols: subprotocols})
		echo(stomptest.Over(t, &trickle{Conn: websocket.NetConn(t.Context(), ws, websocket.MessageText)}))
	}
}

func TestStrangersAreSentAway(t *testing.T) {
	addresses := start(t, listen("127.0.0.1:0", "ws://127.0.0.1:0", "stomp://127.0.0.1:0", "auto://127.0.0.1:0?protocolDetectionTimeOut=50")).Addresses()
	for _, k := range []struct {
		port           int
		opening, cause string // no cause for no answer
	}{
		{0, "HELO example.com\r\n", "not a STOMP command"},
		{0, "\x16\x03\x01", ""},
		{1, connectFrame, ""},
		{2, "\x10\x0c\x00\x04MQTT", "not a STOMP command"},
		{3, "", ""},
		{3, "G", ""},
	} {
		c := stomptest.Open(t, addresses[k.port])
		if c.Raw(k.opening); k.cause == "" {
			c.Ends()
		} else {
			c.Fails(k.cause)
		}
	}
	response, err := http.Get("http://" + addresses[0])
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusUpgradeRequired {
		t.Errorf("a browser got %s", response.Status)
	}
}

func TestLoginLiftsTheHandshakeDeadline(t *testing.T) {
	address := start(t, func(c *transport.Config) { c.HandshakeTimeout = time.Second }).Addresses()[0]
	prompt, slow := stomptest.Dial(t, address), stomptest.Open(t, address)
	slow.Raw("CONNECT\n")
	slow.Fails("no CONNECT frame within 1s")
	prompt.Send("a", "still here")
}

func expectRefusal(t *testing.T, address, cause string) {
	t.Helper()
	c := stomptest.Open(t, address)
	c.Raw(connectFrame)
	c.Fails(cause)
}

func TestAListenerHasAConnectionLimitOfItsOwn(t *testing.T) {
	addresses := start(t, listen("tcp://127.0.0.1:0?maximumConnections=1", "127.0.0.1:0")).Addresses()
	first := stomptest.Admit(t, addresses[0])
	expectRefusal(t, addresses[0], "listener is at its limit of 1")
	stomptest.Admit(t, addresses[1])
	_ = first.Close()
	stomptest.Admit(t, addresses[0])
}

func TestConnectionLimits(t *testing.T) {
	addresses := start(t, func(c *transport.Config) { c.Listen, c.MaxConnections = []string{"127.0.0.1:0", "127.0.0.1:0"}, 2 }).Addresses()
	first := stomptest.Admit(t, addresses[0])
	stomptest.Admit(t, addresses[1])
	expectRefusal(t, addresses[1], "node is at its limit of 2")
	stomptest.Open(t, addresses[1]).Ends()
	_, err := client.Dial(t.Context(), "failover:("+addresses[0]+")?maxReconnectAttempts=2", client.Options{})
	if !errors.Is(err, client.ErrUnavailable) || !strings.Contains(err.Error(), "limit of 2") {
		t.Errorf("got %v, want a client that keeps trying and then names the limit", err)
	}
	_ = first.Close()
	stomptest.Admit(t, addresses[0])
}

func TestListenerSetsTheFrameLimit(t *testing.T) {
	c := stomptest.Dial(t, start(t, listen("stomp://127.0.0.1:0?wireFormat.maxFrameSize=1024")).Addresses()[0])
	c.Send("a", strings.Repeat("x", 900))
	c.Refused("limit of 1024", "SEND", strings.Repeat("x", 1<<20), "destination:a")
}

func TestWebSocketHandshake(t *testing.T) {
	address := start(t, func(c *transport.Config) { c.AllowedOrigins = []string{"https://shop.example.com"} }).Addresses()[0]
	for _, k := range []struct {
		header http.Header
		status int
	}{
		{nil, http.StatusSwitchingProtocols},
		{http.Header{"Origin": {"https://shop.example.com"}}, http.StatusSwitchingProtocols},
		{http.Header{"Origin": {"https://other.example.com"}}, http.StatusForbidden},
		{http.Header{"Origin": {"http://" + address}}, http.StatusForbidden},
		{http.Header{"Sec-Websocket-Protocol": {"chat"}}, http.StatusBadRequest},
	} {
		if _, status := dialWebSocket(t, "ws://"+address, nil, websocket.DialOptions{HTTPHeader: k.header}); status != k.status {
			t.Errorf("%v: got %d, want %d", k.header, status, k.status)
		}
	}
}

func TestEachStompFrameIsOneWebSocketMessage(t *testing.T) {
	ws, _ := dialWebSocket(t, "ws://"+start(t, nil).Addresses()[0], nil, websocket.DialOptions{Subprotocols: []string{"v10.stomp", "v12.stomp"}})
	if ws.Subprotocol() != "v12.stomp" {
		t.Errorf("the subprotocol is %q", ws.Subprotocol())
	}
	frames := connectFrame + stomptest.Encode("SUBSCRIBE", "", "id:1", "destination:/topic/a") +
		stomptest.Encode("SEND", "text", "destination:/topic/a") + stomptest.Encode("SEND", "\xff", "destination:/topic/a")
	if err := ws.Write(t.Context(), websocket.MessageBinary, []byte(frames)); err != nil {
		t.Fatal(err)
	}
	for _, want := range []websocket.MessageType{websocket.MessageText, websocket.MessageText, websocket.MessageBinary} {
		if kind, data, err := ws.Read(t.Context()); err != nil || kind != want || bytes.IndexByte(data, 0) != len(data)-1 {
			t.Fatalf("got %v %q, %v", kind, data, err)
		}
	}
}

// login returns the name in the broker's certificate.
func login(address string, config *tls.Config) (string, error) {
	conn, err := tls.Dial("tcp", address, config)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if _, err = conn.Write([]byte(connectFrame)); err == nil {
		_, err = conn.Read(make([]byte, 1))
	}
	return conn.ConnectionState().PeerCertificates[0].Subject.CommonName, err
}

func TestTLSVersionsAndClientCertificates(t *testing.T) {
	authority := testcert.NewAuthority(t)
	pair := authority.Issue("broker")
	addresses := start(t, func(c *transport.Config) {
		c.Listen = []string{"ssl://127.0.0.1:0", "ssl://127.0.0.1:0?needClientAuth=true"}
		c.TLS = transport.TLS{Cert: pair.CertFile, Key: pair.KeyFile, ClientCA: authority.CertFile}
	}).Addresses()
	upTo := func(version uint16) *tls.Config {
		config := authority.Client()
		config.MinVersion, config.MaxVersion = tls.VersionTLS10, version
		return config
	}
	for name, k := range map[string]struct {
		port   int
		config *tls.Config
		ok     bool
	}{
		"TLS 1.2":               {0, upTo(tls.VersionTLS12), true},
		"TLS 1.1":               {0, upTo(tls.VersionTLS11), false},
		"a foreign certificate": {0, authority.Client(testcert.NewAuthority(t).Issue("ann")), false},
		"a needed certificate":  {1, authority.Client(authority.Issue("ann")), true},
		"no needed certificate": {1, authority.Client(), false},
	} {
		if _, err := login(addresses[k.port], k.config); (err == nil) != k.ok {
			t.Errorf("%s: got %v", name, err)
		}
	}
	plain := stomptest.Open(t, addresses[0])
	plain.Raw(connectFrame)
	plain.Ends()
}

func TestNeededClientCertificatesCloseThePlainWay(t *testing.T) {
	authority := testcert.NewAuthority(t)
	pair := authority.Issue("broker")
	plain := stomptest.Open(t, start(t, func(c *transport.Config) {
		c.TLS = transport.TLS{Cert: pair.CertFile, Key: pair.KeyFile, ClientCA: authority.CertFile, ClientAuth: "need"}
	}).Addresses()[0])
	plain.Raw(connectFrame)
	plain.Ends()
}

func TestCertificatesAreReloaded(t *testing.T) {
	authority := testcert.NewAuthority(t)
	first, second := authority.Issue("first"), authority.Issue("the second one")
	server := start(t, func(c *transport.Config) { c.TLS = transport.TLS{Cert: first.CertFile, Key: first.KeyFile} })
	replace := func(from, to, want string) {
		t.Helper()
		if err := os.Rename(from, to); err != nil {
			t.Fatal(err)
		}
		if name, err := login(server.Addresses()[0], authority.Client()); name != want || err != nil {
			t.Fatalf("got %q, %v", name, err)
		}
	}
	replace(second.KeyFile, first.KeyFile, "first")
	if err := server.ReloadCertificates(); err == nil {
		t.Error("a key that does not fit its certificate was accepted")
	}
	replace(second.CertFile, first.CertFile, "the second one")
}
