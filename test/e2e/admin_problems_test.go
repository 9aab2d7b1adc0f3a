package e2e

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/stomptest"
	"github.com/ferrymq/ferry/test/testcert"
	"github.com/ferrymq/ferry/transport/admin/api"
)

// awaitCalm waits until the status lists no problem of that condition.
func awaitCalm(t *testing.T, c *harness.Cluster, condition string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if problems := adminJSON[api.Status](t, c, "status").Problems; slices.ContainsFunc(problems, func(p report.Problem) bool { return p.Condition == condition }) {
			return fmt.Errorf("the problems are %+v", problems)
		}
		return nil
	})
}

func TestSettingsFollowTheFileAndDifferencesAreNamed(t *testing.T) {
	t.Parallel()
	const tight = "[policies.'orders']\nmax_messages = 1\nwhen_full = 'refuse'\n[limits]\nmax_prefetch = 7\nmax_header_size = '1 KiB'\n"
	soon := testcert.NewAuthority(t).IssueFor("ferry", time.Now().Add(-time.Hour), time.Now().Add(100*time.Hour))
	c := harness.New(t, harness.Options{Nodes: 3, Config: "[log]\nlevel = 'info'\n"})
	odd, oddFile := c.Nodes[2], filepath.Join(t.TempDir(), "odd.toml")
	writeOdd := func(text string) {
		if err := os.WriteFile(oddFile, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	writeOdd("[log]\nlevel = 'info'\n")
	odd.Args = []string{"--config", oddFile, "--tls-cert", soon.CertFile, "--tls-key", soon.KeyFile}
	for _, n := range c.Nodes {
		n.Start()
	}
	c.AwaitReady()
	c.Ferry("failover", "--to", "n1")
	c.Ferry("send", "orders", "first")
	status := []string{"status"}
	adminAwait(t, c, status, "The TLS certificate of n3 expires in 4 days")

	c.WriteConfig(tight + "cache_size = '64 MiB'\n")
	adminAwait(t, c, status, "limit of 1 messages", "The settings of n3 differ", "limits.max_prefetch is 65535 there and 7 on n1", "n1 takes over these changed settings only at a restart: limits.cache_size.")
	stomptest.Dial(t, c.Leader().Address).Subscribe("/queue/other", "activemq.prefetchSize:100")
	adminEqual(t, adminJSON[[]report.Consumer](t, c, "list", "consumers")[0].Prefetch, 7)
	stomptest.Dial(t, c.Leader().Address).Refused("limit", "SEND", "", "destination:/queue/other", "long:"+strings.Repeat("x", 2000))

	c.WriteConfig("[policies.'orders']\nmax_messages = 5\n[limits]\nmax_prefetch = 'many'\n")
	adminAwait(t, c, status, "n2 keeps its earlier settings", "max_prefetch")
	_, _, metrics := adminHTTP(t, c.Nodes[1], "GET", "/metrics", "")
	adminExpect(t, metrics, "ferry_config_last_reload_successful 0", "ferry_config_reload_failures_total 1")
	c.Ferry("failover", "--to", "n2") // The next leader has the reloaded policy, and not the bad file's.
	adminRefused(t, c.Try("send", "orders", "second"), "limit of 1 messages")

	c.WriteConfig(tight)
	writeOdd(tight)
	awaitCalm(t, c, "settings-differ")
	awaitCalm(t, c, "reload-failed")
	writeOdd(tight + "[users.eve]\nread = ['>']\npassword_hash = '" + harness.Hash("sesame") + "'\n")
	adminAwait(t, c, status, "users.eve.password_hash differs")
	if text := c.Ferry("status", "--json"); strings.Contains(text, "$2a$") || strings.Contains(text, "(hidden") {
		t.Errorf("the status shows a secret:\n%s", text)
	}
}

func TestFiguresAreTrueAndALoopIsFlagged(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	dial := func() *stomptest.Conn { return stomptest.Dial(t, c.Leader().Address) }
	sender, listed := dial(), func(args ...string) []report.Destination {
		return adminJSON[[]report.Destination](t, c, append([]string{"list", "destinations"}, args...)...)
	}
	for i := range 8 {
		dial().Subscribe(fmt.Sprint("/queue/work.", i))
	}
	dial().Subscribe("/queue/work.>")
	_, _, text := adminHTTP(t, c.Leader(), "GET", "/api/v1/destinations?limit=1", "")
	adminExpect(t, text[strings.Index(text, `"totals"`):], `"consumers":9,`)

	worker := dial().Subscribe("/queue/ledger")
	worker.Call("BEGIN", "transaction:t")
	for range 20 {
		sender.Send("/queue/ledger", "entry")
	}
	for _, m := range worker.Receive(slices.Repeat([]string{"entry"}, 20)...) {
		worker.Settle("ACK", m, "transaction:t")
	}
	holder := adminJSON[[]report.Consumer](t, c, "list", "consumers", "--sort", "unacknowledged", "--limit", "1")
	adminEqual(t, fmt.Sprint(len(holder), holder[0].Destination, holder[0].Unacknowledged), "1queue://ledger20")

	dial().Subscribe("/topic/prices.eu", "ack:auto")
	dial().Subscribe("/topic/prices.>", "ack:auto")
	sender.Send("/queue/poison", "bad")
	var published uint64
	harness.Eventually(t, func() error {
		sender.Send("/topic/prices.eu", "1")
		published++
		crasher := dial().Subscribe("/queue/poison")
		crasher.Receive("bad")
		crasher.Call("DISCONNECT")
		topics, looping := listed("--search", "topic://prices.>"), listed("--state", "looping")
		if len(topics) != 2 || topics[0].Enqueued != published || topics[1].Enqueued != published {
			t.Fatalf("after %d messages the topics are %+v", published, topics)
		}
		if topics[0].InRate == 0 || topics[1].OutRate == 0 || len(looping) != 1 {
			return errors.New("the topics have no rates, or the loop is not flagged")
		}
		adminEqual(t, looping[0].OutRate, 0)
		return nil
	})
	adminExpect(t, c.Ferry("status"), "queue://poison is in a redelivery loop")
}

func TestManyDestinationsAreRemovedByPatternAfterADryRun(t *testing.T) {
	t.Parallel()
	c := harness.Start(t, harness.Options{})
	conn := stomptest.Dial(t, c.Leader().Address)
	for _, queue := range []string{"tenant.a", "tenant.b", "tenant.b", "tenants"} {
		conn.Send("/queue/"+queue, "m")
	}
	conn.Send("/queue/tenant.b", "later", "AMQ_SCHEDULED_DELAY:9000000")
	conn.Send("/queue/tenant.b", "sooner", "AMQ_SCHEDULED_DELAY:8000000")
	conn.Subscribe("/queue/tenant.busy")
	adminEqual(t, adminJSON[[]report.Destination](t, c, "list", "destinations", "--sort", "messages")[0].Name, "queue://tenant.b")
	adminEqual(t, adminBodies(t, c, "scheduled", "list", "tenant.b"), "sooner later")
	adminEqual(t, adminBodies(t, c, "scheduled", "list", "tenant.b", "--after", adminJSON[[]api.Message](t, c, "scheduled", "list", "tenant.b")[0].ID), "later")
	adminExpect(t, c.Ferry("purge", "tenant.b", "--dry-run"), "Would purge 2 messages.", "Left 2: scheduled")
	for _, mistyped := range []string{"   ", "Queue://x", "queue:/x", "subscription://a/b", "/Topic/x"} {
		adminRefused(t, c.Try("move", "tenants", mistyped))
	}

	adminExpect(t, c.Ferry("remove", "tenant.>", "--dry-run"), "Would remove 2 destinations with 5 messages.", "still has a consumer")
	adminRefused(t, c.Try("remove", "tenant.>"), "1 of the 3 destinations could not be removed")
	var left []string
	for _, d := range adminJSON[[]report.Destination](t, c, "list", "destinations") {
		left = append(left, d.Name)
	}
	adminEqual(t, strings.Join(left, " "), "queue://tenant.busy queue://tenants")
}

func TestAMonitorSeesFiguresAndNoMessages(t *testing.T) {
	t.Parallel()
	users := adminUsers() + fmt.Sprintf("[users.monitor]\npassword_hash = %q\nmonitor = ['>']\n", harness.Hash("sesame"))
	c := harness.Start(t, harness.Options{Config: users, Env: []string{"FERRY_USER=monitor", "FERRY_PASSWORD=sesame"}})
	stomptest.Dial(t, c.Leader().Address, "login:root", "passcode:sesame", "client-id:till").Send("/queue/orders", "secret")
	adminExpect(t, c.Ferry("list", "destinations"), "queue://orders")
	adminExpect(t, c.Ferry("list", "connections"), "till")
	adminExpect(t, c.Ferry("status"), "queue://orders has no consumer")
	for _, command := range []string{"browse orders", "receive orders", "purge orders", "list dead-letters orders", "send orders x", "assign subscription://a/b monitor"} {
		adminRefused(t, c.Try(strings.Fields(command)...), "right")
	}
	if text := c.Ferry("status", "--user", "reader"); strings.Contains(text, "orders") {
		t.Errorf("reader learns of a queue that it has no right to:\n%s", text)
	}
}
