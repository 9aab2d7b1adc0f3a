//go:build external

package release

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/transport/admin/api"
	"github.com/ferrymq/ferry/transport/client"
)

func TestARollingUpgradeFromTheReleaseLosesNothing(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 3, Binary: Binary(t), Env: []string{"FERRY_CLUSTER_SECRET=sixteen characters or more"}})
	storeMQTTState(t, c.Leader().Address)
	load := startLoad(t, c)
	restart := func(n *harness.Node, binary string) {
		c.Ferry("node", "check", n.Name, "--wait", "50s")
		n.Stop()
		n.Binary = binary
		n.Start()
		c.AwaitReady()
		load.awaitProgress(t)
	}
	lead := func(n *harness.Node) {
		harness.Eventually(t, func() error { return c.Try("failover", "--to", n.Name).Err })
		load.awaitProgress(t)
	}
	first, second, last := c.Nodes[0], c.Nodes[1], c.Nodes[2]

	// Each release leads the other, and the way back stays open.
	restart(first, harness.Binary(t))
	lead(first)
	lead(last)
	restart(first, Binary(t))
	restart(first, harness.Binary(t))
	restart(second, harness.Binary(t))
	lead(second)

	// An old node can still be filled from a new leader, and then lead.
	last.Wipe()
	last.Start()
	c.AwaitReady()
	lead(last)

	// A standby needs the new rules. It waits for the last old node, and says so.
	lead(first)
	standby := c.Add()
	standby.Binary, standby.Args = harness.Binary(t), []string{"--standby"}
	standby.Start()
	standby.AwaitLog("upgrade " + last.Name)
	standby.Kill()
	restart(last, harness.Binary(t))
	wantRules(t, c, 1)
	standby.Start()
	wantRules(t, c, 2)
	load.awaitProgress(t)
	c.KillLeader().Start()
	c.AwaitReady()

	// From now on the release refuses the data, and leaves it whole.
	last.Stop()
	last.Binary = Binary(t)
	last.Start()
	if err := last.Wait(); err == nil || !regexp.MustCompile("upgrade ferry|newer ferry").MatchString(last.Log()) {
		t.Fatalf("the release ended with %v, and does not name the cause", err)
	}
	last.Binary = harness.Binary(t)
	last.Start()
	c.AwaitReady()
	lead(last)
	load.finish(t, c)
	checkMQTTState(t, c.Leader().Address)
	awaitAgreement(t, c)
}

func wantRules(t *testing.T, c *harness.Cluster, want uint64) {
	t.Helper()
	harness.Eventually(t, func() error {
		var status api.Status
		if err := json.Unmarshal([]byte(c.Try("status", "--json").Stdout), &status); err != nil || status.Rules != want {
			return errors.Join(err, fmt.Errorf("version %d of the rules is in force, want %d", status.Rules, want))
		}
		return nil
	})
}

func awaitAgreement(t *testing.T, c *harness.Cluster) {
	t.Helper()
	harness.Eventually(t, func() error {
		var digests []api.Digest
		check(t, json.Unmarshal([]byte(c.Ferry("node", "digest", "--json")), &digests))
		if len(digests) != len(c.Nodes) || slices.ContainsFunc(digests, func(d api.Digest) bool { return d.Sum == "" || d.Sum != digests[0].Sum }) {
			return fmt.Errorf("the digests are %v", digests)
		}
		return nil
	})
}

// load sends the numbers from 1 to two queues, through any change of leader. One is consumed as it fills.
type load struct {
	confirmed, consumed atomic.Int64
	stopSending         func()
}

func dial(t *testing.T, c *harness.Cluster) *client.Client {
	conn := must(client.Dial(t.Context(), c.FailoverURL(), client.Options{Timeout: harness.Patience}))
	t.Cleanup(func() { _ = conn.Close(t.Context()) })
	return conn
}

func startLoad(t *testing.T, c *harness.Cluster) *load {
	var stopped atomic.Bool
	var sender, consumer sync.WaitGroup
	l := &load{stopSending: func() { stopped.Store(true); sender.Wait() }}
	producer, subscription := dial(t, c), must(dial(t, c).Subscribe(t.Context(), "flowing"))
	t.Cleanup(func() { sender.Wait(); consumer.Wait() })
	fail := func(err error) {
		if t.Context().Err() == nil {
			t.Error(err)
		}
	}
	sender.Go(func() {
		for number := int64(1); !stopped.Load(); number++ {
			if err := producer.Send(t.Context(), "flowing,waiting", strconv.AppendInt(nil, number, 10)); err != nil {
				fail(err)
				return
			}
			l.confirmed.Store(number)
		}
	})
	consumer.Go(func() { fail(l.consume(t.Context(), subscription)) })
	l.awaitProgress(t)
	return l
}

// consume allows a message to come again, but none to be skipped.
func (l *load) consume(ctx context.Context, subscription *client.Subscription) error {
	for {
		m, err := subscription.Receive(ctx)
		if err != nil {
			return err
		}
		number, highest := must(strconv.ParseInt(string(m.Body), 10, 64)), l.consumed.Load()
		if number > highest+1 {
			return fmt.Errorf("message %d came after %d", number, highest)
		}
		l.consumed.Store(max(number, highest))
		_ = m.Ack(ctx) // It fails when the leader has changed, and the message then comes again.
	}
}

func (l *load) awaitConsumed(t *testing.T, want int64) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := l.consumed.Load(); got < want {
			return fmt.Errorf("%d of %d messages have arrived", got, want)
		}
		return nil
	})
}

func (l *load) awaitProgress(t *testing.T) {
	t.Helper()
	l.awaitConsumed(t, l.confirmed.Load()+20)
}

// finish checks that each confirmed message was consumed from one queue, and waits once in the other.
func (l *load) finish(t *testing.T, c *harness.Cluster) {
	t.Helper()
	l.stopSending()
	l.awaitConsumed(t, l.confirmed.Load())
	var waiting []api.Message
	check(t, json.Unmarshal([]byte(c.Ferry("browse", "waiting", "--limit", "10000000", "--json")), &waiting))
	for i, m := range waiting {
		if m.Body != strconv.Itoa(i+1) {
			t.Fatalf("message %s waits in place %d", m.Body, i+1)
		}
	}
	if int64(len(waiting)) != l.confirmed.Load() {
		t.Fatalf("%d messages were confirmed, and %d wait", l.confirmed.Load(), len(waiting))
	}
}
