//go:build external

package migrate_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/maven"
	"github.com/ferrymq/ferry/test/peers"
	"github.com/ferrymq/ferry/transport/client"
	"github.com/ferrymq/ferry/transport/internal/openwire/codec"
	"github.com/ferrymq/ferry/transport/internal/openwire/peer"
	"github.com/ferrymq/ferry/transport/internal/serve"
	"github.com/ferrymq/ferry/transport/migrate"
)

func TestMigrateFromActiveMQ(t *testing.T) {
	address := peers.ActiveMQ(t)
	source := "tcp://" + address
	cluster := harness.Start(t, harness.Options{Nodes: 3, Config: "[limits]\nmax_message_size = \"100 KiB\"\n"})
	queues := peers.Java(t, peers.ClassPath(t), "testdata/Queues.java", source, cluster.FailoverURL(), "2500")
	queues.Await("filled")
	config := migrate.Config{From: migrate.Broker{URL: source}, To: migrate.Broker{URL: cluster.FailoverURL()}, Queues: []string{"long"}}

	expectLines(t, cluster.Ferry("migrate", "--from", source, "--dry-run"), `kinds +14 `, `long +\d+\+`, "Nothing was changed", "cannot be switched off")
	expectFailure(t, cluster.Try("migrate", "--from", source, "lnog"), "there is no queue lnog")
	expectFailure(t, cluster.Try("migrate", "--from", cluster.FailoverURL()), "the source is a ferry")
	expectFailure(t, cluster.Try("migrate", "--from", source, "--url", source), "is not a ferry")

	// Interrupted politely, after one batch.
	ctx, interrupt := context.WithCancel(t.Context())
	config.Progress = func(migrate.Queue) { interrupt() }
	if report, err := migrate.Run(ctx, config); !errors.Is(err, context.Canceled) || len(report.Queues) == 0 || report.Queues[0].Messages == 0 {
		t.Fatalf("got %+v, %v", report, err)
	}

	// Cut off at the worst moment: ferry has a batch, and ActiveMQ never hears so.
	relay, cut := startRelay(t, address, func(near, far net.Conn) { _, _ = io.Copy(far, near) })
	config.From.URL, config.Progress = relay, func(migrate.Queue) { cut() }
	if report, err := migrate.Run(t.Context(), config); err == nil || len(report.Queues) == 0 || report.Queues[0].Messages == 0 {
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
	expectLines(t, rest.Stdout, `kinds +14 `, `long +0 `, `odd: message ID:.*limit`, `subscription://billing/red +300 `, "Moved 317 messages")
	t.Log(rest.Stdout)
	expectLines(t, cluster.Ferry("list", "destinations"), `Consumer\.empty\.VirtualTopic\.u`)
	queues.Proceed()
	queues.Await("checked")

	expectLines(t, cluster.Ferry("replay"), "Replayed 1 message")
	expectLines(t, cluster.Ferry("why", "expiring"), "has 1 message")
	expectFailure(t, cluster.Try("replay", "kinds"), "not every message")

	// The way back, cut off between ActiveMQ's prepare and ferry's, and after both.
	back := migrate.Config{From: migrate.Broker{URL: cluster.FailoverURL()}, Queues: []string{"long"}}
	for _, requests := range []int{2, 3} {
		back.To.URL = cutAtTransactionStep(t, address, requests)
		if report, err := migrate.Run(t.Context(), back); err == nil {
			t.Fatalf("got %+v", report)
		}
	}
	expectLines(t, cluster.Ferry("migrate", "--to", source, "long", "kinds", "topic://colours"), `kinds +14 `, `subscription://billing/red +300 `)
	queues.Proceed()
	queues.Finish()
}

// A rehearsal's messages are moved again from a copy of the same store, and none counts as a duplicate.
func TestARehearsalHarmsNothing(t *testing.T) {
	old := maven.ActiveMQ(t, maven.Options{})
	source, cluster := "tcp://"+old.Address, harness.Start(t, harness.Options{})
	producer, err := client.Dial(t.Context(), old.Addresses["stomp"], client.Options{HeartBeat: harness.Patience})
	for i := 0; i < 450 && err == nil; i++ {
		_, err = producer.SendAsync(t.Context(), "/queue/orders", nil)
	}
	if err := errors.Join(err, producer.Close(t.Context())); err != nil {
		t.Fatal(err)
	}
	expectLines(t, cluster.Ferry("migrate", "--from", source, "--copy"), `Copied 450 messages\. ActiveMQ still has them\.\n`)
	cluster.Ferry("purge", "orders")

	old.Stop()
	spare := t.TempDir()
	if err := os.CopyFS(spare, os.DirFS(old.Dir)); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		old.Start()
		expectLines(t, cluster.Ferry("migrate", "--from", source), `Moved 450 messages\.\n`)
		expectLines(t, cluster.Ferry("purge", "orders"), "Deleted 450")
		old.Kill()
		if err := errors.Join(os.RemoveAll(old.Dir), os.CopyFS(old.Dir, os.DirFS(spare))); err != nil {
			t.Fatal(err)
		}
	}
}

// cutAtTransactionStep passes connections on to address, and ends each at the nth step of an XA transaction after its
// beginning. The third, a commit, does not arrive. The second, a prepare, arrives and gets no answer.
func cutAtTransactionStep(t *testing.T, address string, nth int) (url string) {
	url, _ = startRelay(t, address, func(near, far net.Conn) {
		conn, format, steps := &peer.Conn{Input: serve.NewReader(near)}, codec.Format{Version: codec.MaxVersion, Tight: true}, -1
		for frame, err := conn.ReadFrame(1 << 20); err == nil; frame, err = conn.ReadFrame(1 << 20) {
			object, _ := format.Decode(frame)
			info, _ := object.(*codec.TransactionInfo)
			if info != nil && (steps >= 0 || info.Step == codec.Begin) {
				steps++
			}
			if steps == nth {
				if _ = near.Close(); info.Step == codec.Prepare {
					_, _ = far.Write(frame)
					time.Sleep(time.Second) // for ActiveMQ to act on it before it notices the end
				}
				return
			}
			_, _ = far.Write(frame)
		}
	})
	return url
}

// startRelay passes connections on to address until cut is called. forward carries what the client sends.
func startRelay(t *testing.T, address string, forward func(near, far net.Conn)) (url string, cut func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ctx, cut := context.WithCancel(t.Context())
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			go func() {
				defer near.Close()
				far, err := net.Dial("tcp", address)
				if err != nil {
					return
				}
				defer far.Close()
				context.AfterFunc(ctx, func() { _, _ = near.Close(), far.Close() })
				go func() { _, _ = io.Copy(near, far) }()
				forward(near, far)
			}()
		}
	}()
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
