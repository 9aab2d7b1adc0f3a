package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/transport/client"
)

const historyConfig = `
[policies.">"]
history = "24h"
[policies."queue://private.>"]
history = "off"
[policies.retried]
max_deliveries = 2
[policies.fleeting]
dead_letter = "discard"
`

func correlated(id string) client.Header { return client.Header{Name: "correlation-id", Value: id} }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// storyOf returns the steps of the one message with a correlation id.
func storyOf(t *testing.T, c *harness.Cluster, correlationID string) string {
	t.Helper()
	var steps []string
	for _, story := range adminJSON[report.Trace](t, c, "trace", "--correlation-id", correlationID).Stories {
		for _, step := range story.Steps {
			steps = append(steps, string(step.What))
		}
		steps = append(steps, "|")
	}
	return strings.TrimSuffix(strings.Join(steps, " "), " |")
}

func awaitStory(t *testing.T, c *harness.Cluster, correlationID, want string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := storyOf(t, c, correlationID); got != want {
			return fmt.Errorf("the story of %s is %q, not %q", correlationID, got, want)
		}
		return nil
	})
}

// passThrough sends the bodies to a queue, each as its own correlation id, and consumes them.
func passThrough(t *testing.T, c *harness.Cluster, queue string, bodies ...string) {
	t.Helper()
	conn := adminDial(t, c.FailoverURL(), "")
	consumer, err := conn.Subscribe(t.Context(), queue)
	must(t, err)
	for _, body := range bodies {
		must(t, conn.Send(t.Context(), queue, []byte(body), correlated(body), client.Text()))
		must(t, adminNext(t, consumer).Ack(t.Context()))
	}
	must(t, conn.Close(t.Context()))
}

func TestTraceTellsEveryKindOfStory(t *testing.T) {
	c := harness.Start(t, harness.Options{Config: historyConfig})
	ctx, shop := t.Context(), adminDial(t, c.FailoverURL(), "shop")
	send := func(destination, id string, headers ...client.Header) {
		t.Helper()
		must(t, shop.Send(ctx, destination, []byte(id), append(headers, correlated(id))...))
	}

	send("orders", "paid")
	awaitStory(t, c, "paid", "sent stored waiting")
	m := adminNext(t, adminConsume(t, c, "billing", "orders"))
	awaitStory(t, c, "paid", "sent stored in-flight")
	must(t, m.Ack(ctx))
	awaitStory(t, c, "paid", "sent stored acknowledged")
	adminExpect(t, c.Ferry("trace", "--id", m.Header("message-id")), `"shop"`, `"billing"`, "127.0.0.1", "stomp", "This covers")

	send("retried", "poison")
	worker := adminConsume(t, c, "worker", "retried")
	must(t, adminNext(t, worker).Nack(ctx))
	must(t, adminNext(t, worker).Nack(ctx))
	awaitStory(t, c, "poison", "sent stored failed dead-lettered stored waiting")
	adminExpect(t, c.Ferry("rewind", "retried", "--since", "1h"), "Put 0 messages", "Left 1 that expired or failed")
	adminExpect(t, c.Ferry("rewind", "retreid", "--since", "1h"), "No destination has that name")
	c.Ferry("move", "ActiveMQ.DLQ", "parked")
	c.Ferry("purge", "parked")
	awaitStory(t, c, "poison", "sent stored failed dead-lettered stored moved stored deleted")
	adminExpect(t, c.Ferry("trace", "--selector", "JMSCorrelationID = 'poison'"), "limit of 2 deliveries", "queue://parked")

	send("fleeting", "stale", client.Expires(time.Now().Add(time.Millisecond)))
	awaitStory(t, c, "stale", "sent stored expired")

	send("later", "reminder", client.Delay(time.Millisecond))
	harness.Eventually(t, func() error { return adminLacks(storyOf(t, c, "reminder"), "fell-due", "waiting") })

	once := client.Header{Name: "_AMQ_DUPL_ID", Value: "1"}
	send("invoices", "first", once)
	send("invoices", "again", once)
	awaitStory(t, c, "again", "dropped-as-duplicate")
	c.Ferry("remove", "invoices")
	awaitStory(t, c, "first", "sent stored removed")

	adminConsume(t, c, "ledger", "/topic/prices", client.Durable("all"))
	send("/topic/prices", "quote")
	adminExpect(t, c.Ferry("trace", "topic://prices", "--correlation-id", "quote"), "subscription://ledger/all")

	passThrough(t, c, "private.notes", "secret")
	adminExpect(t, c.Ferry("trace", "private.notes", "--correlation-id", "secret"), "No message matches", "history")
	adminExpect(t, c.Ferry("trace", "--correlation-id", "paid", "--until", "2020-01-01"), "No message matches")
	adminRefused(t, c.Try("trace", "--correlation-id", "paid", "--since", "soon"), "--since")
}

