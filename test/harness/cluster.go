package harness

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Options describes a cluster. The zero value is one node with default settings.
type Options struct {
	Nodes  int
	Config string   // the text of a config file that all nodes read
	Args   []string // further flags of "ferry serve"
	Env    []string // further NAME=value pairs, for the nodes and for Ferry
	Tags   []string // build tags
	Binary string   // what the nodes run, if not this tree's ferry
}

// Cluster is a group of node processes.
type Cluster struct {
	Nodes      []*Node
	ConfigFile string

	t       testing.TB
	options Options
	dir     string
	join    []string
}

// Start starts a cluster, and returns once every node is ready and one serves clients.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	c := New(t, options)
	for _, n := range c.Nodes {
		n.Start()
	}
	c.AwaitReady()
	return c
}

// New lays a cluster out without starting it, for a test that first changes its nodes or their data.
func New(t testing.TB, options Options) *Cluster {
	t.Helper()
	options.Nodes = cmp.Or(options.Nodes, 1)
	c := &Cluster{t: t, options: options, dir: t.TempDir()}
	c.ConfigFile = filepath.Join(c.dir, "ferry.toml")
	c.WriteConfig(options.Config)
	for range options.Nodes {
		c.join = append(c.join, c.Add().ClusterAddress)
	}
	return c
}

// Add lays out one more node, which joins the others once it is started.
func (c *Cluster) Add() *Node {
	c.t.Helper()
	name, port := fmt.Sprintf("n%d", len(c.Nodes)+1), Ports(c.t, 3)
	n := &Node{
		Name: name, Dir: filepath.Join(c.dir, name),
		Address: loopback(port), ClusterAddress: loopback(port + 1), AdminAddress: loopback(port + 2),
		Args: slices.Clone(c.options.Args), Env: slices.Clone(c.options.Env),
		t: c.t, cluster: c, logFile: filepath.Join(c.dir, name+".log"),
	}
	c.Nodes = append(c.Nodes, n)
	c.t.Cleanup(n.finish)
	return n
}

func (c *Cluster) binary() string {
	if c.options.Binary != "" {
		return c.options.Binary
	}
	return Binary(c.t, c.options.Tags...)
}

// WriteConfig replaces the config file. Running nodes notice within seconds, or at once on Reload.
func (c *Cluster) WriteConfig(text string) {
	c.t.Helper()
	next := c.ConfigFile + ".new"
	if err := errors.Join(os.WriteFile(next, []byte(text), 0o600), os.Rename(next, c.ConfigFile)); err != nil {
		c.t.Fatal(err)
	}
}

// AwaitReady waits until every node that runs is a caught-up voter, and one serves clients.
func (c *Cluster) AwaitReady() {
	c.t.Helper()
	for _, n := range c.Nodes {
		if n.awake() {
			n.AwaitReady()
		}
	}
	c.Leader()
}

// Leader waits until a node serves clients, and returns it.
func (c *Cluster) Leader() (leader *Node) {
	c.t.Helper()
	Eventually(c.t, func() error {
		for _, n := range c.Nodes {
			if n.awake() && n.Leads() {
				leader = n
				return nil
			}
		}
		return errors.New("no node leads")
	})
	return leader
}

// Followers returns the running nodes other than the leader.
func (c *Cluster) Followers() []*Node {
	c.t.Helper()
	leader := c.Leader()
	return slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n == leader || !n.Running() })
}

// KillLeader kills the leader and returns it. It does not wait for the next one.
func (c *Cluster) KillLeader() *Node {
	c.t.Helper()
	leader := c.Leader()
	leader.Kill()
	return leader
}

// Addresses returns the HOST:PORT at which each node accepts clients while it leads.
func (c *Cluster) Addresses() []string {
	addresses := make([]string, len(c.Nodes))
	for i, n := range c.Nodes {
		addresses[i] = n.Address
	}
	return addresses
}

// FailoverURL returns failover:(tcp://...) with all nodes.
func (c *Cluster) FailoverURL() string {
	return "failover:(tcp://" + strings.Join(c.Addresses(), ",tcp://") + ")"
}

// Ferry runs a ferry command against the cluster and returns its output. It must succeed.
func (c *Cluster) Ferry(args ...string) string {
	c.t.Helper()
	return c.Try(args...).Output(c.t)
}

// Try runs a ferry command that may fail. FERRY_URL names the cluster, and FERRY_ADMIN a running node.
func (c *Cluster) Try(args ...string) Result {
	c.t.Helper()
	cmd := Command(c.t, args...)
	cmd.Env = append(cmd.Env, "FERRY_URL="+c.FailoverURL())
	if i := slices.IndexFunc(c.Nodes, (*Node).awake); i >= 0 {
		cmd.Env = append(cmd.Env, "FERRY_ADMIN="+c.Nodes[i].AdminAddress)
	}
	cmd.Env = append(cmd.Env, c.options.Env...)
	return Finish(cmd)
}

// probes never reuses a connection, since the process behind it may have been replaced.
var probes = &http.Client{Timeout: Patience / 20, Transport: &http.Transport{DisableKeepAlives: true}}
