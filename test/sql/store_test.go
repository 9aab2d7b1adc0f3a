//go:build external

package sql

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/test/databases"
	"github.com/ferrymq/ferry/test/harness"
)

func TestStore(t *testing.T) {
	for _, kind := range []databases.Kind{databases.Postgres, databases.MariaDB, databases.MySQL} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			server := startServer(t, kind)
			// One at a time, since some of them crash the server.
			for _, test := range []struct {
				name string
				run  func(*testing.T, *site)
			}{
				{"queues", testQueues}, {"subscriptions", testSubscriptions}, {"settings", testSettings},
				{"outage", testOutage}, {"leader lost", testLeaderLost}, {"sync", testSync},
				{"second cluster", testSecondCluster}, {"foreign rows", testForeignRows}, {"JMS", testJMS},
				{"reused ids", testReusedIDs}, {"awkward names", testAwkwardNames}, {"non-persistent", testNonPersistent}, {"locked lease", testLockedLease},
				{"little memory", testLittleMemory},
			} {
				t.Run(test.name, func(t *testing.T) { test.run(t, newSite(t, server)) })
			}
		})
	}
}

func testQueues(t *testing.T, s *site) {
	c := s.start(1)
	large, odd := strings.Repeat("0123456789", 150_000), "/queue/o'rd?er$1ß😀"
	p := dial(t, c)
	sendAll(p, "/queue/orders", "a b c d", "n:7", "correlation-id:x", "expires:4102444800000")
	sendAll(p, "/queue/orders", "urgent", "priority:9")
	sendAll(p, odd, large)
	p.Send("/queue/orders", "fleeting")
	sendAll(p, "/queue/orders", "later", "AMQ_SCHEDULED_DELAY:3600000")
	sendAll(p, "/queue/"+strings.Repeat("n", 300), "unnameable")
	for _, name := range []string{"/queue/empty", "/queue/Empty", "/queue/Consumer.A.VirtualTopic.T", "/queue/Consumer.B.VirtualTopic.T"} {
		leave(dial(t, c).Subscribe(name))
	}
	sendAll(p, "/topic/VirtualTopic.T", "copied")
	s.await("SELECT CONCAT(PRIORITY, '/', EXPIRATION) FROM ACTIVEMQ_MSGS WHERE CONTAINER = 'queue://orders' ORDER BY ID",
		strings.Repeat("4/4102444800000 ", 4)+"9/0")

	consumer := dial(t, c).Subscribe("/queue/orders", "selector:n > 5")
	first := consumer.Receive("a", "b", "c", "d")
	consumer.Settle("ACK", first[1])
	s.await(countMessages, "7")
	awaitStatus(t, c, func(s report.SQL) bool { return current(s) && s.Inserted == 8 && s.Deleted == 1 })
	wantText(t, c.Ferry("status"), "mode behind, lag", "not in the tables: 1 scheduled message, 1 other message")
	wantText(t, metrics(t, c), "ferry_sql_up 1", "ferry_sql_lag_seconds", "ferry_sql_inserted_rows_total 8", `ferry_sql_omitted{kind="scheduled"} 1`)

	restored, output := s.restore(harness.Options{Nodes: 3})
	wantText(t, output, "7 messages, 6 queues", "not restored: 1 scheduled message, 1 other message", "The lease is held")
	selecting := dial(t, restored).Subscribe("/queue/orders", "selector:n > 5")
	got := selecting.Receive("a", "c", "d")[0]
	for _, name := range []string{"message-id", "timestamp", "expires", "priority", "correlation-id", "n", "persistent", "destination"} {
		if got.Headers[name] != first[0].Headers[name] {
			t.Errorf("the header %s was %q and is %q", name, first[0].Headers[name], got.Headers[name])
		}
	}
	leave(selecting)
	dial(t, restored).Subscribe("/queue/orders").ReceiveOnly("/queue/orders", "urgent", "a", "c", "d")
	dial(t, restored).Subscribe(odd).Receive(large)
	for _, name := range []string{"/queue/Consumer.A.VirtualTopic.T", "/queue/Consumer.B.VirtualTopic.T"} {
		dial(t, restored).Subscribe(name).ReceiveOnly(name, "copied")
	}
}

func testLittleMemory(t *testing.T, s *site) {
	c := s.start(1, "--max-memory", "64MiB")
	sendAll(dial(t, c), "/queue/q", "before "+strings.Repeat("x", 11<<20)+" "+strings.Repeat("y", 1<<20)+" after")
	awaitStatus(t, c, func(s report.SQL) bool { return current(s) && s.Inserted == 3 && s.Omitted.Messages == 1 })
}

func metrics(t *testing.T, c *harness.Cluster) string {
	response, err := http.Get("http://" + c.Leader().AdminAddress + "/metrics")
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return string(text)
}