func TestTraceNamesTheBridgeThatAMessageCrossed(t *testing.T) {
	far := harness.Start(t, harness.Options{})
	near := harness.Start(t, harness.Options{Config: historyConfig + fmt.Sprintf("[bridges.branch]\nurl = 'static:(tcp://%s)'\n", far.Nodes[0].Address)})
	must(t, adminDial(t, near.FailoverURL(), "").Send(t.Context(), "orders", nil, correlated("abroad")))
	adminNext(t, adminConsume(t, far, "", "orders"))
	awaitStory(t, near, "abroad", "sent stored forwarded stored forwarded")
	adminExpect(t, near.Ferry("trace", "--correlation-id", "abroad"), "Taken from queue://orders for the bridge branch.", "Sent over the bridge branch")
	adminExpect(t, near.Ferry("rewind", "orders", "--since", "1h", "--dry-run"), "1 forwarded")
}

func TestRewindUndoesAPurgeOnceAcrossAFailover(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 3, Config: historyConfig})
	const count = 5000
	conn, want := adminDial(t, c.FailoverURL(), ""), make([]string, count)
	for i := range want {
		want[i] = fmt.Sprint(i)
		_, err := conn.SendAsync(t.Context(), "orders", []byte(want[i]), client.Text(), client.Header{Name: "n", Value: want[i]})
		must(t, err)
	}
	must(t, conn.Close(t.Context()))
	// These leave first, and still come back in their place.
	c.Ferry("delete", "orders", "--selector", "n LIKE '%7'")
	c.Ferry("purge", "orders")
	adminExpect(t, c.Ferry("rewind", "orders", "--since", "1h", "--dry-run"), "Would put 5000 messages")
	adminEqual(t, adminBodies(t, c, "browse", "orders"), "")

	cut := harness.Command(t, "rewind", "orders", "--since", "1h", "--admin", c.Leader().AdminAddress)
	must(t, cut.Start())
	harness.Eventually(t, func() error { return adminLacks(adminBodies(t, c, "browse", "orders", "--limit", "1"), "0") })
	c.KillLeader()
	_ = cut.Wait() // It may have finished.
	adminAwait(t, c, []string{"rewind", "orders", "--since", "1h"}, "earlier rewind")
	adminEqual(t, adminBodies(t, c, "browse", "orders", "--limit", "100000"), strings.Join(want, " "))
	adminEqual(t, adminNext(t, adminConsume(t, c, "", "orders", client.Prefetch(1))).Header(report.RewoundProperty), "true")

	adminExpect(t, c.Ferry("rewind", "orders", "--since", "1h", "--selector", "n = '42'", "--to", "redo"), "Put 1 message")
	adminEqual(t, adminBodies(t, c, "browse", "redo"), "42")
	adminExpect(t, c.Ferry("audit", "orders"), "purge", "rewind")
}

