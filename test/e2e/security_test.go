package e2e

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-stomp/stomp/v3"
	"github.com/go-stomp/stomp/v3/frame"

	"github.com/ferrymq/ferry/test/harness"
)

// securedClient speaks STOMP one frame at a time, so that a test sees each answer.
type securedClient struct {
	net.Conn
	frames *frame.Reader
}

func securedLogin(conn net.Conn, user, password string) (*securedClient, error) {
	c := &securedClient{conn, frame.NewReader(conn)}
	return c, c.ask(frame.CONNECT, frame.AcceptVersion, "1.2", frame.Host, "/", frame.Login, user, frame.Passcode, password)
}

func securedDial(t *testing.T, address, user, password string) (*securedClient, error) {
	conn, err := net.Dial("tcp", address)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = conn.Close() })
	return securedLogin(conn, user, password)
}

// ask sends a frame and waits for its confirmation. An ERROR frame becomes a stomp.Error.
func (c *securedClient) ask(command string, headers ...string) error {
	if command != frame.CONNECT {
		headers = append(headers, frame.Receipt, "r")
	}
	_ = c.SetDeadline(time.Now().Add(harness.Patience))
	if err := frame.NewWriter(c).Write(frame.New(command, headers...)); err != nil {
		return err
	}
	for {
		answer, err := c.next()
		if err != nil || answer.Command != frame.MESSAGE {
			return err
		}
	}
}

func (c *securedClient) next() (f *frame.Frame, err error) {
	_ = c.SetDeadline(time.Now().Add(harness.Patience))
	for f == nil && err == nil {
		f, err = c.frames.Read()
	}
	if err == nil && f.Command == frame.ERROR {
		err = stomp.Error{Message: f.Header.Get(frame.Message), Frame: f}
	}
	return f, err
}

func securedRefusal(err error, words string) bool {
	refusal, ok := errors.AsType[stomp.Error](err)
	return ok && strings.Contains(refusal.Message, words)
}

// securedUser returns a user's table. Its password is its name and "-password".
func securedUser(name, rights string) string {
	return fmt.Sprintf("[users.%s]\npassword_hash = %q\n%s\n", name, harness.Hash(name+"-password"), rights)
}

var securedOperator = securedUser("ops", "read = '>'\nwrite = '>'\nadmin = '>'")

func securedStatus(t *testing.T, url, user string) int {
	t.Helper()
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	if user != "" {
		request.SetBasicAuth(user, user+"-password")
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func TestRightsHoldForEveryKindOfDestination(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Config: securedOperator + securedUser("shop", `groups = ["clerks"]
read = ["orders.*", "topic://prices.>", "Consumer.shop.>", "topic://VirtualTopic.Public"]
[groups.clerks]
write = ["orders.*"]`)})
	node := c.Leader()
	for _, try := range []struct {
		command, destination string
		allowed              bool
	}{
		{frame.SEND, "/queue/orders.eu", true},
		{frame.SEND, "/queue/orders.eu,orders.us", true},
		{frame.SEND, "/queue/payroll", false},
		{frame.SEND, "/topic/orders.eu", false},
		{frame.SEND, "/topic/prices.eu", false},
		{frame.SEND, "/queue/orders.part,payroll", false},
		{frame.SEND, "/queue/orders.part,topic://orders.part", false},
		{frame.SEND, "/topic/VirtualTopic.Public", false},
		{frame.SUBSCRIBE, "/queue/orders.none", true},
		{frame.SUBSCRIBE, "/topic/prices.*.fuel", true},
		{frame.SUBSCRIBE, "/queue/Consumer.shop.VirtualTopic.Public", true},
		{frame.SUBSCRIBE, "/queue/orders.>", false},
		{frame.SUBSCRIBE, "/queue/*.eu", false},
		{frame.SUBSCRIBE, "/topic/>", false},
		{frame.SUBSCRIBE, "/queue/orders.none,payroll", false},
		{frame.SUBSCRIBE, "/queue/Consumer.shop.VirtualTopic.Payroll", false},
		{frame.SUBSCRIBE, "/queue/Consumer.shop.VirtualTopic.>", false},
		{frame.SUBSCRIBE, "/queue/Consumer.other.VirtualTopic.Public", false},
	} {
		client, err := securedDial(t, node.Address, "shop", "shop-password")
		if err != nil {
			t.Fatal(err)
		}
		err = client.ask(try.command, frame.Destination, try.destination, frame.Id, "1")
		if try.allowed && err != nil || !try.allowed && !securedRefusal(err, "right") {
			t.Errorf("%s %s: got %v, want allowed = %v", try.command, try.destination, err, try.allowed)
		}
	}

	as := func(user string, args ...string) harness.Result {
		return c.Try(append(args, "--user", user, "--password", user+"-password")...)
	}
	as("ops", "send", "payroll", "salaries").Output(t)
	if listed := as("ops", "list", "destinations").Output(t); strings.Contains(listed, "orders.part") {
		t.Errorf("a refused composite send reached one of its parts:\n%s", listed)
	}
	if listed := as("shop", "list", "destinations").Output(t); strings.Contains(listed, "payroll") || !strings.Contains(listed, "orders.us") {
		t.Errorf("shop sees:\n%s", listed)
	}
	for _, args := range [][]string{{"browse", "payroll"}, {"pause", "orders.us"}, {"failover"}, {"backup", "-"}} {
		if result := as("shop", args...); result.Err == nil || !strings.Contains(result.Stderr, "right") {
			t.Errorf("shop ran %v: %v", args, result.Err)
		}
	}
	if status := securedStatus(t, "http://"+node.AdminAddress+"/api/v1/status", ""); status != http.StatusUnauthorized {
		t.Errorf("the API answers %d without credentials", status)
	}
}

