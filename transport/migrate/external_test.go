//go:build external

package migrate_test

import (
	"context"
	"errors"
	"io"
	"net"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/peers"
	"github.com/ferrymq/ferry/transport/migrate"
)

func TestMigrateFromActiveMQ(t *testing.T) {
	address := peers.ActiveMQ(t)
	source := "tcp://" + address
	cluster := harness.Start(t, harness.Options{Nodes: 3, Config: "[limits]\nmax_message_size = \"100 KiB\"\n"})
	queues := peers.Java(t, peers.ClassPath(t), "testdata/Queues.java", source, cluster.FailoverURL(), "2500")
	queues.Await("filled")
	config := migrate.Config{From: migrate.Broker{URL: source}, To: migrate.Broker{URL: cluster.FailoverURL()}, Queues: []string{"long"}}

	expectLines(t, cluster.Ferry("migrate", "--from", source, "--dry-run"), `kinds +14 `, `long +\d+\+`, "Nothing was changed", "Topics.*VirtualTopic.t")
	expectFailure(t, cluster.Try("migrate", "--from", source, "lnog"), "there is no queue lnog")
	expectFailure(t, cluster.Try("migrate", "--from", cluster.FailoverURL()), "the source is a ferry")
	expectFailure(t, cluster.Try("migrate", "--from", source, "--url", source), "is not a ferry")

	// Interrupted politely, after one batch.
	ctx, interrupt := context.WithCancel(t.Context())
	config.Progress = func(migrate.Queue) { interrupt() }
	if report, err := migrate.Run(ctx, config); !errors.Is(err, context.Canceled) || report.Queues[0].Messages == 0 {
		t.Fatalf("got %+v, %v", report, err)
	}

	// Cut off at the worst moment: ferry has a batch, and ActiveMQ never hears so.
	relay, cut := startRelay(t, address)
	config.From.URL, config.Progress = relay, func(migrate.Queue) { cut() }
	if report, err := migrate.Run(t.Context(), config); err == nil || report.Queues[0].Messages == 0 {
		t.Fatalf("got %+v, %v", report, err)
	}

	// The leader dies along the way.
	killed := false
	config.From.URL, config.Progress = source, func(migrate.Queue) {
		if !killed {
			killed = true
			cluster.KillLeader()
		}
	}
	if report, err := migrate.Run(t.Context(), config); err != nil || len(report.Left) > 0 {
		t.Fatalf("got %+v, %v", report, err)
	}

	rest := cluster.Try("migrate", "--from", source)
	expectFailure(t, rest, "still at ActiveMQ")
	expectLines(t, rest.Stdout, `kinds +14 `, `long +0 `, `odd: message ID:.*limit`, "Moved 17 messages")
	t.Log(rest.Stdout)
	queues.Proceed()
	queues.Finish()
}

// startRelay passes one connection on to address, until cut is called.
func startRelay(t *testing.T, address string) (url string, cut func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	upstream, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	var downstream atomic.Value
	go func() {
		if conn, err := listener.Accept(); err == nil {
			downstream.Store(conn)
			go func() { _, _ = io.Copy(upstream, conn) }()
			_, _ = io.Copy(conn, upstream)
		}
	}()
	cut = func() {
		_, _ = listener.Close(), upstream.Close()
		if conn, ok := downstream.Load().(net.Conn); ok {
			_ = conn.Close()
		}
	}
	t.Cleanup(cut)
	return "tcp://" + listener.Addr().String(), cut
}

func expectLines(t *testing.T, output string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("nothing matches %q in:\n%s", pattern, output)
		}
	}
}

func expectFailure(t *testing.T, result harness.Result, text string) {
	t.Helper()
	if result.Err == nil || !strings.Contains(result.Stderr, text) {
		t.Errorf("got %v and %q, want a failure that says %q", result.Err, result.Stderr, text)
	}
}