func TestALargeMessageComesBackFromTheHistory(t *testing.T) {
	c := harness.Start(t, harness.Options{Config: historyConfig})
	var body []byte
	for i := 0; len(body) < 1<<20; i++ {
		body = fmt.Append(body, i, "é")
	}
	must(t, adminDial(t, c.FailoverURL(), "").Send(t.Context(), "orders", body, client.Text(), correlated("large")))
	c.Ferry("purge", "orders")
	exported := c.Ferry("export", "orders", "--history")
	adminExpect(t, c.Ferry("rewind", "orders", "--since", "1h"), "Put 1 message")
	if back := adminNext(t, adminConsume(t, c, "", "orders")).Body; !bytes.Equal(back, body) || !strings.Contains(exported, `"body":"`+string(body)+`"}`) {
		t.Errorf("of %d bytes, %d came back, and the export has %d", len(body), len(back), len(exported))
	}
}

// filesWith lists the history's files on a node that hold a text.
func filesWith(n *harness.Node, text string) (paths []string, err error) {
	err = filepath.WalkDir(filepath.Join(n.Dir, "history"), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if bytes.Contains(data, []byte(text)) {
			paths = append(paths, path)
		}
		return err
	})
	return paths, err
}

func awaitOnDisk(t *testing.T, n *harness.Node, text string, wanted bool) {
	t.Helper()
	harness.Eventually(t, func() error {
		paths, err := filesWith(n, text)
		if err == nil && (len(paths) > 0) != wanted {
			err = fmt.Errorf("on %s %q is in %v", n.Name, text, paths)
		}
		return err
	})
}

func TestHistoryOutlivesEveryNodeAndErasureReachesAll(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 3, Config: historyConfig})
	passThrough(t, c, "orders", "kept-order", "private-order")
	for _, n := range c.Nodes {
		n.Stop() // which makes a snapshot, so that the log no longer tells it all
		n.Start()
		c.AwaitReady()
	}
	for _, n := range c.Nodes {
		n.Wipe()
		n.Start()
		c.AwaitReady()
		awaitOnDisk(t, n, "private-order", true)
	}
	awaitStory(t, c, "private-order", "sent stored acknowledged")

	away := c.Followers()[0]
	away.Kill()
	adminExpect(t, c.Ferry("erase", "--correlation-id", "private-order"), "Erased 1 message")
	away.Start()
	for _, n := range c.Nodes {
		awaitOnDisk(t, n, "private-order", false)
	}
	awaitStory(t, c, "private-order", "")
	adminAwait(t, c, []string{"rewind", "orders", "--since", "1h"}, "Put 1 message")
	adminEqual(t, adminBodies(t, c, "browse", "orders"), "kept-order")
}

func TestHistoryIsUnderTheDestinationsRightsAndRefusalsAreAudited(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 3, Config: historyConfig + adminUsers(), Env: []string{"FERRY_USER=root", "FERRY_PASSWORD=sesame"}})
	follower := c.Followers()[0]
	as := func(user string, args ...string) harness.Result {
		return c.Try(append(args, "--admin", follower.AdminAddress, "--user", user)...)
	}
	c.Ferry("send", "payroll", "salary")
	c.Ferry("send", "shop.orders", "socks")
	c.Ferry("purge", ">")
	everything := []string{"trace", "--selector", "TRUE"}
	adminExpect(t, as("root", everything...).Output(t), "payroll", "shop.orders")
	if seen := as("reader", everything...).Output(t); strings.Contains(seen, "payroll") || !strings.Contains(seen, "shop.orders") {
		t.Errorf("reader sees:\n%s", seen)
	}
	for _, refused := range [][]string{
		{"shop", "trace", "payroll", "--selector", "TRUE"}, {"shop", "tail", "payroll"}, {"shop", "export", "payroll", "--history"},
		{"shop", "rewind", "payroll", "--since", "1h", "--to", "shop.loot"}, {"shop", "rewind", "shop.orders", "--since", "1h", "--to", "payroll"},
		{"reader", "rewind", "shop.orders", "--since", "1h"}, {"reader", "erase", "shop.orders", "--selector", "TRUE"}, {"shop", "purge", ">"},
	} {
		adminRefused(t, as(refused[0], refused[1:]...), refused[0])
	}
	adminExpect(t, as("shop", "erase", "--selector", "TRUE").Output(t), "Erased 1 message")

	adminRefused(t, c.Try("send", "payroll", "bonus", "--user", "shop"), "no write right")
	adminRefused(t, c.Try("send", "payroll", "bonus", "--user", "intruder"), "password")
	adminRefused(t, as("burglar", "status"), "password")
	adminAwait(t, c, []string{"audit", "--refused"}, "burglar")
	c.KillLeader()
	adminAwait(t, c, []string{"audit", "--refused"}, "burglar", "intruder", "log in", "stomp", "no write right", "POST rewind")
	if seen := c.Try("audit", "--user", "shop"); strings.Contains(seen.Stdout, "root") || strings.Contains(seen.Stdout, "burglar") {
		t.Errorf("shop sees:\n%s", seen.Stdout)
	}
}

