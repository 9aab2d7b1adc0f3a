package upkeep

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/stomptest"
	"github.com/ferrymq/ferry/test/testcert"
	"github.com/ferrymq/ferry/transport/admin/api"
)

func TestTheAdminPortLeavesATraceAndKeepsNamesText(t *testing.T) {
	t.Parallel()
	server, secure := testcert.NewAuthority(t).Issue("server"), map[*harness.Node]string{}
	c := harness.New(t, harness.Options{
		Nodes: 3, Env: asOps, Args: []string{"--log-format=json", "--tls-cert", server.CertFile, "--tls-key", server.KeyFile},
		Config: ops + user("guest", "read = 'orders'") + user("janitor", "read = 'ActiveMQ.DLQ'\nadmin = 'ActiveMQ.DLQ'"),
	})
	for _, n := range c.Nodes {
		secure[n] = "ssl://" + harness.Address(t)
		n.Args = append(n.Args, "--listen", secure[n])
		n.Start()
	}
	c.AwaitReady()
	leader := c.Leader()
	awaitOutput(t, c, "status", "failover:("+secure[c.Nodes[0]]+","+secure[c.Nodes[1]])

	const odd = "a\x1b[2Jb\u202ec"
	client := stomptest.Dial(t, leader.Address, "login:ops", "passcode:ops")
	client.Send("orders", "hello", "n:1")
	client.Send(odd, "hello")
	wantRefusal(t, c.Try(as("guest", "purge", "orders")...), "admin right")
	leader.AwaitLog(`"msg":"admin: denied","request":"POST /api/v1/purge"`)
	wantRefusal(t, c.Try("status", "--admin", leader.AdminAddress, "--user", "ops", "--password", "guess"), "wrong")
	leader.AwaitLog(`"msg":"admin: a login failed","user":"ops"`)
	c.Ferry("delete", "orders", "--selector", "n = 1")
	leader.AwaitLog(`"selector":"n = 1"`)
	admin := api.NewClient(api.Options{Addresses: []string{leader.AdminAddress}, User: "ops", Password: "ops"})
	id := must(admin.Browse(t.Context(), api.Query{Destination: odd})).Items[0].ID
	change := api.Change{}
	change.Destination, change.IDs = odd, []string{id}
	must(admin.Change(t.Context(), api.Delete, change, nil))
	leader.AwaitLog(`"ids":"` + id + `"`)

	var exported strings.Builder
	response := must(http.Get("http://ops:ops@" + leader.AdminAddress + "/metrics"))
	defer response.Body.Close()
	check(t, response.Write(&exported))
	if text := exported.String() + leader.Log(); strings.ContainsAny(text, "\x1b\u202e") || !strings.Contains(text, `destination="queue://orders"`) {
		t.Error("the metrics or the log hold a raw control character, or the metrics name no destination")
	}

	client.Subscribe("secret.plans").Send("secret.plans", "hello")
	client.Settle("NACK", client.Receive("hello")[0])
	awaitOutput(t, c, "browse ActiveMQ.DLQ", "hello")
	if replay := c.Try(as("janitor", "replay", "ActiveMQ.DLQ")...); lacks(replay.Stdout+replay.Stderr, "no right to the place") != nil || lacks(replay.Stdout+replay.Stderr, "secret") == nil {
		t.Errorf("the replay says %+v", replay)
	}
}

func TestWhatExpiresInADeadLetterQueueStaysThere(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{Nodes: 3, Config: "[policies.'>']\ndead_letter = 'individual'\ndead_letter_prefix = 'DLQ.'"})
	stomptest.Dial(t, c.Leader().Address).Send("DLQ.x", "hello", fmt.Sprint("expires:", time.Now().Add(200*time.Millisecond).UnixMilli()))
	harness.Eventually(t, func() error { return lacks(metrics(c.Leader()), "\nferry_expired_total 1") })
	stomptest.Dial(t, c.Leader().Address).Subscribe("DLQ.x").Receive("hello")
	if listed := c.Ferry("list", "destinations"); strings.Contains(listed, "DLQ.DLQ") {
		t.Error(listed)
	}
}

func TestFerryAdminServesCommandsAndNodes(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]string{
		"https://mq1:8161,https://mq2:8161": "127.0.0.1:8161", "mq1:8161 mq2:8161": "127.0.0.1:8161", "https://mq.example.com/": "127.0.0.1:8161",
		"mq1": "127.0.0.1:8161", "127.0.0.1:9000": "127.0.0.1:9000", "http://localhost:9000": "localhost:9000",
	} {
		cmd := harness.Command(t, "config", "check", "--print")
		cmd.Env = append(cmd.Env, "FERRY_ADMIN="+value)
		check(t, lacks(harness.Finish(cmd).Output(t), fmt.Sprintf("admin = %q", want)))
	}
}
