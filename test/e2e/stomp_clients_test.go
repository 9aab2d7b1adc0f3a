package e2e

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-stomp/stomp/v3"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/stomptest"
	"github.com/ferrymq/ferry/test/testcert"
)

func TestUnmodifiedGoStomp(t *testing.T) {
	address := harness.Start(t, harness.Options{}).Leader().Address
	for _, version := range []stomp.Version{stomp.V10, stomp.V11, stomp.V12} {
		t.Run(version.String(), func(t *testing.T) {
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			conn, err := stomp.Dial("tcp", address, stomp.ConnOpt.AcceptVersion(version))
			check(err)
			queue := "/queue/v" + version.String()
			check(conn.Send(queue, "text/plain", []byte("routine")))
			tx := conn.Begin()
			check(tx.Send(queue, "", []byte("urgent\x00"), stomp.SendOpt.Header("priority", "9"), stomp.SendOpt.Header("note", "a:b")))
			check(tx.CommitWithReceipt())
			subscription, err := conn.Subscribe(queue, stomp.AckClient)
			check(err)
			for _, want := range []string{"urgent\x00 a:b", "routine "} {
				select {
				case m := <-subscription.C:
					check(m.Err)
					if got := string(m.Body) + " " + m.Header.Get("note"); got != want {
						t.Fatalf("got %q, want %q", got, want)
					}
					check(conn.Ack(m))
				case <-time.After(harness.Patience):
					t.Fatalf("%q never came", want)
				}
			}
			check(subscription.Unsubscribe())
			check(conn.Disconnect())
			stomptest.Dial(t, address).Subscribe(queue).ReceiveOnly(queue)
		})
	}
}

func TestSendReceiveAndBenchCommands(t *testing.T) {
	cluster := harness.Start(t, harness.Options{})
	want := func(got, want string) {
		t.Helper()
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	lines := harness.Command(t, "send", "--url", cluster.FailoverURL(), "--lines", "orders")
	lines.Stdin = strings.NewReader("first\nsecond\nthird")
	harness.Finish(lines).Output(t)
	cluster.Ferry("send", "--priority", "9", "--header", "region=eu", "/queue/orders", "urgent")
	want(cluster.Ferry("receive", "--count", "2", "orders"), "urgent\nfirst\n")
	if next := cluster.Ferry("receive", "--count", "1", "--json", "orders"); !strings.Contains(next, `"body":"second"`) || strings.Contains(next, "redelivered") {
		t.Errorf("the next message is %s", next)
	}
	for cause, args := range map[string][]string{
		"only 0 of 1": {"receive", "--count", "1", "--timeout", "10ms", "empty"},
		"expires":     {"send", "--header", "expires=soon", "orders", "x"},
		"ferry dev":   {"send", "--url", harness.Address(t), "--connect-timeout", "10ms", "orders", "x"},
	} {
		if result := cluster.Try(args...); result.Err == nil || !strings.Contains(result.Stderr, cause) {
			t.Errorf("%q gave %+v", args, result)
		}
	}
	for flags, received := range map[string]int{"--queues 5 --priorities 10 --selector shard<10": 200, "--subscribers 3 --rate 2000": 600} {
		var result struct{ Sent, Received struct{ Messages int } }
		output := cluster.Ferry(append([]string{"bench", "--json", "--count", "200"}, strings.Fields(flags)...)...)
		if err := json.Unmarshal([]byte(output), &result); err != nil || result.Sent.Messages != 200 || result.Received.Messages != received {
			t.Errorf("%s: got %+v, %v", flags, result, err)
		}
	}
}

func TestTLSClientsCrossALeaderKill(t *testing.T) {
	authority := testcert.NewAuthority(t)
	server, ann := authority.Issue("broker"), authority.Issue("ann")
	cluster := harness.Start(t, harness.Options{Nodes: 3, Config: fmt.Sprintf(`
[tls]
cert = %q
key = %q
client_ca = %q

[users.ann]
certificate = "CN=ann"
read = ["queue://ann.>"]
write = ["queue://ann.>"]
`, server.CertFile, server.KeyFile, authority.CertFile)})
	asAnn := func(args ...string) harness.Result {
		url := strings.ReplaceAll(cluster.FailoverURL(), "tcp://", "ssl://")
		return cluster.Try(append(args, "--url", url, "--ca", authority.CertFile, "--cert", ann.CertFile, "--key", ann.KeyFile)...)
	}
	asAnn("send", "ann.inbox", "secret").Output(t)
	cluster.KillLeader()
	if got := asAnn("receive", "--count", "1", "ann.inbox").Output(t); got != "secret\n" {
		t.Errorf("got %q", got)
	}
	if result := asAnn("send", "bob.inbox", "x"); result.Err == nil || !strings.Contains(result.Stderr, "ann") {
		t.Errorf("a send without the right gave %+v", result)
	}
	nameless, err := tls.Dial("tcp", cluster.Leader().Address, authority.Client())
	if err != nil {
		t.Fatal(err)
	}
	stomptest.Over(t, nameless).Refused("password", "CONNECT", "")
}
