//go:build unix

package upkeep

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/stomptest"
)

func TestABackupThatAProxyCutsReplacesNothing(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 3})
	stomptest.Dial(t, c.Leader().Address).Send("q", strings.Repeat("x", 1<<20))
	file := filepath.Join(t.TempDir(), "backup")
	c.Ferry("backup", file)
	good, age := must(os.ReadFile(file)), time.Now()

	var spoil atomic.Pointer[func([]byte) []byte]
	leader := c.Leader().AdminAddress
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		response := must(http.Get("http://" + leader + r.URL.RequestURI()))
		defer response.Body.Close()
		_, _ = w.Write((*spoil.Load())(must(io.ReadAll(response.Body))))
	}))
	defer proxy.Close()
	for _, change := range []func([]byte) []byte{
		func(whole []byte) []byte { return whole[:len(whole)/2] },
		func(whole []byte) []byte { return whole[:len(whole)-8] },
		func(whole []byte) []byte { return bytes.Replace(whole, []byte("xxx"), []byte("xyx"), 1) },
		func(whole []byte) []byte { return append(whole, "<html>"...) },
		func([]byte) []byte { return nil },
	} {
		spoil.Store(&change)
		wantRefusal(t, c.Try("backup", "--admin", proxy.URL, file), "no backup was taken", "damaged")
		wantRefusal(t, c.Try("backup", "--admin", proxy.URL, "-"), "no backup was taken")
		if !bytes.Equal(must(os.ReadFile(file)), good) {
			t.Fatal("the good backup was replaced")
		}
		check(t, os.WriteFile(file+".bad", change(slices.Clone(good)), 0o600))
		wantRefusal(t, harness.Run(t, "verify", file+".bad"), "cannot be restored")
	}
	c.KillLeader()
	if least, got := time.Since(age).Seconds(), metric(t, c.Leader(), "ferry_backup_age_seconds"); got < least {
		t.Errorf("the last good backup is at least %.2f s old, and the next leader says %.2f", least, got)
	}
}

func TestTheBackupRightAllowsABackupAndNothingElse(t *testing.T) {
	t.Parallel()
	passwd := harness.Command(t, "passwd", "cron", "--backup")
	passwd.Stdin = strings.NewReader("cron")
	c := harness.Start(t, harness.Options{Nodes: 3, Env: asOps, Config: ops + user("reader", "read = '>'") + harness.Finish(passwd).Output(t)})
	c.Ferry("send", "orders", "hello")
	file := filepath.Join(t.TempDir(), "backup")
	wantRefusal(t, c.Try(as("reader", "backup", file)...), "lacks the backup right")
	if lacks(metrics(c.Leader()), "ferry_backup_age_seconds") == nil {
		t.Error("there is an age before there is a backup")
	}
	c.Ferry(as("cron", "backup", "--admin", c.Followers()[0].AdminAddress, file)...)
	check(t, lacks(c.Ferry("status"), "Last backup"))
	for _, command := range []string{"browse orders", "send orders hello", "receive --count 1 orders", "pause orders", "failover", "release", "node remove n2"} {
		wantRefusal(t, c.Try(as("cron", strings.Fields(command)...)...), "right")
	}
	if listed := c.Ferry(as("cron", "list", "destinations")...); strings.Contains(listed, "orders") {
		t.Errorf("the backup right shows:\n%s", listed)
	}
}

// backUp returns a backup with a lasting message, and two whose time has come since: one expired and one due.
func backUp(t *testing.T, live *harness.Cluster) (file string) {
	file = filepath.Join(t.TempDir(), "backup")
	client := stomptest.Dial(t, live.Leader().Address)
	client.Send("lasting", "lasting")
	for wait := time.Second; ; wait *= 2 {
		due := time.Now().Add(wait)
		client.Send("brief", "brief", fmt.Sprint("expires:", due.UnixMilli()))
		client.Send("later", "later", fmt.Sprint("AMQ_SCHEDULED_DELAY:", wait.Milliseconds()))
		live.Ferry("backup", file)
		inTime := time.Now().Before(due)
		awaitOutput(t, live, "browse ActiveMQ.DLQ", "brief")
		awaitOutput(t, live, "browse later", "later")
		if inTime {
			return file
		}
		live.Ferry("purge", "ActiveMQ.DLQ")
		live.Ferry("purge", "later")
	}
}

