package cluster

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/disk/faulty"
	"github.com/ferrymq/ferry/cluster/internal/link"
)

func shortJoinList(c *Config) { c.Join = c.Join[:1] }

// startOneByOne lets the first node found a cluster, which the others then join.
func (c *testCluster) startOneByOne() {
	c.Helper()
	c.start(c.nodes[0])
	c.awaitReady(c.nodes[0])
	c.start(c.nodes[1:]...)
	c.awaitVoters(len(c.nodes))
}

func (c *testCluster) awaitWarning(n *testNode, text string) {
	c.Helper()
	c.eventually(n.config.Name+" warns of "+text, func() bool { return strings.Contains(fmt.Sprint(n.Status().Warnings), text) })
}

func TestAnEmptiedNodeWithAShortJoinListFoundsNoSecondCluster(t *testing.T) {
	c := newCluster(t, 3, shortJoinList)
	c.startOneByOne()
	c.send(20)
	c.awaitWarning(c.nodes[1], "3 voters, but --join and --expect count only 1")
	first, id := c.nodes[0], c.term().ClusterID()
	first.wipe()
	c.start(first)
	c.awaitReady(first)
	if got := first.Status().ClusterID; got != id {
		t.Fatalf("the emptied node is in cluster %s, and the others in %s", got, id)
	}
	c.verify()
}

func TestASecondClusterAtAMembersAddressIsNamed(t *testing.T) {
	c := startCluster(t, 3)
	first := c.nodes[0]
	first.wipe()
	first.config.Join = nil
	c.start(first)
	c.awaitWarning(c.nodes[1], "the address of n1, is in another cluster")
}

func TestARestoredSpareIsNotAdvisedToEmptyTheLiveCluster(t *testing.T) {
	c := startCluster(t, 3)
	var backup bytes.Buffer
	c.must(c.leader().Backup(c.context(), &backup))
	spare := c.addNode(c.nodes[0].config.Join)
	c.must(Restore(spare.config.Dir, &backup))
	c.start(spare)
	c.awaitWaiting(spare, "which is left as it is")
}

func TestAFollowerThatHangsInASnapshotKeepsNoDiskOnTheLeader(t *testing.T) {
	c := startCluster(t, 3, smallLog)
	leader, away, _ := c.leaveBehind(2000)
	c.freezeTransfer(away, 1<<20)
	away.disk.Set(faulty.Faults{HangSyncs: true})
	c.network.heal()
	c.must(c.ledger.remove(c.context(), c.term(), 0))
	c.send(200)
	c.snapshot(leader)
	c.eventually("the leader frees its disk", func() bool {
		stats := leader.dir.Journal.Stats()
		return stats.DiskBytes-stats.SpareBytes < 2000*bodySize/2
	})
	away.disk.Set(faulty.Faults{})
	c.verify()
}

func TestHandoversToAHungFollowerEndNoTerm(t *testing.T) {
	c := startCluster(t, 3, func(c *Config) { c.world.diskPatience = time.Hour })
	leader, hung, sound := c.cast()
	term := c.term()
	c.awaitRole(RoleFollower, hung, sound)
	hung.disk.Set(faulty.Faults{HangSyncs: true})
	for range 2 {
		c.mustFail(leader.Handover(c.context(), hung.config.Name), "cannot lead")
		c.must(c.ledger.send(c.context(), term, 5))
	}
	c.must(leader.Handover(c.context(), ""))
	if c.leader() != sound {
		t.Errorf("%s leads", c.leader().config.Name)
	}
	hung.disk.Set(faulty.Faults{})
	c.verify()
}

func TestALeaderOfTwoRemovesItselfWhileTheOtherLosesPower(t *testing.T) {
	c := startCluster(t, 2)
	c.send(10)
	leader := c.leader()
	other := c.except(leader)[0]
	other.disk.Set(faulty.Faults{HangSyncs: true})
	c.mustFail(leader.Remove(c.context(), leader.config.Name), "")
	other.losePower(noTear)
	c.start(other)
	c.awaitVoters(2)

	leader = c.leader()
	other = c.except(leader)[0]
	c.must(leader.Remove(c.context(), leader.config.Name))
	leader.kill()
	other.losePower(noTear)
	c.start(other)
	c.verify()
}

