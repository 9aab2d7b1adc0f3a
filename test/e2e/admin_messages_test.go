package e2e

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/transport/admin/api"
	"github.com/ferrymq/ferry/transport/client"
)

func TestMessageCommandsWorkThroughAFollowerAndOutlastTheLeader(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 3})
	follower := c.Followers()[0]
	ask := func(args ...string) []string { return append(args, "--admin", follower.AdminAddress) }
	for i, priority := range []int64{4, 4, 9, 4, 0, 4} {
		adminSend(t, follower, "orders", fmt.Sprint("m", i), priority, "n", i)
		adminSend(t, follower, "later", fmt.Sprint("s", i), 4, "n", i, "AMQ_SCHEDULED_DELAY", 3_600_000)
	}
	adminExpect(t, c.Ferry(ask("status")...), "leader", "follower", c.FailoverURL())
	adminEqual(t, adminJSON[[]report.Destination](t, c, ask("list", "destinations", "orders.>")...)[0].ByPriority, [10]int64{0: 1, 4: 4, 9: 1})

	page := adminJSON[[]api.Message](t, c, ask("browse", "orders", "--limit", "2")...)
	adminEqual(t, page[0].Body+page[1].Body, "m2m0")
	adminExpect(t, c.Ferry(ask("browse", "orders", "--limit", "2")...), "m2", "--after "+page[1].ID)
	adminEqual(t, adminBodies(t, c, ask("browse", "orders", "--after", page[1].ID, "--selector", "n > 1")...), "m3 m5 m4")

	adminRefused(t, c.Try(ask("browse", "orders", "--selector", "n >")...), "selector")
	adminRefused(t, c.Try(ask("delete", "orders")...), "say which messages")
	adminRefused(t, c.Try(ask("move", "orders", "parked", "--selector", "")...), "nothing was done")
	adminRefused(t, c.Try(ask("purge", "odrers")...), "queue://odrers")
	adminRefused(t, c.Try(ask("scheduled", "cancel", "later")...), "say which messages")

	adminExpect(t, c.Ferry(ask("move", "orders", "parked", "--selector", "n >= 3")...), "Moved 3 messages")
	adminExpect(t, c.Ferry(ask("delete", "orders", "--id", page[1].ID)...), "Deleted 1 message.")
	adminExpect(t, c.Ferry(ask("scheduled", "cancel", "later", "--selector", "n < 4")...), "Cancelled 4 messages")
	c.Ferry(ask("pause", "orders")...)

	c.KillLeader()
	adminEqual(t, adminBodies(t, c, ask("browse", "orders")...), "m2 m1") // It waits out the election.
	adminEqual(t, adminBodies(t, c, "browse", "parked"), "m3 m5 m4")
	adminEqual(t, adminBodies(t, c, "scheduled", "list", "later"), "s4 s5")
	adminExpect(t, c.Ferry("purge", "parked"), "Deleted 3 messages")

	consumer := adminConsume(t, c, "worker", "/queue/orders", client.Prefetch(1))
	adminExpect(t, c.Ferry("why", "orders"), "paused", "0 in flight")
	c.Ferry("resume", "orders")
	refused := adminNext(t, consumer)
	if err := refused.Nack(t.Context()); err != nil {
		t.Fatal(err)
	}
	adminEqual(t, string(adminNext(t, consumer).Body), "m1")
	adminAwait(t, c, []string{"browse", "ActiveMQ.DLQ", "--json"}, `"originalDestination": "queue://orders"`, "dlqDeliveryFailureCause")
	adminExpect(t, c.Ferry("replay"), "Replayed 1 message")
	adminEqual(t, adminBodies(t, c, "browse", "ActiveMQ.DLQ"), "")
	adminExpect(t, c.Ferry("why", "orders"), "prefetch", "worker")
	adminExpect(t, c.Ferry("purge", "orders"), "Deleted 1 message", "Left 1")

	c.Ferry("disconnect", adminJSON[[]report.Connection](t, c, "list", "connections")[0].ID)
	adminAwait(t, c, []string{"why", "orders"}, "no consumer", "1 message (0 in flight)")
	c.Ferry("remove", "orders")
	adminRefused(t, c.Try("why", "orders"), "queue://orders")
	adminExpectAgreement(t, c, 2)
}

func TestAMoveThatLosesItsLeaderCanBeRunAgain(t *testing.T) {
	const count = 20_000
	c := harness.Start(t, harness.Options{Nodes: 3})
	leader, follower, conn := c.Leader(), c.Followers()[0], adminDial(t, c.FailoverURL(), "")
	for number := 1; number <= count; number++ {
		if _, err := conn.SendAsync(t.Context(), "from", []byte(strconv.Itoa(number))); err != nil {
			t.Fatal(err)
		}
	}
	adminEqual(t, conn.Close(t.Context()), nil)
	move := api.Change{Selection: report.Selection{Destination: "from"}, To: adminLoadQueue}
	told, err := adminClient(follower).Change(t.Context(), api.Move, move, func(report.Progress) { leader.Kill() })
	t.Logf("the leader was killed after %d were moved: %v", told.Changed, err)
	if rest := adminJSON[report.Progress](t, c, "move", "from", adminLoadQueue); told.Changed == 0 || told.Changed+rest.Changed > count {
		t.Fatalf("%d were reported as moved, and %d were left", told.Changed, rest.Changed)
	}
	adminEqual(t, adminBodies(t, c, "browse", "from"), "")
	adminExpectNumbers(t, c, count)
}

func TestRequestsGetPastAFrozenLeader(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 3})
	leader, follower := c.Leader(), c.Followers()[0]
	adminSend(t, follower, "orders", "a", 4)
	adminEqual(t, adminBodies(t, c, "browse", "orders", "--admin", follower.AdminAddress), "a") // It leaves a connection open.
	leader.Pause()
	adminEqual(t, adminBodies(t, c, "browse", "orders", "--admin", follower.AdminAddress), "a")
}

