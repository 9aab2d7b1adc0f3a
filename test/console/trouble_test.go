//go:build external

package console

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/stomptest"
	"github.com/ferrymq/ferry/test/testcert"
)

func users(rootPassword string) string {
	return fmt.Sprintf(`
[users.root]
password_hash = %[1]q
read = [">"]
write = [">"]
admin = [">"]
[users.reader]
password_hash = %[2]q
read = ["queue://shop.>"]
[users.watcher]
password_hash = %[2]q
monitor = [">"]
`, harness.Hash(rootPassword), harness.Hash("sesame"))
}

func TestEachUserSeesAndIsOfferedOnlyItsOwn(t *testing.T) {
	c := harness.Start(t, harness.Options{Config: users("sesame"), Env: []string{"FERRY_USER=root", "FERRY_PASSWORD=sesame"}})
	c.Ferry("send", "payroll", "salary-secret")
	c.Ferry("send", "shop.orders", "hat")
	b := open(t, "http://"+c.Leader().AdminAddress+"/"+pageOf("payroll"))
	b.confirm("Sign in", "user", "root", "password", "sesam")
	b.shows("password is wrong")
	b.inspect("sign-in")
	b.fill("//*[@name='password']", "sesame\r")
	b.showsIn("//header", "root")
	b.press(row("salary-secret") + "//button")
	b.showsIn("//dialog", "salary-secret")

	c.WriteConfig(users("changed"))
	b.shows("You have been signed out: the user name or password is wrong.")
	b.do(chromedp.KeyEvent("\x1b"))
	b.until(`!document.body.textContent.includes("salary-secret")`)
	b.confirm("Sign in", "user", "reader", "password", "sesame")
	b.shows("has no right to")
	b.click("//header", "Overview")
	b.shows("queue://shop.orders")
	b.lacks("payroll", "History")
	b.click("", "queue://shop.orders")
	b.shows("hat")
	b.lacks("Purge…", "Send…", "Delete…", "Pause")

	b.click("//header", "Sign out")
	b.confirm("Sign in", "user", "watcher", "password", "sesame")
	b.visit(pageOf("payroll"))
	b.shows("There is no consumer, and 1 message is waiting")
	b.lacks("salary-secret", "Browse")
	b.click("//header", "Cluster")
	b.shows("Safe to restart?")

	c.Leader().Kill()
	b.shows("No answer")
	b.click("//header", "Sign out")
	b.shows("You have signed out.")
}

func TestAPageOutlivesTheNodeThatWasAloneWhenItLoaded(t *testing.T) {
	c := harness.New(t, harness.Options{Nodes: 3})
	home, others := c.Nodes[0], c.Nodes[1:]
	home.Start()
	home.AwaitLog("started")
	b := open(t, "http://"+home.AdminAddress+"/#/cluster")
	b.shows("No leader", "is still forming a cluster")
	for _, n := range others {
		n.Start()
	}
	c.AwaitReady()
	b.shows("3 of 3 nodes up")
	b.lacks("is still forming a cluster")

	home.Kill()
	b.shows("2 of 3 nodes up")
	for _, n := range others {
		n.Stop()
	}
	b.shows("No answer")
	for _, n := range others {
		n.Start()
	}
	b.shows("2 of 3 nodes up", "tcp://"+home.Address+",")
}

// proxy serves https, passes /mq/ on to a node, and calls tamper with each answer first.
func proxy(t *testing.T, to *url.URL, tamper func(*http.Response) error) string {
	forward := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(to) }, ModifyResponse: tamper, FlushInterval: -1,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	server := httptest.NewTLSServer(http.StripPrefix("/mq", forward))
	t.Cleanup(server.Close)
	return server.URL + "/mq/"
}

