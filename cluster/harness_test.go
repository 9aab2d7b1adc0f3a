package cluster

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ferrymq/ferry/cluster/internal/disk/faulty"
	"github.com/ferrymq/ferry/cluster/internal/raftx"
)

const patience = 45 * time.Second

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // Most tests wait more than they work. The command line overrides this.
	code := m.Run()
	// A gossip probe that was under way takes up to a few seconds to give up.
	leak := goleak.Find()
	for deadline := time.Now().Add(15 * time.Second); leak != nil && time.Now().Before(deadline); {
		leak = goleak.Find()
	}
	if leak != nil && code == 0 {
		fmt.Fprintln(os.Stderr, leak)
		code = 1
	}
	os.Exit(code)
}

// testCluster is nodes in this process, each on a disk that can fail, and a record of what they confirmed.
type testCluster struct {
	*testing.T
	network *network
	nodes   []*testNode
	ledger  *ledger
}

type testNode struct {
	*Node
	cluster *testCluster
	address string
	config  Config
	disk    *faulty.FS
	undo    string // the directory of the disk's ledger
	log     logLines
}

// newCluster prepares nodes without starting them.
func newCluster(t *testing.T, size int, adjust ...func(*Config)) *testCluster {
	t.Parallel()
	c := &testCluster{T: t, network: newNetwork(), ledger: newLedger()}
	t.Cleanup(func() { c.network.change(func() { c.network.over = true }) })
	var join []string
	for i := 1; i <= size && size > 1; i++ {
		join = append(join, fmt.Sprintf("host%d:7616", i))
	}
	for range size {
		node := c.addNode(join)
		for _, change := range adjust {
			change(&node.config)
		}
	}
	return c
}

// startCluster returns once all nodes are ready.
func startCluster(t *testing.T, size int, adjust ...func(*Config)) *testCluster {
	c := newCluster(t, size, adjust...)
	c.start(c.nodes...)
	c.awaitReady(c.nodes...)
	return c
}

// smallLog makes a megabyte of traffic enough for snapshots and collection.
func smallLog(c *Config) {
	c.world.snapshotEvery, c.world.trail, c.CacheSize = 256<<10, 32<<10, 64<<10
}

func (c *testCluster) addNode(join []string) *testNode {
	number, root := len(c.nodes)+1, c.TempDir()
	n := &testNode{cluster: c, address: fmt.Sprintf("host%d:7616", number), undo: filepath.Join(root, "undo")}
	name := fmt.Sprint("n", number)
	n.log.out = c.T
	n.config = Config{
		Name: name, Dir: filepath.Join(root, "data"), Listen: "127.0.0.1:0", Advertise: n.address, Join: join,
		ClientURLs: []string{fmt.Sprintf("tcp://host%d:61616", number)}, FreeSpaceReserve: 1 << 20,
		Logger: slog.New(slog.NewTextHandler(&n.log, nil)).With("at", name),
		world:  world{network: c.network.dialer(n.address), segmentSize: 256 << 10},
	}
	c.nodes = append(c.nodes, n)
	c.Cleanup(n.kill)
	return n
}

func (c *testCluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *testCluster) mustFail(err error, text string) {
	c.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		c.Fatalf("got error %v, want one with %q", err, text)
	}
}

func (c *testCluster) start(nodes ...*testNode) {
	c.Helper()
	for _, n := range nodes {
		c.must(n.open())
	}
}

func (n *testNode) open() (err error) {
	if n.disk, err = faulty.New(n.undo); err != nil {
		return err
	}
	n.config.world.volume.FS = n.disk
	if n.Node, err = Open(n.config); err != nil {
		return err
	}
	network := n.cluster.network
	network.change(func() { network.ports[n.address] = n.endpoint.Addr().String() })
	return nil
}

func (n *testNode) unplug() {
	network := n.cluster.network
	network.change(func() { delete(network.ports, n.address) })
}

var errKilled = errors.New("killed")

// kill is SIGKILL: nothing more is written or sent, but what was written stays.
func (n *testNode) kill() {
	if n.Node == nil {
		return
	}
	n.unplug()
	n.disk.Crash()
	n.stop(errKilled)
	n.disk.Set(faulty.Faults{})
	if err := n.Close(); err != nil {
		n.cluster.Error(err)
	}
	n.Node = nil
}

func (n *testNode) shutDown() {
	n.cluster.Helper()
	n.cluster.must(n.Close())
	n.unplug()
	n.Node = nil
}

func (n *testNode) losePower(loss faulty.Loss) {
	n.cluster.Helper()
	n.kill()
	n.cluster.must(faulty.PowerCut(n.undo, loss))
}

