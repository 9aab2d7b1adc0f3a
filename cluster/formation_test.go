package cluster

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
)

func TestClustersFormAndSurviveARestart(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 3, 5} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			c := startCluster(t, size)
			c.send(100)
			c.verify()
			id := c.term().ClusterID()
			for _, n := range c.nodes {
				if log := n.log.String(); strings.Contains(log, "level=ERROR") {
					t.Errorf("%s complains:\n%s", n.config.Name, log)
				}
				n.shutDown()
			}
			c.start(c.nodes...)
			c.awaitVoters(size)
			c.verify()
			if got := c.term().ClusterID(); got != id {
				t.Errorf("the cluster %s became %s", id, got)
			}
			if got := c.term().ClientURLs(); len(got) != size {
				t.Errorf("the client URLs are %q", got)
			}
		})
	}
}

func TestFoundingWaitsForEveryAddress(t *testing.T) {
	c := newCluster(t, 3, func(c *Config) { c.Expect = 2 })
	c.start(c.nodes[2], c.nodes[1])
	c.awaitWaiting(c.nodes[2], "no answer from host1:7616 (connection refused)")
	c.never("two of three found a cluster", c.hasLeader)
	c.start(c.nodes[0])
	c.awaitVoters(3)
}

func TestGossipFindsNodesThatNoFlagNames(t *testing.T) {
	c := startCluster(t, 3, func(c *Config) { c.Join, c.Expect = c.Join[:1], 3 })
	c.awaitVoters(3)
}

func TestNamesakesFoundNothing(t *testing.T) {
	c := newCluster(t, 3)
	c.nodes[1].config.Name = "n1"
	c.start(c.nodes...)
	c.awaitWaiting(c.nodes[2], "two nodes are named n1")
}

func TestSecret(t *testing.T) {
	c := newCluster(t, 3, func(c *Config) { c.Secret = "the secret of this cluster" })
	stranger := c.nodes[2]
	stranger.config.Secret = "the secret of another one"
	c.start(c.nodes...)
	c.awaitWaiting(stranger, "it has a different cluster secret")
	stranger.shutDown()
	stranger.config.Secret = c.nodes[0].config.Secret
	c.start(stranger)
	c.awaitVoters(3)
	c.send(1000)
	c.verify()
	for _, n := range c.nodes {
		if strings.Contains(n.log.String(), "the secret of") {
			t.Errorf("the secret is in the log of %s", n.config.Name)
		}
	}
}

func TestOpenRefuses(t *testing.T) {
	c := startCluster(t, 1)
	config := c.nodes[0].config
	_, err := Open(config)
	c.mustFail(err, "in use by another process")
	c.nodes[0].shutDown()
	for text, change := range map[string]func(*Config){
		"belongs to node n1, not n2": func(c *Config) { c.Name = "n2" },
		`node name "a#b"`:            func(c *Config) { c.Name = "a#b" },
		"needs their addresses":      func(c *Config) { c.Expect = 3 },
		"1 to 15 nodes":              func(c *Config) { c.Expect = -1 },
		"HOST:PORT":                  func(c *Config) { c.Join = []string{"host"} },
		"needs a data directory":     func(c *Config) { c.Dir = "" },
	} {
		bad := config
		change(&bad)
		_, err := Open(bad)
		c.mustFail(err, text)
	}
}

func TestAClusterOfOneGrows(t *testing.T) {
	c := startCluster(t, 1, smallLog)
	first := c.nodes[0]
	c.send(500)
	c.snapshot(first)
	join := []string{"host1:7616", "host2:7616", "host3:7616"}
	second, third := c.addNode(join), c.addNode(join)
	c.start(second, third)
	c.awaitWaiting(second, "runs without --join")
	first.shutDown()
	first.config.Join = join
	c.start(first)
	c.awaitVoters(3)
	first.kill()
	c.verify()
}

func TestANodeMoves(t *testing.T) {
	c := startCluster(t, 3)
	leader, moved, _ := c.cast()
	moved.shutDown()
	moved.address = "elsewhere:7616"
	moved.config.Advertise, moved.config.world.network = moved.address, c.network.dialer(moved.address)
	c.start(moved)
	c.eventually("the configuration has the new address", func() bool {
		m, _ := leader.replica.Load().group.Machine.Settled().Members.ByName(moved.config.Name)
		return m.Address == moved.address
	})
	leader.kill()
	c.verify()
}

func TestAdminStreams(t *testing.T) {
	c := startCluster(t, 3)
	from, to := c.nodes[0], c.nodes[1]
	go func() {
		if conn, err := to.AdminListener().Accept(); err == nil {
			_, _ = io.WriteString(conn, "hello")
			_ = conn.Close()
		}
	}()
	conn, err := from.DialAdmin(c.context(), "n2")
	c.must(err)
	if text, err := io.ReadAll(conn); string(text) != "hello" || err != nil {
		t.Errorf("read %q, %v", text, err)
	}
	_, err = from.DialAdmin(c.context(), "n9")
	c.mustFail(err, "no such member")
}

func TestStatusShowsWhoIsBehind(t *testing.T) {
	c := startCluster(t, 3)
	leader, away, watcher := c.cast()
	away.kill()
	c.send(100)
	c.eventually("a follower sees the other's lag", func() bool {
		s := watcher.Status()
		m := s.Members[slices.Index(c.nodes, away)]
		return s.Leader == leader.config.Name && s.Role == RoleFollower && !m.Reachable && m.Voter && m.Lag >= 10
	})
	s := leader.Status()
	if !s.Serving || s.CommitLatency.Count < 10 || s.SyncLatency.Count == 0 || s.Disk.Live < 100*bodySize*9/10 || s.Disk.Free == 0 {
		t.Errorf("the leader's status is %+v", s)
	}
}