func TestLostAnswersBehindAProxyWithAPathPrefix(t *testing.T) {
	c := harness.Start(t, harness.Options{})
	var loses atomic.Value
	loses.Store("")
	b := open(t, proxy(t, &url.URL{Scheme: "http", Host: c.Leader().AdminAddress}, func(r *http.Response) error {
		if r.Request.Method == http.MethodPost && loses.CompareAndSwap(r.Request.URL.Path, "") {
			_, err := io.Copy(io.Discard, r.Body)
			return errors.Join(err, errors.New("the answer is lost"))
		}
		return nil
	})+"#/destinations")
	loses.Store("/api/v1/messages")
	b.click("", "Send a message…")
	b.confirm("Send", "destination", "orders", "body", "once")
	b.shows("The message may have been sent.")
	b.confirm("Send")
	b.shows("Sent ID:")
	expectBodies(t, c, "once", "orders")

	fill(stomptest.Dial(t, c.Leader().Address), "orders", 99)
	b.click("", "queue://orders")
	b.click("", "Choose all that match")
	b.click("", "Move…")
	loses.Store("/api/v1/move")
	b.confirm("Move", "to", "parked")
	b.shows("100 of 100 are done and 0 are left")
}

// A node that is cut off still answers the page, and knows of no leader.
func TestAPageLooksForTheLeaderBeyondANodeThatIsCutOff(t *testing.T) {
	authority := testcert.NewAuthority(t)
	own := authority.Issue("ferry")
	c := harness.New(t, harness.Options{Nodes: 3, Args: []string{"--tls-cert", own.CertFile, "--tls-key", own.KeyFile}})
	for _, n := range c.Nodes {
		n.Args = append(n.Args, "--admin", "https://"+n.AdminAddress)
		n.Start()
	}
	home := c.Nodes[0]
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: authority.Client(), DisableKeepAlives: true}}
	awaitAnswer := func() {
		harness.Eventually(t, func() error {
			response, err := client.Get("https://" + home.AdminAddress + "/healthz")
			if err == nil {
				err = response.Body.Close()
			}
			return err
		})
	}
	awaitAnswer()
	b := open(t, "https://"+home.AdminAddress+"/#/cluster")
	b.shows("3 of 3 nodes up", "The TLS certificate of n3 expires in")

	// The page's next request is held back meanwhile, so that it never finds its node gone.
	b.evaluate(`(window.real = fetch, window.fetch = () => new Promise((resolve) => (window.resume = () => resolve(new Response("{}", { status: 503 })))))`)
	b.until("window.resume")
	home.Stop()
	home.Args = append(home.Args, "--cluster-secret", "one that the other nodes do not have")
	home.Start()
	awaitAnswer()
	b.evaluate(`(window.fetch = real, resume())`)
	b.shows("2 of 3 nodes up")
	b.lacks("has no leader")
}

// prepare leaves prepared XA branches in a node's data, each with one send to a queue of its own.
func prepare(t *testing.T, n *harness.Node, xids ...string) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	node, err := cluster.Open(cluster.Config{Name: n.Name, Dir: n.Dir, Listen: n.ClusterAddress, Logger: slog.New(slog.DiscardHandler)})
	must(err)
	defer func() { must(node.Close()) }()
	term, err := node.AwaitTerm(t.Context())
	must(err)
	s := broker.New(term, broker.DefaultConfig()).Internal("")
	for i, xid := range xids {
		tx, err := s.BeginBranch(xid)
		must(err)
		must(s.Send(&message.Message{Destination: message.ParseDestination(fmt.Sprint("ledger-", i)), Body: []byte("entry")}, broker.SendOptions{Tx: tx}))
		_, err = tx.Prepare()
		must(errors.Join(err, s.Sync(t.Context())))
	}
}

func TestBranchesWithLongIDsAreToldApartAndSettled(t *testing.T) {
	c := harness.New(t, harness.Options{})
	long := "131077:" + strings.Repeat("0a1b", 30)
	prepare(t, c.Nodes[0], long+":01", long+":02", long+":03")
	c.Nodes[0].Args = []string{"--free-space-reserve", "1000 TiB"}
	c.Nodes[0].Start()
	c.AwaitReady()
	b := open(t, "http://"+c.Leader().AdminAddress+"/")
	b.shows("within its reserve", "Sends are refused.")
	b.until(`document.querySelector("#health").className === "badge bad"`)
	b.click("//header", "Transactions")
	b.showsIn(row(":02"), "over ", "to queue://ledger-1")
	b.inspect("transactions")
	b.click(row("ledger-1"), "Commit…")
	b.confirm("Commit")
	b.shows("1 to 2 of 2")
	b.click(row("ledger-2"), "Roll back…")
	b.confirm("Roll back")
	b.shows("1 to 1 of 1")
	expectBodies(t, c, "entry", "ledger-1")
	expectBodies(t, c, "", "ledger-2")
}
