package broker_test

import (
	"log/slog"
	"testing"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/broker/internal/commit/memlog"
)

// node is a broker on a log in memory, with no Raft, disk or socket. It stops when the test ends.
type node struct {
	Broker *broker.Broker
	Config broker.Config
	Log    *memlog.Log

	store *memlog.Store
}

// start starts a node with the default settings as adjust changes them.
func start(t testing.TB, adjust ...func(*broker.Config)) *node {
	n := &node{Config: broker.DefaultConfig(), store: memlog.NewStore()}
	n.Config.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	for _, change := range adjust {
		change(&n.Config)
	}
	n.lead()
	t.Cleanup(n.stop)
	return n
}

// Restart ends the term, and starts another with a new Broker on the same log.
func (n *node) Restart() {
	n.stop()
	n.lead()
}

func (n *node) lead() {
	n.Log = n.store.Lead()
	n.Broker = broker.NewOn(n.Log, n.Config)
}

func (n *node) stop() {
	n.Log.End()
	n.Broker.Wait()
}

func TestNothingIsConfirmedOrDeliveredBeforeItsCommit(t *testing.T) {
	n := start(t)
	c, confirmed := connect(t, n), make(chan struct{})
	c.available(c.consume("q", 10))
	n.Log.Stall(true)
	c.post("q", "lost")
	c.Then(func() error { close(confirmed); return nil })
	n.Restart()
	wantCode(t, within(t, c.ended), broker.Unavailable, "no longer the leader")
	select {
	case <-confirmed:
		t.Error("a send was confirmed that the log never committed")
	case d := <-c.deliveries:
		t.Errorf("%q was delivered, and never committed", d.Message.Body)
	default:
	}
	holds(t, n, "q", "")
}

func TestNewPoliciesReachQueuesThatExist(t *testing.T) {
	n := start(t)
	c := connect(t, n)
	c.send("q", "a")
	withPolicy("q", broker.Policy{MaxMessages: 1, WhenFull: broker.WhenFullRefuse})(&n.Config)
	n.Broker.Reconfigure(n.Config)
	wantCode(t, c.Send(compose("q", "b"), broker.SendOptions{}), broker.LimitReached, "limit of 1 messages")
}