func TestTailShowsMessagesWithoutTakingThem(t *testing.T) {
	c := harness.Start(t, harness.Options{})
	for _, destination := range []string{"queue://orders", "topic://prices"} {
		var shown bytes.Buffer
		tail := harness.Command(t, "tail", destination, "--selector", "region = 'eu'", "--count", "2", "--admin", c.Leader().AdminAddress)
		tail.Stdout = &shown
		notes, err := tail.StderrPipe()
		must(t, err)
		must(t, tail.Start())
		watching, _ := bufio.NewReader(notes).ReadString('\n')
		adminExpect(t, watching, "Watching")
		for _, m := range [][2]string{{"paris", "eu"}, {"lima", "sa"}, {"rome", "eu"}} {
			adminSend(t, c.Leader(), destination, m[0], 4, "region", m[1])
		}
		must(t, tail.Wait())
		adminExpect(t, shown.String(), "paris", "rome", destination)
		adminEqual(t, strings.Contains(shown.String(), "lima"), false)
	}
	adminEqual(t, adminBodies(t, c, "browse", "orders"), "paris lima rome")
}

func TestAnExportIsImportedWholeAndOnce(t *testing.T) {
	c := harness.Start(t, harness.Options{Config: historyConfig})
	large := bytes.Repeat([]byte{0, 0xff, 'x'}, 3<<20)
	adminSend(t, c.Leader(), "orders", "naïve\n\"text\"", 7, "count", int64(1)<<60, "rush", true)
	must(t, adminDial(t, c.FailoverURL(), "").Send(t.Context(), "orders", large, correlated("scan")))
	waiting, left := filepath.Join(t.TempDir(), "waiting.jsonl"), filepath.Join(t.TempDir(), "left.jsonl")
	adminExpect(t, c.Ferry("export", "orders", waiting), "Exported 2 messages")
	c.Ferry("purge", "orders")
	adminExpect(t, c.Ferry("export", "orders", left, "--history"), "Exported 2 messages")
	lines, err := os.ReadFile(waiting)
	must(t, err)
	fromHistory, err := os.ReadFile(left)
	must(t, err)
	adminEqual(t, bytes.Equal(lines, fromHistory), true)

	must(t, os.WriteFile(left, append(lines, `{"destination":"orders","priority":"high"}`...), 0o600))
	adminRefused(t, c.Try("import", left, "--to", "copy"), "line 3", "priority")
	adminRefused(t, c.Try("browse", "copy"), "does not exist")

	adminExpect(t, c.Ferry("import", waiting, "--to", "copy"), "Sent 2 messages")
	must(t, os.WriteFile(left, append([]byte("\ufeff"), bytes.ReplaceAll(lines, []byte("\n"), []byte("\r\n\r\n"))...), 0o600))
	adminExpect(t, c.Ferry("import", left, "--to", "copy"), "Sent 0 messages", "Left 2")
	adminEqual(t, adminBodies(t, c, "browse", "copy", "--selector", "count = 1152921504606846976 AND rush AND JMSPriority = 7"), "naïve\n\"text\"")
	scan := adminNext(t, adminConsume(t, c, "", "copy", client.Selector("JMSCorrelationID = 'scan'")))
	adminEqual(t, bytes.Equal(scan.Body, large), true)

	const once = `"dropDuplicate":true,"properties":[{"name":"_AMQ_DUPL_ID","type":"string","value":"7"}]}` + "\n"
	salvaged := `{"destination":"rescue","body":"first",` + once + `{"destination":"rescue","body":"twin",` + once +
		`{"destination":"rescue","body":"later","due":"2999-01-01T00:00:00Z"}` + "\n" + `{"destination":"rescue","body":"overdue","due":"2001-01-01T00:00:00Z"}`
	must(t, os.WriteFile(left, []byte(salvaged), 0o600))
	c.Ferry("import", left)
	must(t, os.WriteFile(left, []byte(`{"destination":"rescue","body":"edited",`+once), 0o600))
	c.Ferry("import", left)
	adminEqual(t, adminBodies(t, c, "browse", "rescue"), "first overdue")
	adminEqual(t, adminBodies(t, c, "scheduled", "list", "rescue"), "later")
}

