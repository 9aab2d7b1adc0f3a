//go:build external

package sql

import (
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/ferrymq/ferry/test/databases"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/peers"
	"github.com/ferrymq/ferry/test/stomptest"
)

// fill has a JMS client leave things at a broker, and returns a function that checks another for them.
func fill(t *testing.T, address string) (check func(address string)) {
	second := filepath.Join(t.TempDir(), "url")
	client := peers.Java(t, peers.ClassPath(t), "testdata/Stored.java", "tcp://"+address, second)
	client.Await("filled")
	return func(address string) {
		t.Helper()
		must(t, os.WriteFile(second, []byte("tcp://"+address), 0o600))
		client.Proceed()
		client.Finish()
	}
}

func TestRestoreWhatActiveMQStored(t *testing.T) {
	t.Parallel()
	s := newSite(t, startServer(t, databases.Postgres))
	var check func(string)
	rows := ""
	withActiveMQ(t, s, func(address string) {
		check = fill(t, address)
		awaitStatus(t, s.start(1), failing("cannot lock the lease"))
		var err error
		rows, err = s.ask(countMessages)
		must(t, err)
	})
	awaitStatus(t, s.start(1), failing("someone else's messages"))
	s.expect(countMessages, rows)

	restored, output := s.restore(harness.Options{Args: s.flags()})
	wantText(t, output, "5 durable subscriptions", "2 prepared XA transactions")
	awaitStatus(t, restored, current)
	s.expect("SELECT COUNT(*) FROM ACTIVEMQ_MSGS WHERE ID < 1000", "0")
	check(restored.Leader().Address)
	s.await("SELECT COUNT(*) FROM ACTIVEMQ_MSGS WHERE XID IS NOT NULL", "0")
}

// withActiveMQ runs an ActiveMQ on the tables for as long as use does.
func withActiveMQ(t *testing.T, s *site, use func(address string)) {
	brief := &briefly{TB: t}
	defer brief.cleanUp()
	use(peers.ActiveMQ(brief, "JDBC_URL="+s.JDBCURL))
}

// briefly is a test whose cleanups can be run before its end.
type briefly struct {
	testing.TB
	cleanups []func()
}

func (b *briefly) Cleanup(f func()) { b.cleanups = append(b.cleanups, f) }

func (b *briefly) cleanUp() {
	for _, f := range b.cleanups {
		f()
	}
}

func TestActiveMQDeliversWhatFerryStored(t *testing.T) {
	t.Parallel()
	s := newSite(t, startServer(t, databases.Postgres))
	c := s.start(1)
	check := fill(t, c.Leader().Address)
	sendAll(dial(t, c), "/queue/stomp", "one two")
	c.Ferry("send", "stomp", "three")
	c.Nodes[0].Stop()
	withActiveMQ(t, s, func(address string) {
		check(address)
		consumer := dialActiveMQ(t, address).Subscribe("/queue/stomp")
		for _, m := range consumer.Receive("one", "two", "three") {
			consumer.Settle("ACK", m)
		}
	})
	c.Nodes[0].Start()
	awaitStatus(t, c, failing("someone else's messages"))
}

func testJMS(t *testing.T, s *site) {
	c := s.start(1, "--sql-mode=sync")
	check := fill(t, c.Leader().Address)
	c.Nodes[0].Kill()
	restored, _ := s.restore(harness.Options{})
	check(restored.Leader().Address)
}

func dialActiveMQ(t *testing.T, address string) *stomptest.Conn {
	openWire := netip.MustParseAddrPort(address)
	return stomptest.Dial(t, netip.AddrPortFrom(openWire.Addr(), openWire.Port()+1).String())
}