func testSubscriptions(t *testing.T, s *site) {
	c := s.start(1)
	address, p := c.Leader().Address, dial(t, c)
	leave(durable(t, address, "idle", "/topic/news.eu"))
	leave(durable(t, address, "wide", "/topic/news.*"))
	leave(durable(t, address, "picky", "/topic/news.eu", "selector:n > 5"))
	busy := durable(t, address, "busy", "/topic/news.eu")
	sendAll(p, "/topic/news.eu", "a b", "n:1")
	sendAll(p, "/topic/news.eu", "urgent", "priority:9", "n:9")
	sendAll(p, "/topic/news.us", "us")
	leave(durable(t, address, "late", "/topic/news.eu"))
	s.await(countMessages, "4")
	got := busy.Receive("a", "b", "urgent")
	busy.Settle("ACK", got[0])
	busy.Settle("ACK", got[2])
	awaitStatus(t, c, current)

	restored, output := s.restore(harness.Options{})
	wantText(t, output, "4 messages, 0 queues and 5 durable subscriptions")
	address = restored.Leader().Address
	sendAll(dial(t, restored), "/topic/news.eu", "end", "priority:0", "n:9")
	durable(t, address, "idle", "/topic/news.eu").Receive("urgent", "a", "b", "end")
	durable(t, address, "wide", "/topic/news.*").Receive("urgent", "a", "b", "us", "end")
	durable(t, address, "picky", "/topic/news.eu", "selector:n > 5").Receive("urgent", "end")
	durable(t, address, "busy", "/topic/news.eu").Receive("b", "end")
	durable(t, address, "late", "/topic/news.eu").Receive("end")

	// A row goes with the last subscription that waits for it.
	for _, name := range []string{"idle", "wide"} {
		dial(t, c, "client-id:"+name).Call("UNSUBSCRIBE", "id:any", "activemq.subscriptionName:"+name)
	}
	s.await(countMessages, "2")
	s.expect("SELECT SUB_NAME FROM ACTIVEMQ_ACKS WHERE PRIORITY = 0 ORDER BY SUB_NAME", "busy late picky")
}

func testSettings(t *testing.T, s *site) {
	names := []string{"--sql-table-prefix=mq_", "--sql-messages-table=waiting"}
	c := s.start(1, append(names, "--sql-create-tables=false", "--sql-checkpoint-interval=1h")...)
	awaitStatus(t, c, failing("mq_waiting"))
	n := c.Nodes[0]
	n.Stop()
	n.Args = append(n.Args, "--sql-create-tables=true")
	n.Start()
	awaitStatus(t, c, current)

	// What is consumed between checkpoints never reaches the database, and a stop takes a last one.
	consumer := dial(t, c).Subscribe("/queue/q")
	sendAll(dial(t, c), "/queue/q", "gone kept")
	consumer.Settle("ACK", consumer.Receive("gone", "kept")[0])
	s.expect("SELECT COUNT(*) FROM mq_waiting", "0")
	n.Stop()
	s.expect("SELECT COUNT(*) FROM mq_waiting", "1")

	// The restored cluster takes the tables over, and replaces their rows with its own.
	restored, _ := s.restore(harness.Options{Args: s.flags(names...)}, names...)
	awaitStatus(t, restored, func(s report.SQL) bool { return current(s) && s.Inserted == 1 && s.Deleted == 1 })
	dial(t, restored).Subscribe("/queue/q").ReceiveOnly("/queue/q", "kept")
}

func testOutage(t *testing.T, s *site) {
	c := s.start(1)
	p, consumer := dial(t, c), dial(t, c).Subscribe("/queue/q")
	sendAll(p, "/queue/q", "a b c d e f g")
	awaitStatus(t, c, func(s report.SQL) bool { return s.Inserted == 7 })

	s.server.Crash()
	sendAll(p, "/queue/q", "h i")
	for i, m := range consumer.Receive(strings.Fields("a b c d e f g h i")...) {
		if i%2 == 1 {
			consumer.Settle("ACK", m)
		}
	}
	awaitStatus(t, c, func(s report.SQL) bool { return s.Error != "" && s.LagSeconds > 0 })
	wantText(t, metrics(t, c), "ferry_sql_up 0")
	wantText(t, c.Ferry("status"), "failing: ")

	must(t, s.server.Start())
	if status := awaitStatus(t, c, current); status.Inserted != 8 || status.Deleted != 3 {
		t.Errorf("catching up wrote more than what had changed: %+v", status)
	}
	restored, _ := s.restore(harness.Options{})
	dial(t, restored).Subscribe("/queue/q").ReceiveOnly("/queue/q", "a", "c", "e", "g", "i")
}

// stallCheckpoints makes a checkpoint that changes a subscription wait, after it has written its messages.
func (s *site) stallCheckpoints() (awaitStalled, release func()) {
	tx, err := s.Begin()
	must(s.t, err)
	_, err = tx.Exec("UPDATE ACTIVEMQ_ACKS SET XID = 'held' WHERE PRIORITY = 0")
	must(s.t, err)
	waiting := "SELECT COUNT(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
	if s.server.Kind != databases.Postgres {
		waiting = "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE INFO LIKE 'DELETE FROM ACTIVEMQ_ACKS%'"
	}
	return func() { s.await(waiting, "1") }, func() { must(s.t, tx.Rollback()) }
}