func TestCommandsTakePatterns(t *testing.T) {
	c := harness.Start(t, harness.Options{})
	conn := adminDial(t, c.FailoverURL(), "")
	for _, queue := range []string{"shop.a", "shop.b", "shop.c", "other"} {
		for _, suffix := range []string{"1", "2"} {
			adminSend(t, c.Leader(), queue, queue+suffix, 4)
		}
		must(t, conn.Send(t.Context(), queue, []byte("later."+queue), client.Text(), client.Delay(time.Hour)))
	}
	adminEqual(t, adminBodies(t, c, "browse", "shop.>"), "shop.a1 shop.a2 shop.b1 shop.b2 shop.c1 shop.c2")
	_, cursor, _ := strings.Cut(c.Ferry("browse", "shop.*", "--limit", "3"), "--after ")
	adminEqual(t, adminBodies(t, c, "browse", "shop.*", "--after", strings.Trim(cursor, "'\n")), "shop.b2 shop.c1 shop.c2")
	adminEqual(t, adminBodies(t, c, "scheduled", "list", "shop.>"), "later.shop.a later.shop.b later.shop.c")

	c.Ferry("pause", "shop.>")
	adminEqual(t, strings.Count(c.Ferry("list", "destinations", "--json"), `"paused": true`), 3)
	c.Ferry("resume", "shop.>")
	adminEqual(t, strings.Count(c.Ferry("list", "destinations", "--json"), `"paused": true`), 0)
	adminExpect(t, c.Ferry("purge", "shop.>"), "Deleted 6 messages", "Left 3")
	adminEqual(t, adminBodies(t, c, "browse", ">"), "other1 other2")
	adminRefused(t, c.Try("purge", "shoop.>"), "no queue")
}

func TestRetainedMessagesAreListedAndDeleted(t *testing.T) {
	c := harness.Start(t, harness.Options{})
	for _, topic := range []string{"dev.old.a", "dev.old.b", "dev.new"} {
		adminSend(t, c.Leader(), "topic://"+topic, topic, 4, "ActiveMQ.Retain", true)
	}
	adminEqual(t, adminBodies(t, c, "retained", "list", "dev.old.>"), "dev.old.a dev.old.b")
	adminExpect(t, c.Ferry("retained", "delete", "dev.old.*"), "Deleted 2 retained messages")
	adminEqual(t, adminBodies(t, c, "retained", "list"), "dev.new")
}
