//go:build external

package sql

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/test/databases"
	"github.com/ferrymq/ferry/test/harness"
)

// ActiveMQ numbers its rows from the highest ID that it finds, and its default locker leaves the lease as it is.
func testReusedIDs(t *testing.T, s *site) {
	c := s.start(3)
	sendAll(dial(t, c), "/queue/q", "a b c d e")
	s.await(countMessages, "5")
	restart := func(statements ...string) {
		for _, n := range c.Nodes {
			n.Kill()
		}
		for _, statement := range statements {
			s.exec(statement)
		}
		for _, n := range c.Nodes {
			n.Start()
		}
	}
	newest, err := s.ask("SELECT MAX(ID) FROM ACTIVEMQ_MSGS")
	must(t, err)
	const theirs = countMessages + " WHERE MSGID_PROD = 'ID:activemq'"
	for _, change := range [][]string{
		{"DELETE FROM ACTIVEMQ_MSGS WHERE ID = " + newest, "INSERT INTO ACTIVEMQ_MSGS (ID, CONTAINER, MSGID_PROD) SELECT MAX(ID) + 1, 'queue://q', 'ID:activemq' FROM ACTIVEMQ_MSGS"},
		{"UPDATE ACTIVEMQ_MSGS SET MSGID_PROD = 'ID:activemq' WHERE ID = " + newest}, // the very ID of a delivered message
	} {
		restart(change...)
		awaitStatus(t, c, failing("someone else's messages"))
		s.expect(theirs, "1")
		s.exec("DELETE FROM ACTIVEMQ_MSGS")
		s.await(countMessages, "5")
	}

	restart("INSERT INTO ACTIVEMQ_ACKS (CONTAINER, CLIENT_ID, SUB_NAME, PRIORITY) VALUES ('topic://t', 'theirs', 'theirs', 0)")
	awaitStatus(t, c, failing("someone else's messages or subscriptions"))
	s.expect("SELECT SUB_NAME FROM ACTIVEMQ_ACKS WHERE PRIORITY = 0", "theirs")
}

func testAwkwardNames(t *testing.T, s *site) {
	c := s.start(1, "--sql-mode=sync")
	awaitStatus(t, c, current)
	random := rand.New(rand.NewPCG(1, 2)) // PostgreSQL would compress a name that repeats itself.
	wide := func() (name string) {
		for range 240 {
			name += string(rune(0x20000 + random.IntN(0xA000)))
		}
		return name
	}
	subscribe := func(client, name, topic string) {
		leave(dial(t, c, "client-id:"+client).Subscribe(topic, "id:1", "activemq.subscriptionName:"+name))
	}
	for _, name := range []string{"s", "s ", "S"} {
		subscribe("c", name, "/topic/t")
	}
	subscribe(wide(), wide(), "/topic/"+wide())
	sendAll(dial(t, c), "/queue/"+wide(), "wide")
	sendAll(dial(t, c), "/topic/t", "shared")
	s.expect(countMessages, "2")
	omits := func(subscriptions int) {
		t.Helper()
		awaitStatus(t, c, func(s report.SQL) bool { return current(s) && s.Omitted.Subscriptions == subscriptions })
		s.expect("SELECT COUNT(*) FROM ACTIVEMQ_ACKS WHERE PRIORITY = 0", fmt.Sprint(4-subscriptions))
	}
	if s.server.Kind == databases.Postgres {
		omits(1)
		return
	}
	omits(0)
	// The first release made its tables with the first of these, and ActiveMQ takes the server's default.
	for i, collation := range []string{"utf8mb4_bin", "utf8mb4_general_ci"} {
		c.Nodes[0].Stop()
		s.exec("DELETE FROM ACTIVEMQ_ACKS")
		s.exec("ALTER TABLE ACTIVEMQ_ACKS CONVERT TO CHARACTER SET utf8mb4 COLLATE " + collation)
		c.Nodes[0].Start()
		sendAll(dial(t, c), "/topic/t", "confirmed")
		omits(i + 1)
	}
}

func testNonPersistent(t *testing.T, s *site) {
	c := s.start(1)
	leave(durable(t, c.Leader().Address, "away", "/topic/t"))
	present, p := durable(t, c.Leader().Address, "present", "/topic/t"), dial(t, c)
	for _, destination := range strings.Fields("/queue/q /queue/q /topic/t") {
		p.Send(destination, "fleeting")
	}
	leftOut := func(n int) {
		t.Helper()
		awaitStatus(t, c, func(s report.SQL) bool { return current(s) && s.Omitted.NonPersistent == n })
	}
	leftOut(3)
	consumer := dial(t, c).Subscribe("/queue/q")
	consumer.Settle("ACK", consumer.Receive("fleeting", "fleeting")[0])
	present.Settle("ACK", present.Receive("fleeting")[0])
	leftOut(2)
	wantText(t, c.Ferry("status"), "2 non-persistent messages")
	wantText(t, metrics(t, c), `ferry_sql_omitted{kind="non_persistent"} 2`)
	_, output := s.restore(harness.Options{})
	wantText(t, output, "not restored: 2 non-persistent messages")

	n := c.Nodes[0]
	n.Stop()
	n.Args = append(n.Args, "--sql-include-non-persistent")
	n.Start()
	leftOut(0)
	restored, _ := s.restore(harness.Options{})
	dial(t, restored).Subscribe("/queue/q").ReceiveOnly("/queue/q", "fleeting")
	durable(t, restored.Leader().Address, "away", "/topic/t").Receive("fleeting")
}

func testLockedLease(t *testing.T, s *site) {
	c := s.start(1)
	awaitStatus(t, c, current)
	c.Nodes[0].Stop()
	s.exec("UPDATE ACTIVEMQ_LOCK SET TIME = NULL, BROKER_NAME = NULL")
	restore := func() string { return harness.Run(t, "restore", "--data", t.TempDir(), "--sql", s.URL).Output(t) }
	if output := restore(); strings.Contains(output, "The lease is held") {
		t.Errorf("with no broker running, the restore says:\n%s", output)
	}
	locker, err := s.Begin()
	must(t, err)
	_, err = locker.Exec("SELECT * FROM ACTIVEMQ_LOCK FOR UPDATE") // as ActiveMQ's default locker does
	must(t, err)
	wantText(t, restore(), "held by a running broker")
	must(t, locker.Rollback())
}