// A wide right to queues must not reach a virtual topic's messages through a wildcard.
func TestAWildcardDoesNotReachAForbiddenVirtualTopic(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Config: securedOperator + securedUser("spy", `read = ["queue://>"]`)})
	ops, opsErr := securedDial(t, c.Leader().Address, "ops", "ops-password")
	spy, spyErr := securedDial(t, c.Leader().Address, "spy", "spy-password")
	err := errors.Join(opsErr, spyErr,
		ops.ask(frame.SUBSCRIBE, frame.Destination, "/queue/Consumer.hr.VirtualTopic.Payroll", frame.Id, "1"),
		ops.ask(frame.UNSUBSCRIBE, frame.Id, "1"),
		spy.ask(frame.SUBSCRIBE, frame.Destination, "/queue/>", frame.Id, "1"),
		ops.ask(frame.SEND, frame.Destination, "/topic/VirtualTopic.Payroll"),
		ops.ask(frame.SEND, frame.Destination, "/queue/plain"))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := spy.next(); err != nil || got.Header.Get(frame.Destination) != "/queue/plain" {
		t.Errorf("the wildcard got %v, %v; want only the plain queue's message", got, err)
	}
}

func TestUsersReloadWithoutARestart(t *testing.T) {
	t.Parallel()
	ann, bob := securedUser("ann", `read = "a"`), securedUser("bob", `write = "a"`)
	c := harness.Start(t, harness.Options{Config: ann + bob})
	node := c.Leader()
	annClient, annErr := securedDial(t, node.Address, "ann", "ann-password")
	bobClient, bobErr := securedDial(t, node.Address, "bob", "bob-password")
	if err := errors.Join(annErr, bobErr, annClient.ask(frame.SUBSCRIBE, frame.Destination, "/queue/a", frame.Id, "1")); err != nil {
		t.Fatal(err)
	}

	for text, complaint := range map[string]string{ann + "raed = 'b'": "did you mean read?", "# no users": "would let anybody in"} {
		c.WriteConfig(text)
		node.Reload()
		node.AwaitLog(complaint)
	}
	if err := bobClient.ask(frame.SEND, frame.Destination, "/queue/a"); err != nil {
		t.Fatalf("a bad file changed bob's rights: %v", err)
	}
	if _, err := securedDial(t, node.Address, "eve", "eve-password"); !securedRefusal(err, "") {
		t.Fatalf("a bad file let a stranger in: %v", err)
	}
	if _, err := annClient.next(); err != nil {
		t.Fatal(err)
	}

	c.WriteConfig("[limits]\ncache_size = '7 MiB'\n" + securedUser("bob", `write = "b"`) + securedUser("eve", `read = "a"`)) // with no signal
	if _, err := annClient.next(); !securedRefusal(err, "no longer exists") {
		t.Errorf("the removed user got %v", err)
	}
	if _, err := securedDial(t, node.Address, "eve", "eve-password"); err != nil {
		t.Errorf("the new user got %v", err)
	}
	if err := bobClient.ask(frame.SEND, frame.Destination, "/queue/b"); err != nil {
		t.Errorf("bob lacks his new right: %v", err)
	}
	if err := bobClient.ask(frame.SEND, frame.Destination, "/queue/a"); !securedRefusal(err, "write right") {
		t.Errorf("bob's old right gives %v", err)
	}
	node.AwaitLog("limits.cache_size")
}