func TestAHeldClusterDoesNothingUntilItIsReleased(t *testing.T) {
	t.Parallel()
	file := backUp(t, harness.Start(t, harness.Options{}))
	contents := []string{"taken at " + time.Now().Format("2006-"), "2 messages in 3 queues", "1 scheduled message"}
	check(t, lacks(harness.Run(t, "verify", file).Output(t), append(contents, "no damage")...))

	database := must(net.Listen("tcp", "127.0.0.1:0"))
	defer database.Close()
	var reached atomic.Bool
	go func() {
		for conn, err := database.Accept(); err == nil; conn, err = database.Accept() {
			reached.Store(true)
			_ = conn.Close()
		}
	}()
	c := harness.New(t, harness.Options{Nodes: 3, Args: []string{"--sql", "postgres://" + database.Addr().String() + "/live"}})
	check(t, lacks(harness.Run(t, "restore", "--hold", "--data", c.Nodes[0].Dir, file).Output(t), contents...))
	for _, n := range c.Nodes {
		n.Start()
	}
	for _, n := range c.Nodes {
		n.AwaitReady()
	}
	awaitOutput(t, c, "status", "restored held")
	harness.Eventually(t, func() error { return c.Try("failover").Err })
	awaitOutput(t, c, "status", "restored held")
	if all := counts(t, c, ">"); all.Scheduled != 1 || all.Messages != 2 || counts(t, c, "brief").Messages != 1 || reached.Load() {
		t.Fatalf("while held it has %+v, and has reached the database: %t", all, reached.Load())
	}
	for _, n := range c.Nodes {
		if conn, err := net.Dial("tcp", n.Address); err == nil {
			t.Errorf("%s takes clients", n.Name)
			_ = conn.Close()
		}
	}

	check(t, lacks(c.Ferry("release"), "is released"))
	stomptest.Dial(t, c.Leader().Address).Subscribe("later").Receive("later")
	awaitOutput(t, c, "browse ActiveMQ.DLQ", "brief")
	c.KillLeader()
	check(t, lacks(c.Ferry("receive", "--count", "1", "lasting")+c.Ferry("release"), "lasting", "was not held"))
}

func TestADrillIgnoresTheLiveClustersSettings(t *testing.T) {
	t.Parallel()
	live := harness.Start(t, harness.Options{Nodes: 3})
	file, scratch, first := backUp(t, live), t.TempDir(), live.Nodes[0]
	drill := harness.Command(t, "drill", file, "--in", scratch, "--port", fmt.Sprint(harness.Ports(t, 2)))
	drill.Env, drill.Stderr = append(drill.Env, "FERRY_ID=n1", "FERRY_DATA="+first.Dir, "FERRY_JOIN="+first.ClusterAddress, "FERRY_ADMIN="+first.AdminAddress), t.Output()
	output := bufio.NewScanner(must(drill.StdoutPipe()))
	check(t, drill.Start())
	for output.Scan() && !strings.Contains(output.Text(), "export ") {
	}
	variables := strings.Fields(output.Text())[1:]
	onCopy := func(args ...string) harness.Result {
		cmd := harness.Command(t, args...)
		cmd.Env = append(cmd.Env, variables...)
		return harness.Finish(cmd)
	}
	harness.Eventually(t, func() error { return lacks(onCopy("status").Stdout, "restored held") })
	onCopy("release").Output(t)
	check(t, lacks(onCopy("receive", "--count", "1", "lasting").Output(t), "lasting"))

	check(t, drill.Process.Signal(os.Interrupt))
	check(t, drill.Wait())
	if left := must(os.ReadDir(scratch)); len(left) > 0 {
		t.Errorf("the drill left %v", left)
	}
	if status := live.Ferry("status"); strings.Contains(status, "drill") || counts(t, live, "lasting").Messages != 1 {
		t.Errorf("the live cluster has changed:\n%s", status)
	}
}
