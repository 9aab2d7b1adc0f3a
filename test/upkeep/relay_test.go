//go:build linux

package upkeep

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"

	"github.com/Azure/go-amqp"
	"github.com/coder/websocket"
	"github.com/pires/go-proxyproto"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/internal/crowd"
	"github.com/ferrymq/ferry/test/stomptest"
	"github.com/ferrymq/ferry/test/testcert"
)

const secretFlag = "--cluster-secret=the link is encrypted"

func awaitPort(t *testing.T, n *harness.Node, open bool) {
	t.Helper()
	harness.Eventually(t, func() error {
		conn, err := net.Dial("tcp", n.Address)
		if err == nil {
			_ = conn.Close()
		}
		if (err == nil) != open {
			return fmt.Errorf("dialling %s gives %w", n.Name, errors.Join(err, errors.New("the wrong state")))
		}
		return nil
	})
}

func relayOf(t *testing.T, c *harness.Cluster) *harness.Node {
	t.Helper()
	n := c.Followers()[0]
	awaitPort(t, n, true)
	return n
}

func TestAFollowerRelaysEveryProtocolAndLayer(t *testing.T) {
	t.Parallel()
	authority := testcert.NewAuthority(t)
	server := authority.Issue("server")
	c := harness.Start(t, harness.Options{
		Nodes: 3, Env: asOps, Config: ops + "[users.billing]\ncertificate = 'CN=billing'\nwrite = 'q'\n[users.device0]\nwrite = 'wills'\npassword_hash = '" + harness.Hash(crowd.Password) + "'",
		Args: []string{"--relay", secretFlag, "--tls-cert", server.CertFile, "--tls-key", server.KeyFile, "--tls-client-ca", authority.CertFile},
	})
	address := relayOf(t, c).Address
	consumer := stomptest.Dial(t, address, "login:ops", "passcode:ops").Subscribe("q")

	certified := stomptest.Over(t, must(tls.Dial("tcp", address, authority.Client(authority.Issue("billing"))))).Connect()
	large := strings.Repeat("0123456789", 500_000)
	certified.Send("q", large)
	consumer.Receive(large)
	check(t, lacks(c.Ferry("list", "connections"), consumer.LocalAddr().String(), certified.LocalAddr().String(), "billing"))

	ws, _, err := websocket.Dial(t.Context(), "ws://"+address, nil) //nolint:bodyclose // The library does.
	check(t, err)
	stomptest.Over(t, websocket.NetConn(t.Context(), ws, websocket.MessageText)).Connect("login:ops", "passcode:ops").Send("q", "WebSocket")
	consumer.Receive("WebSocket")

	conn := must(amqp.Dial(t.Context(), "amqp://ops:ops@"+address, nil))
	defer conn.Close()
	check(t, must(must(conn.NewSession(t.Context(), nil)).NewSender(t.Context(), "q", nil)).Send(t.Context(), amqp.NewMessage([]byte("AMQP")), nil))
	consumer.Receive("AMQP")

	device := &crowd.Crowd{Size: 1, LogIn: crowd.Device}
	device.Arrive(t, address)
	device.Leave()
	consumer.Subscribe("wills").Receive("device0")

	// A client that has finished writing still gets its receipt, and one that is refused still hears why.
	last := stomptest.Dial(t, address, "login:ops", "passcode:ops")
	last.Post("SEND", "last words", "destination:q", "receipt:1")
	check(t, last.Conn.(*net.TCPConn).CloseWrite())
	consumer.Receive("last words")
	stranger := stomptest.Open(t, address)
	stranger.Post("CONNECT", "", "accept-version:1.2", "login:ops", "passcode:guess")
	stranger.Fails("wrong")
}

