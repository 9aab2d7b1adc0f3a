// Package solo runs a real one-node cluster and its broker inside a test's process.
package solo

import (
	"context"
	"log/slog"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker"
	"github.com/ferrymq/ferry/cluster"
)

// Node is a running node. It stops when the test ends.
type Node struct {
	Broker  *broker.Broker
	Cluster *cluster.Node

	t      testing.TB
	dir    string
	config broker.Config
}

// Start starts a node on an empty data directory, with the default settings as adjust changes them.
func Start(t testing.TB, adjust ...func(*broker.Config)) *Node {
	t.Helper()
	return StartOn(t, t.TempDir(), adjust...)
}

// StartOn is Start on a given data directory.
func StartOn(t testing.TB, dir string, adjust ...func(*broker.Config)) *Node {
	t.Helper()
	n := &Node{t: t, dir: dir, config: broker.DefaultConfig()}
	n.config.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	for _, change := range adjust {
		change(&n.config)
	}
	n.start()
	t.Cleanup(n.stop)
	return n
}

// Restart ends the term, and starts another with a new Broker on the same data.
func (n *Node) Restart() {
	n.t.Helper()
	n.stop()
	n.start()
}

func (n *Node) start() {
	n.t.Helper()
	node, err := cluster.Open(cluster.Config{Dir: n.dir, Listen: "127.0.0.1:0", Logger: n.config.Logger})
	if err != nil {
		n.t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	term, err := node.AwaitTerm(ctx)
	if err != nil {
		n.t.Fatal(err, node.Close())
	}
	n.Cluster, n.Broker = node, broker.New(term, n.config)
}

func (n *Node) stop() {
	if err := n.Cluster.Close(); err != nil {
		n.t.Error(err)
	}
	n.Broker.Wait()
}
