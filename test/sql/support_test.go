//go:build external

package sql

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/test/databases"
	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/stomptest"
	"github.com/ferrymq/ferry/transport/admin/api"
)

const persistent = "persistent:true"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startServer(t *testing.T, kind databases.Kind) *databases.Server {
	t.Helper()
	server, err := databases.New(kind, harness.Ports(t, 1))
	must(t, err)
	t.Cleanup(func() { must(t, server.Close()) })
	return server
}

// site is a database of one test's own.
type site struct {
	*databases.Database
	t      *testing.T
	server *databases.Server
}

func newSite(t *testing.T, server *databases.Server) *site {
	t.Helper()
	db, err := server.NewDatabase()
	must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return &site{db, t, server}
}

// flags keep the waits short and the pages small.
func (s *site) flags(more ...string) []string {
	return append([]string{"--sql", s.URL, "--sql-checkpoint-interval=100ms", "--sql-lease-period=2s", "--sql-max-rows=3"}, more...)
}

func (s *site) start(nodes int, flags ...string) *harness.Cluster {
	s.t.Helper()
	return harness.Start(s.t, harness.Options{Nodes: nodes, Args: s.flags(flags...)})
}

// restore lays out a cluster whose first node has the tables' data, and returns it with what the command said.
func (s *site) restore(options harness.Options, flags ...string) (*harness.Cluster, string) {
	s.t.Helper()
	c := harness.New(s.t, options)
	output := harness.Run(s.t, append([]string{"restore", "--data", c.Nodes[0].Dir, "--sql", s.URL, "--sql-max-rows=3"}, flags...)...).Output(s.t)
	for _, n := range c.Nodes {
		n.Start()
	}
	c.AwaitReady()
	return c, output
}

// ask returns the one column of a query's rows, between spaces.
func (s *site) ask(query string) (string, error) {
	rows, err := s.Query(query)
	if err != nil {
		return "", err
	}
	defer rows.Close()
	var values []string
	for rows.Next() {
		values = append(values, "")
		if err := rows.Scan(&values[len(values)-1]); err != nil {
			return "", err
		}
	}
	return strings.Join(values, " "), rows.Err()
}

func (s *site) check(query, want string) error {
	got, err := s.ask(query)
	if err == nil && got != want {
		err = fmt.Errorf("%s gives %q, want %q", query, got, want)
	}
	return err
}

func (s *site) expect(query, want string) {
	s.t.Helper()
	must(s.t, s.check(query, want))
}

func (s *site) await(query, want string) {
	s.t.Helper()
	harness.Eventually(s.t, func() error { return s.check(query, want) })
}

func (s *site) exec(statement string) {
	s.t.Helper()
	_, err := s.Exec(statement)
	must(s.t, err)
}

const countMessages = "SELECT COUNT(*) FROM ACTIVEMQ_MSGS"

func awaitStatus(t *testing.T, c *harness.Cluster, good func(report.SQL) bool) (found report.SQL) {
	t.Helper()
	harness.Eventually(t, func() error {
		var status api.Status
		output := c.Try("status", "--json").Stdout
		if json.Unmarshal([]byte(output), &status) != nil || status.SQL == nil || !good(*status.SQL) {
			return fmt.Errorf("the status is %s", output)
		}
		found = *status.SQL
		return nil
	})
	return found
}

func current(s report.SQL) bool { return s.Error == "" && s.LagSeconds == 0 && s.Checkpoints > 0 }

func failing(cause string) func(report.SQL) bool {
	return func(s report.SQL) bool { return s.Error != "" && strings.Contains(s.Error, cause) }
}

func dial(t *testing.T, c *harness.Cluster, headers ...string) *stomptest.Conn {
	t.Helper()
	return stomptest.Dial(t, c.Leader().Address, headers...)
}

// sendAll sends a persistent message for each word.
func sendAll(c *stomptest.Conn, destination, bodies string, headers ...string) {
	for _, body := range strings.Fields(bodies) {
		c.Send(destination, body, append(headers, persistent)...)
	}
}

// durable attaches to a subscription whose client id is its name.
func durable(t *testing.T, address, name, topic string, headers ...string) *stomptest.Conn {
	t.Helper()
	return stomptest.Dial(t, address, "client-id:"+name).Subscribe(topic, append(headers, "activemq.subscriptionName:"+name)...)
}

func leave(c *stomptest.Conn) { c.Call("DISCONNECT") }

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