func TestRelayedClientsFollowTheLeader(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 3, Args: []string{"--relay", secretFlag}})
	relay := relayOf(t, c)
	client := stomptest.Dial(t, relay.Address)
	client.Send("q", "first")

	// A frozen leader breaks no connection.
	frozen := c.Leader()
	frozen.Pause()
	client.Ends()
	c.Ferry("send", "--url", "tcp://"+relay.Address, "q", "second")
	frozen.Resume()
	c.AwaitReady()

	// What the clients of a frozen relay hold goes to others.
	relay = relayOf(t, c)
	stomptest.Dial(t, relay.Address).Subscribe("q").Receive("first", "second")
	relay.Pause()
	stomptest.Dial(t, c.Leader().Address).Subscribe("q").Receive("first", "second")
	relay.Resume()
	c.AwaitReady()

	// Without a leader the port closes, so that clients with a list move on.
	for _, n := range c.Nodes {
		if n != relay {
			n.Kill()
		}
	}
	awaitPort(t, relay, false)
	for _, n := range c.Nodes {
		if n != relay {
			n.Start()
		}
	}
	c.Ferry("send", "--url", "tcp://"+relay.Address, "q", "third")
}

func TestACrowdOfRelayedClientsCausesNoElection(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 3, Args: []string{"--relay", secretFlag}})
	address, before := relayOf(t, c).Address, metric(t, c.Leader(), "ferry_raft_term")
	(&crowd.Crowd{Size: 1500, LogIn: crowd.STOMP}).Arrive(t, address)
	if after := metric(t, c.Leader(), "ferry_raft_term"); after != before {
		t.Errorf("the term went from %v to %v", before, after)
	}
}

func TestARelayOffersNoWayRoundAListenersRules(t *testing.T) {
	t.Parallel()
	c := harness.New(t, harness.Options{Nodes: 3, Args: []string{"--relay"}})
	odd, own := c.Nodes[2], harness.Address(t)
	odd.Args = append(odd.Args, "--listen", "stomp://"+own)
	for _, n := range c.Nodes {
		n.Start()
	}
	c.AwaitReady()
	harness.Eventually(t, func() error { return c.Try("failover", "--to", "n1").Err })
	awaitPort(t, odd, true)
	stomptest.Open(t, own).Ends()
	odd.AwaitLog("the leader has no listener of this kind")
}

func TestOnlyATrustedProxyNamesItsClient(t *testing.T) {
	t.Parallel()
	authority := testcert.NewAuthority(t)
	server := authority.Issue("server")
	c := harness.Start(t, harness.Options{Nodes: 3, Args: []string{"--relay", "--proxy-protocol=127.0.0.0/31", "--tls-cert", server.CertFile, "--tls-key", server.KeyFile}})
	header := func(version byte, client string) string {
		source := must(net.ResolveTCPAddr("tcp", client))
		return string(must(proxyproto.HeaderProxyFromAddrs(version, source, &net.TCPAddr{IP: source.IP, Port: 1}).Format()))
	}
	secure := authority.Client()
	secure.ServerName = "localhost"
	for i, n := range []*harness.Node{c.Leader(), relayOf(t, c)} {
		v1, v2 := fmt.Sprint("192.0.2.7:400", i), fmt.Sprint("[2001:db8::7]:400", i)
		plain := stomptest.Open(t, n.Address)
		plain.Raw(header(1, v1) + stomptest.Encode("CONNECT", "", "accept-version:1.2"))
		plain.Expect("CONNECTED")
		beneath := stomptest.Open(t, n.Address)
		beneath.Raw(header(2, v2))
		stomptest.Over(t, tls.Client(beneath.Conn, secure)).Connect()
		check(t, lacks(c.Ferry("list", "connections"), v1, v2))

		healthCheck := stomptest.Open(t, n.Address)
		healthCheck.Raw("PROXY UNKNOWN\r\n")
		healthCheck.Connect()
		silent := stomptest.Open(t, n.Address)
		silent.Post("CONNECT", "", "accept-version:1.2")
		silent.Ends()
		c.Leader().AwaitLog("does not begin with a PROXY header")

		untrusted := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 9)}}
		stomptest.Over(t, must(untrusted.Dial("tcp", n.Address))).Connect()
		claimant := stomptest.Over(t, must(untrusted.Dial("tcp", n.Address)))
		claimant.Raw(header(1, v1) + stomptest.Encode("CONNECT", "", "accept-version:1.2"))
		if answer, _ := bufio.NewReader(claimant).ReadString(0); answer != "" {
			t.Errorf("a header from elsewhere was answered with %q", answer)
		}
		c.Leader().AwaitLog("takes only from the addresses in proxy_protocol")
	}
	wantRefusal(t, harness.Run(t, "config", "check", "--proxy-protocol=lb.example.com"), "--proxy-protocol", "neither an IP address nor a network")
}