func testLeaderLost(t *testing.T, s *site) {
	c := s.start(3)
	leave(durable(t, c.Leader().Address, "sub0", "/topic/t0"))
	leave(durable(t, c.Leader().Address, "sub2", "/topic/t2"))
	s.await("SELECT COUNT(*) FROM ACTIVEMQ_ACKS", "2")
	stored := 0
	// A frozen leader keeps its transaction open, and with it the lock on the lease.
	for _, lose := range []func(*harness.Node){(*harness.Node).Kill, (*harness.Node).Pause} {
		leader := c.Leader()
		awaitStalled, release := s.stallCheckpoints()
		p := dial(t, c)
		p.Call("BEGIN", "transaction:t")
		sendAll(p, "/queue/q", fmt.Sprint(stored), "transaction:t")
		sendAll(p, fmt.Sprint("/topic/t", stored), fmt.Sprint(stored), "transaction:t")
		p.Call("COMMIT", "transaction:t")
		awaitStalled()
		s.expect(countMessages, fmt.Sprint(stored))
		lose(leader)
		release()
		stored += 2
		s.await(countMessages, fmt.Sprint(stored))
		if leader.Running() {
			leader.Resume()
		} else {
			leader.Start()
		}
		c.AwaitReady()
	}
	awaitStatus(t, c, current)
	restored, _ := s.restore(harness.Options{})
	dial(t, restored).Subscribe("/queue/q").ReceiveOnly("/queue/q", "0", "2")
	durable(t, restored.Leader().Address, "sub2", "/topic/t2").Receive("2")
}

func testSync(t *testing.T, s *site) {
	c := s.start(1, "--sql-mode=sync", "--sql-checkpoint-interval=1h")
	p, consumer := dial(t, c), dial(t, c).Subscribe("/queue/q")
	for i := range 10 {
		sendAll(p, "/queue/q", "m")
		s.expect(countMessages, fmt.Sprint(i+1))
	}
	for i, m := range consumer.Receive(strings.Fields(strings.Repeat("m ", 10))...) {
		consumer.Settle("ACK", m)
		s.expect(countMessages, fmt.Sprint(9-i))
	}

	s.server.Crash()
	p.Post("SEND", "held", "destination:/queue/q", persistent, "receipt:held")
	consumer.Receive("held")
	awaitStatus(t, c, failing(""))
	must(t, p.SetReadDeadline(time.Now().Add(100*time.Millisecond)))
	if _, err := p.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("the send was answered without the database: %v", err)
	}
	must(t, p.SetReadDeadline(time.Now().Add(harness.Patience)))
	must(t, s.server.Start())
	p.Expect("RECEIPT")
	s.await(countMessages, "1")
}

func testSecondCluster(t *testing.T, s *site) {
	first := s.start(1, "--sql-lease-period=1h")
	awaitStatus(t, first, current)
	second := s.start(1)
	sendAll(dial(t, second), "/queue/second", "x y")
	awaitStatus(t, second, failing("held by the ferry cluster"))
	sendAll(dial(t, first), "/queue/first", "a")
	s.await("SELECT CONTAINER FROM ACTIVEMQ_MSGS", "queue://first")

	first.Nodes[0].Kill()
	s.exec("UPDATE ACTIVEMQ_LOCK SET TIME = 1")
	awaitStatus(t, second, failing("someone else's messages"))
	s.expect("SELECT CONTAINER FROM ACTIVEMQ_MSGS", "queue://first")

	s.exec("DELETE FROM ACTIVEMQ_MSGS")
	s.await("SELECT CONTAINER FROM ACTIVEMQ_MSGS", "queue://second queue://second")

	// To its leader, this is how the lease looks once a later one has written.
	s.exec("UPDATE ACTIVEMQ_LOCK SET BROKER_NAME = REPLACE(BROKER_NAME, 'term=', 'term=99')")
	sendAll(dial(t, second), "/queue/second", "z")
	awaitStatus(t, second, failing("a later leader"))
	s.expect(countMessages, "2")
}

func testForeignRows(t *testing.T, s *site) {
	c := s.start(1)
	sendAll(dial(t, c), "/queue/q", "a")
	s.await(countMessages, "1")
	c.Nodes[0].Stop()
	// ActiveMQ would number its next row so, and with its default locker leave the lease as it is.
	s.exec("INSERT INTO ACTIVEMQ_MSGS (ID, CONTAINER, MSG) SELECT MAX(ID) + 1, 'queue://q', 'junk' FROM ACTIVEMQ_MSGS")
	c.Nodes[0].Start()
	awaitStatus(t, c, failing("someone else's messages"))
	s.expect(countMessages, "2")

	dir := filepath.Join(t.TempDir(), "data")
	result := harness.Run(t, "restore", "--data", dir, "--sql", s.URL)
	wantText(t, result.Stderr, "the row of ACTIVEMQ_MSGS with ID")
	if left, _ := os.ReadDir(dir); result.Err == nil || len(left) > 0 {
		t.Errorf("a restore of a damaged row gave %v and left %v", result.Err, left)
	}
}