func TestGoodUsersGetThroughAFloodOfBadLogins(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Config: securedOperator + securedUser("shop", `write = "a"`)})
	address := c.Leader().Address
	if _, err := securedDial(t, address, "shop", "shop-password"); err != nil {
		t.Fatal(err)
	}
	var flood sync.WaitGroup
	var guessers []net.Conn
	for i := range 200 {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		guessers = append(guessers, conn)
		flood.Go(func() {
			if _, err := securedLogin(conn, []string{"shop", fmt.Sprint("user", i)}[i%2], fmt.Sprint("guess", i)); err == nil {
				t.Error("a guess was accepted")
			}
		})
	}
	c.Leader().AwaitLog("too many logins")
	for _, user := range []string{"shop", "ops"} { // one under attack, and one that has never logged in
		client, err := securedDial(t, address, user, user+"-password")
		if err == nil {
			err = client.ask(frame.SEND, frame.Destination, "/queue/a")
		}
		if err != nil {
			t.Errorf("%s: %v", user, err)
		}
	}
	for _, conn := range guessers {
		_ = conn.Close()
	}
	flood.Wait()
}

func TestANodeWithTheWrongSecretStaysOutAndNoSecretIsLogged(t *testing.T) {
	t.Parallel()
	const secret, wrong = "the-true-cluster-secret", "a-mistaken-cluster-secret"
	c := harness.Start(t, harness.Options{
		Nodes: 3, Config: securedOperator, Args: []string{"--log-level", "debug"},
		Env: []string{"FERRY_CLUSTER_SECRET=" + secret, "FERRY_USER=ops", "FERRY_PASSWORD=ops-password"},
	})
	stranger := c.Add()
	stranger.Env = []string{"FERRY_CLUSTER_SECRET=" + wrong}
	stranger.Start()
	stranger.AwaitLog("secret")
	if status := c.Ferry("status"); strings.Contains(status, stranger.Name) {
		t.Errorf("the stranger is a member:\n%s", status)
	}
	if securedStatus(t, "http://"+stranger.AdminAddress+"/readyz", "") == http.StatusOK {
		t.Error("the stranger is ready")
	}

	c.Ferry("send", "a", "hello")
	for _, command := range [][]string{{"send", "a", "hello"}, {"status"}} {
		if c.Try(append(command, "--password", "mistyped-password")...).Err == nil {
			t.Errorf("%v works with a wrong password", command)
		}
	}
	c.WriteConfig(securedOperator + "[users.new]\npassword_hash = 'pasted-password'\n")
	c.Leader().AwaitLog("not a password hash")
	for _, node := range c.Nodes {
		for _, word := range []string{secret, wrong, "-password", "$2a$"} {
			if strings.Contains(node.Log(), word) {
				t.Errorf("the log of %s holds %q", node.Name, word)
			}
		}
	}
}

func TestServeRefusesTheNetworkUntilItIsSecured(t *testing.T) {
	t.Parallel()
	result := harness.Run(t, "serve", "--data", t.TempDir(), "--listen", fmt.Sprint("0.0.0.0:", harness.Ports(t, 1)))
	for _, advice := range []string{"--listen", "ferry passwd", "--allow-anonymous", "--cluster-secret-file"} {
		if result.Err == nil || !strings.Contains(result.Stderr, advice) {
			t.Errorf("the refusal does not mention %s: %v", advice, result.Err)
		}
	}
}