func TestWhyNamesEachCause(t *testing.T) {
	c := harness.Start(t, harness.Options{Config: "[policies.\"queue://full\"]\nmax_messages = 1\n"})
	n := c.Leader()
	why := func(destination string, cause report.Cause, words string) {
		t.Helper()
		adminAwait(t, c, []string{"why", destination, "--json"}, `"cause": "`+string(cause)+`"`, words)
	}
	adminSend(t, n, "full", "x", 4)
	why("full", report.NoConsumer, "no consumer")
	why("full", report.AtLimit, "max_messages")

	adminSend(t, n, "later", "x", 4, "AMQ_SCHEDULED_DELAY", 3_600_000)
	why("later", report.Scheduled, "scheduled")

	adminConsume(t, c, "picky", "/queue/colours", client.Selector("colour = 'red'"))
	why("colours", report.Empty, "Nothing")
	adminSend(t, n, "colours", "x", 4, "colour", "blue")
	why("colours", report.NoMatch, "colour = 'red'")

	holder := adminConsume(t, c, "holder", "/queue/grouped", client.Prefetch(1))
	for range 2 {
		if _, err := adminClient(n).Send(t.Context(), api.Send{Content: api.Content{Destination: "grouped", Group: "acme"}}); err != nil {
			t.Fatal(err)
		}
	}
	adminNext(t, holder)
	why("grouped", report.PrefetchFull, "holder")
	adminConsume(t, c, "idle", "/queue/grouped")
	why("grouped", report.GroupHeld, "acme")

	adminConsume(t, c, "billing", "/topic/prices", client.Durable("all"))
	adminExpect(t, c.Ferry("list", "subscriptions"), "subscription://billing/all", "prices")
	c.Ferry("pause", "subscription://billing/all")
	adminSend(t, n, "topic://prices", "42", 4)
	why("topic://prices", report.Paused, "subscription://billing/all")
	adminEqual(t, adminBodies(t, c, "browse", "subscription://billing/all"), "42")
}

func TestClientsTextCannotCommandATerminal(t *testing.T) {
	c := harness.Start(t, harness.Options{})
	const name = "q\x1b]0;title\a\u009b\u202e"
	adminSend(t, c.Leader(), name, "\x1b[2J\r\u202e", 4, name, name)
	output := c.Ferry("list", "destinations") + c.Ferry("browse", name) + c.Ferry("browse", name, "--json") +
		c.Ferry("why", name) + c.Try("why", name+"x").Stderr
	if strings.ContainsAny(output, "\x1b\a\r\u009b\u202e") {
		t.Fatalf("control characters reach the terminal: %q", output)
	}
	adminExpect(t, output, `\x1b[2J`)
}

func TestMetricsShowDepthRatesAndReplication(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 3})
	leader, follower := c.Leader(), c.Followers()[0]
	adminSend(t, leader, "orders", "a", 9)
	adminSend(t, leader, "orders", "b", 4)
	adminSend(t, leader, `odd"\`, "c", 4)
	c.Ferry("remove", `odd"\`)
	c.Ferry("delete", "orders", "--selector", "JMSPriority = 4")
	_, _, text := adminHTTP(t, leader, http.MethodGet, "/metrics", "")
	adminExpect(t, text, "ferry_node_leader 1", "ferry_enqueued_total 3",
		`ferry_destination_messages{destination="queue://orders",priority="9"} 1`,
		`ferry_destination_messages{destination="queue://orders",priority="4"} 0`,
		`ferry_destination_enqueued_total{destination="queue://orders"} 2`,
		`ferry_destination_dequeued_total{destination="queue://orders"} 1`,
		`ferry_destination_oldest_message_age_seconds{destination="queue://orders"}`,
		`ferry_replication_lag_entries{member="`+follower.Name+`"}`, "ferry_disk_full 0", "go_goroutines")
	for _, idle := range []string{"ferry_commit_duration_seconds_count 0", "ferry_fsync_duration_seconds_count 0", "ferry_elections_total 0", "ferry_disk_used_bytes 0"} {
		name, _, _ := strings.Cut(idle, " ")
		if adminExpect(t, text, name); strings.Contains(text, idle+"\n") {
			t.Errorf("%s has not moved", name)
		}
	}
	if _, _, text = adminHTTP(t, follower, http.MethodGet, "/metrics", ""); strings.Contains(text, "ferry_messages") {
		t.Error("a follower reports depth too, so that a sum counts it twice")
	}
	adminExpect(t, text, "ferry_node_leader 0", "ferry_node_ready 1", "ferry_cluster_has_leader 1")
}

func TestMessagesCanBeMovedAndPurgedOnAFullDisk(t *testing.T) {
	c := harness.Start(t, harness.Options{})
	n := c.Leader()
	adminSend(t, n, "orders", "a", 4)
	n.Stop()
	n.Args = []string{"--free-space-reserve", "100000 GiB"}
	n.Start()
	c.AwaitReady()
	adminAwait(t, c, []string{"why", "orders"}, "New messages are held back", "reserve")
	_, err := adminClient(n).Send(t.Context(), api.Send{Content: api.Content{Destination: "orders"}})
	adminExpect(t, fmt.Sprint(err), "reserve")
	c.Ferry("pause", "orders")
	adminExpect(t, c.Ferry("move", "orders", "parked"), "Moved 1 message")
	adminExpect(t, c.Ferry("purge", "parked"), "Deleted 1 message")
	_, _, text := adminHTTP(t, n, http.MethodGet, "/metrics", "")
	adminExpect(t, text, "ferry_disk_full 1")
}