func (n *testNode) wipe() {
	n.cluster.Helper()
	n.losePower(faulty.Loss{})
	n.cluster.must(os.RemoveAll(n.config.Dir))
}

func (c *testCluster) eventually(what string, holds func() bool) {
	c.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			for _, n := range c.running() {
				s := n.Status()
				s.CommitLatency, s.SyncLatency = Histogram{}, Histogram{}
				c.Logf("%+v, stopped by %v", s, n.Err())
			}
			c.Fatalf("timed out waiting until %s", what)
		}
	}
}

// never watches for longer than Raft's own timeouts need to elect a leader.
func (c *testCluster) never(what string, holds func() bool) {
	c.Helper()
	for deadline := time.Now().Add(5 * raftx.Timeout / 2); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if holds() {
			c.Fatalf("it must never happen that %s", what)
		}
	}
}

func (c *testCluster) running() []*testNode {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(n *testNode) bool { return n.Node == nil })
}

func (c *testCluster) except(some ...*testNode) []*testNode {
	return slices.DeleteFunc(c.running(), func(n *testNode) bool { return slices.Contains(some, n) })
}

func (c *testCluster) awaitReady(nodes ...*testNode) {
	c.Helper()
	for _, n := range nodes {
		c.eventually(n.config.Name+" is ready", func() bool { return n.Status().Ready })
	}
}

func serving(nodes []*testNode) (leader *testNode, term *Term) {
	for _, n := range nodes {
		if r := n.replica.Load(); r != nil {
			if t := r.leader.Term(); t != nil && (term == nil || t.Number() > term.Number()) {
				leader, term = n, &Term{t, r, n.Node}
			}
		}
	}
	return leader, term
}

func (c *testCluster) hasLeader() bool {
	leader, _ := serving(c.running())
	return leader != nil
}

// leaderOf waits for one of the nodes to serve.
func (c *testCluster) leaderOf(nodes []*testNode) (leader *testNode, term *Term) {
	c.Helper()
	c.eventually("there is a leader", func() bool {
		leader, term = serving(nodes)
		return leader != nil
	})
	return leader, term
}

func (c *testCluster) leader() *testNode {
	c.Helper()
	leader, _ := c.leaderOf(c.running())
	return leader
}

func (c *testCluster) term() *Term {
	c.Helper()
	_, term := c.leaderOf(c.running())
	return term
}

// cast returns the leader and the followers of three nodes.
func (c *testCluster) cast() (leader, b, d *testNode) {
	c.Helper()
	leader = c.leader()
	followers := c.except(leader)
	return leader, followers[0], followers[1]
}

func (c *testCluster) isolate(n *testNode) {
	for _, other := range c.nodes {
		c.network.cut(n, other)
	}
}

func (c *testCluster) awaitStop(n *testNode) error {
	c.Helper()
	c.eventually(n.config.Name+" has stopped", func() bool { return n.Err() != nil })
	return n.Err()
}

func (c *testCluster) awaitEnd(term *Term) {
	c.Helper()
	c.eventually("the term has ended", term.term.Ended)
}

func (c *testCluster) awaitWaiting(n *testNode, reason string) {
	c.Helper()
	c.eventually(fmt.Sprintf("%s waits because %q", n.config.Name, reason), func() bool { return strings.Contains(n.Status().Waiting, reason) })
}

func (c *testCluster) awaitVoters(count int) {
	c.Helper()
	c.eventually(fmt.Sprint(count, " members vote"), func() bool {
		members := c.leader().Status().Members
		return len(members) == count && !slices.ContainsFunc(members, func(m Member) bool { return !m.Voter || !m.Ready })
	})
}

// snapshot makes each node take a snapshot of all that is confirmed, and compact its log.
func (c *testCluster) snapshot(nodes ...*testNode) {
	c.Helper()
	index := c.leader().Status().AppliedIndex
	for _, n := range nodes {
		r := n.replica.Load()
		c.eventually(n.config.Name+" has a snapshot", func() bool {
			if n.Status().SnapshotIndex < index {
				r.healer.RetakeSnapshot()
				return false
			}
			first, _ := n.dir.Journal.FirstIndex()
			return first != 1
		})
	}
}

func (c *testCluster) context() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	c.Cleanup(cancel)
	return ctx
}

// logLines keeps a node's log, and shows it if the test fails.
type logLines struct {
	out  *testing.T
	mu   sync.Mutex
	text strings.Builder
}

func (l *logLines) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text.Write(line)
	return l.out.Output().Write(line)
}

func (l *logLines) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}