func TestTheFounderDiesBeforeItHasReplicated(t *testing.T) {
	c := newCluster(t, 3)
	founder := c.nodes[0]
	// It can be called, but once it has founded the cluster its own calls fail.
	var node atomic.Pointer[Node]
	dial := c.network.dialer(founder.address)
	founder.config.world.network = link.DialFunc(func(ctx context.Context, address string) (net.Conn, error) {
		if n := node.Load(); n != nil && n.dir.Stable.Record().ClusterID != "" {
			return nil, syscall.ENETUNREACH
		}
		return dial(ctx, address)
	})
	c.start(founder)
	node.Store(founder.Node)
	c.start(c.nodes[1:]...)
	for _, n := range c.nodes[1:] {
		c.eventually("it has settled", func() bool { return n.Status().ClusterID != "" })
	}
	founder.kill()
	c.verify()
}

// copyOf returns what puts a part of a stopped node's directory back as it is now.
func (n *testNode) copyOf(part string) (putBack func()) {
	c, path := n.cluster, filepath.Join(n.config.Dir, part)
	copied := filepath.Join(c.TempDir(), "copy")
	c.must(os.CopyFS(copied, os.DirFS(path)))
	return func() {
		c.must(os.RemoveAll(path))
		c.must(os.RemoveAll(n.undo))
		c.must(os.CopyFS(path, os.DirFS(copied)))
	}
}

// ageJournal leaves the node stopped, with a snapshot of 100 messages whose bodies its journal lacks.
func (c *testCluster) ageJournal(n *testNode) {
	c.send(5)
	n.shutDown()
	putBack := n.copyOf("journal")
	c.start(n)
	c.send(100)
	c.verify()
	c.snapshot(n)
	n.kill()
	putBack()
}

func TestALiveBodyInNoFileIsHealed(t *testing.T) {
	c := startCluster(t, 3, smallLog)
	_, victim, _ := c.cast()
	c.ageJournal(victim)
	c.start(victim)
	c.awaitReady(victim)
	c.awaitSound(victim)
	c.verify()
}

func TestALiveBodyInNoFileIsNeverReadAsGone(t *testing.T) {
	c := startCluster(t, 1, smallLog)
	n := c.nodes[0]
	c.ageJournal(n)
	c.start(n)
	if term, err := n.AwaitTerm(c.context()); err == nil {
		_, err := term.Read(refs(term)[50].Blob)
		c.mustFail(err, "cannot be read")
	}
	c.mustFail(c.awaitStop(n), "no other node could give a sound copy")
}

func TestAnOldCopyOfADirectoryDoesNotVoteAsIfItHadWhatItLost(t *testing.T) {
	c := startCluster(t, 3)
	leader, witness, ignorant := c.cast()
	c.send(10)
	witness.shutDown()
	putBack := witness.copyOf(".")
	c.start(witness)
	c.send(10)
	c.verify()
	applied := witness.Status().AppliedIndex
	c.eventually("the third node knows how far it is", func() bool { return ignorant.replica.Load().witness.Held(witness.self.ID) >= applied })
	ignorant.shutDown()
	c.send(10)
	leader.kill()
	witness.kill()
	putBack()
	c.start(witness, ignorant)
	c.awaitWaiting(witness, "its data is older than what it had confirmed")
	c.never("a leader is elected without the only node that has the last messages", c.hasLeader)
	c.start(leader)
	c.awaitReady(c.nodes...)
	c.verify()
}

func TestAnOldCopyCatchesUpWithARunningLeader(t *testing.T) {
	c := startCluster(t, 3)
	_, victim, _ := c.cast()
	victim.shutDown()
	putBack := victim.copyOf(".")
	c.start(victim)
	c.send(50)
	c.verify()
	victim.kill()
	putBack()
	c.start(victim)
	c.awaitReady(victim)
	c.verify()
	if !strings.Contains(victim.log.String(), "old copy of its data directory") {
		t.Error("the loss is not in the log")
	}
}
