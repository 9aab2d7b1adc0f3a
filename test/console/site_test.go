//go:build external

package console

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/stomptest"
	"github.com/ferrymq/ferry/transport/admin/api"
)

const (
	queues, consumers, connections = 10_000, 2_000, 200
	markup                         = `<img src=x onerror="window.hacked=1"><b>bold</b>`
)

func tenant(i int) string { return fmt.Sprintf("tenant.t%03d.q%02d", i/100, i%100) }

// subscribe opens the consumers of a large site, which leave its first queues empty.
func subscribe(t *testing.T, c *harness.Cluster) {
	for i := range connections {
		conn := stomptest.Dial(t, c.Leader().Address, fmt.Sprintf("client-id:worker-%03d", i))
		for j := i; j < consumers; j += connections {
			conn.Post("SUBSCRIBE", "", "destination:/queue/"+tenant(j), fmt.Sprint("id:", j))
		}
		conn.Call("BEGIN", "transaction:sync")
		conn.Call("ABORT", "transaction:sync")
	}
}

// populate makes a large site. Its other queues have one message each.
func populate(t *testing.T, c *harness.Cluster) {
	subscribe(t, c)
	sender := stomptest.Dial(t, c.Leader().Address)
	for i := consumers; i < queues-1; i++ {
		sender.Post("SEND", "waiting", "destination:/queue/"+tenant(i))
	}
	sender.Send("/queue/"+tenant(queues-1), "waiting")
}

// fill sends numbered messages, each with its number as the property n.
func fill(conn *stomptest.Conn, queue string, count int) {
	for n := range count {
		conn.Post("SEND", fmt.Sprintf("order-%03d", n), "destination:/queue/"+queue, fmt.Sprint("n:", n))
	}
	conn.Call("BEGIN", "transaction:sync")
	conn.Call("ABORT", "transaction:sync")
}

func browse(t *testing.T, c *harness.Cluster, args ...string) (messages []api.Message) {
	t.Helper()
	if err := json.Unmarshal([]byte(c.Ferry(append([]string{"browse", "--json", "--limit", "1000000"}, args...)...)), &messages); err != nil {
		t.Fatal(err)
	}
	return messages
}

func expectBodies(t *testing.T, c *harness.Cluster, want string, args ...string) {
	t.Helper()
	var bodies []string
	for _, m := range browse(t, c, args...) {
		bodies = append(bodies, m.Body)
	}
	if got := strings.Join(bodies, " "); got != want {
		t.Fatalf("%v has %q, want %q", args, got, want)
	}
}

func pageOf(destination string) string { return "#/destination?name=" + destination }
