package e2e

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
)

// serveExpect takes exactly these bodies from the queue "work".
func serveExpect(t *testing.T, c *harness.Cluster, bodies ...string) {
	t.Helper()
	if got, want := c.Ferry("receive", "--count", fmt.Sprint(len(bodies)), "work"), strings.Join(bodies, "\n")+"\n"; got != want {
		t.Errorf("received %q, want %q", got, want)
	}
}

func serveMustFail(t *testing.T, result harness.Result, words string) {
	t.Helper()
	if result.Err == nil || !strings.Contains(result.Stderr, words) {
		t.Errorf("got %v, want a failure that says %q", result.Err, words)
	}
}

func TestClustersOfEachSizeSurviveLosingAMinority(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 3, 5} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			t.Parallel()
			c := harness.Start(t, harness.Options{Nodes: size})
			c.Ferry("send", "--priority", "1", "work", "low")
			for _, follower := range c.Followers() {
				if conn, err := net.Dial("tcp", follower.Address); err == nil {
					t.Errorf("%s accepts clients without leading", follower.Name)
					_ = conn.Close()
				}
				if listed := c.Ferry("list", "destinations", "--admin", follower.AdminAddress); !strings.Contains(listed, "work") {
					t.Errorf("%s lists:\n%s", follower.Name, listed)
				}
			}
			for range size / 2 {
				c.KillLeader()
			}
			c.Ferry("send", "--priority", "9", "work", "high")
			for _, node := range c.Nodes {
				node.Kill()
			}
			for _, node := range c.Nodes {
				node.Start()
			}
			serveExpect(t, c, "high", "low")
		})
	}
}

func TestARollingRestartHandsOverAndLosesNothing(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 3})
	var sent []string
	for i := range c.Nodes {
		leader := c.Leader()
		c.Ferry("node", "check", leader.Name, "--wait", "1m")
		before := len(leader.Log())
		leader.Stop()
		if said := leader.Log()[before:]; !strings.Contains(said, "leader="+c.Leader().Name) {
			t.Errorf("at SIGTERM %s left before it had a successor:\n%s", leader.Name, said)
		}
		sent = append(sent, fmt.Sprint("message ", i))
		c.Ferry("send", "work", sent[i])
		leader.Start()
		leader.AwaitReady()
	}
	serveExpect(t, c, sent...)
	for _, node := range c.Nodes {
		if strings.Contains(node.Log(), "level=ERROR") {
			t.Errorf("%s logged an error", node.Name)
		}
	}
}

func TestFailoverHandsOverButKillsOnlyADevCluster(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 3})
	serveMustFail(t, c.Try("failover", "--kill"), "ferry dev")
	next := c.Followers()[1]
	if said := c.Ferry("failover", "--to", next.Name); said != next.Name+" now leads.\n" || c.Leader() != next {
		t.Errorf("said %q, and %s leads; want %s", said, c.Leader().Name, next.Name)
	}
	if c.Ferry("failover"); c.Leader() == next {
		t.Errorf("%s still leads", next.Name)
	}
}

func TestADirectoryOrPortInUseIsRefused(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	first := c.Nodes[0]
	serve := func(dir, listen, admin string) harness.Result {
		return harness.Run(t, "serve", "--data", dir, "--listen", listen, "--cluster", harness.Address(t), "--admin", admin)
	}
	serveMustFail(t, serve(first.Dir, harness.Address(t), harness.Address(t)), "another")
	serveMustFail(t, serve(t.TempDir(), first.Address, harness.Address(t)), "--listen")
	serveMustFail(t, serve(t.TempDir(), harness.Address(t), first.AdminAddress), "--admin")
	for _, args := range [][]string{{"verify"}, {"recover", "--yes"}} {
		serveMustFail(t, harness.Run(t, append(args, "--data", first.Dir)...), "another")
	}
	c.Ferry("send", "work", "unharmed")
	serveExpect(t, c, "unharmed")
}

func TestSettingsReachTheBroker(t *testing.T) {
	t.Parallel()
	profiles := harness.Address(t)
	c := harness.Start(t, harness.Options{
		Config: "\uFEFF[limits]\r\nmax_message_size = 1 gb\r\n[policies.'small.>']\r\nmax_messages = 1\r\nwhen_full = 'refuse'\r\n",
		Env:    []string{"FERRY_MAX_MESSAGE_SIZE=1KiB"},
		Args:   []string{"--pprof", profiles, "--log-format", "json"},
	})
	c.Ferry("send", "small.a", strings.Repeat("x", 1024))
	serveMustFail(t, c.Try("send", "other", strings.Repeat("x", 1025)), "limit")
	serveMustFail(t, c.Try("send", "small.a", "second"), "limit")
	if status := securedStatus(t, "http://"+profiles+"/debug/pprof/heap", ""); status != http.StatusOK {
		t.Errorf("the heap profile answers %d", status)
	}
	for line := range strings.Lines(c.Nodes[0].Log()) {
		if !strings.HasPrefix(line, `{"time":`) {
			t.Errorf("this log line is not JSON: %s", line)
		}
	}
}

func TestAnImportedConfigWithANewUserServes(t *testing.T) {
	t.Parallel()
	xml := filepath.Join(t.TempDir(), "activemq.xml")
	if err := os.WriteFile(xml, []byte(`<beans><broker><ioExceptionHandlerOfOurOwn/><plugins><simpleAuthenticationPlugin><users>
		<authenticationUser username="old" password="sesame" groups="users"/></users></simpleAuthenticationPlugin></plugins></broker></beans>`), 0o600); err != nil {
		t.Fatal(err)
	}
	imported := harness.Run(t, "config", "import", xml)
	if !strings.Contains(imported.Stderr, "line 1: <ioExceptionHandlerOfOurOwn>") {
		t.Errorf("the import reports:\n%s", imported.Stderr)
	}
	passwd := harness.Command(t, "passwd", "new@example.com", "--read", "work")
	passwd.Stdin = strings.NewReader("pass word\r\n")
	text := imported.Output(t) + harness.Finish(passwd).Output(t)

	c := harness.Start(t, harness.Options{Config: text, Env: []string{"FERRY_USER=new@example.com", "FERRY_PASSWORD=pass word"}})
	if summary := c.Ferry("config", "check", c.ConfigFile); !strings.Contains(summary, "users     2") {
		t.Errorf("the check says:\n%s", summary)
	}
	c.Ferry("send", "--user", "old", "--password", "sesame", "work", "hello")
	serveExpect(t, c, "hello")

	c.WriteConfig("lisen = 'x'\n[limits]\npage_size = 0\n")
	result := c.Try("config", "check", c.ConfigFile)
	serveMustFail(t, result, "ferry.toml:1: lisen: unknown key; did you mean listen?")
	serveMustFail(t, result, "ferry.toml:3: limits.page_size")
	serveMustFail(t, c.Try("serve", "--lisen", "x"), "did you mean --listen?")
}
