package cluster

import (
	"testing"

	"github.com/ferrymq/ferry/cluster/internal/snapshots"
	"github.com/ferrymq/ferry/cluster/internal/transfer"
)

// leaveBehind stops a follower, and compacts the others' logs beyond what it has.
func (c *testCluster) leaveBehind(messages int) (leader, away, other *testNode) {
	c.Helper()
	c.send(20)
	leader, away, other = c.cast()
	away.kill()
	c.eventually("the leader misses the follower", func() bool { return !leader.roster.View().At(away.address).Reachable })
	c.send(messages)
	c.snapshot(leader, other)
	return leader, away, other
}

func (c *testCluster) freezeTransfer(to *testNode, after int) {
	c.Helper()
	c.network.allow(to, after)
	c.start(to)
	c.eventually("the transfer is frozen", func() bool { return c.network.exhausted(to) })
}

func TestANodeCatchesUpWhileTheClusterServes(t *testing.T) {
	c := startCluster(t, 3, smallLog)
	leader, away, _ := c.leaveBehind(2000)
	stop := c.load()
	c.start(away)
	c.awaitReady(away)
	stop()
	if away.Status().Counters.SnapshotsInstalled == 0 {
		t.Error("no snapshot was installed")
	}
	leader.kill()
	c.verify()
	away.losePower(noTear)
	c.start(away)
	c.verify()
}

func TestATransferResumesAfterTheFollowerIsKilled(t *testing.T) {
	const messages, total = 6000, 6000 * bodySize
	c := startCluster(t, 3, smallLog)
	_, away, _ := c.leaveBehind(messages)
	c.freezeTransfer(away, total*5/6)
	away.losePower(noTear)
	c.network.heal()
	c.send(10) // Meanwhile the frozen bytes drain.
	before := c.network.bytesTo(away)
	c.start(away)
	c.verify()
	if again := c.network.bytesTo(away) - before; again > total*2/3 {
		t.Errorf("%d of %d bytes were sent after the restart", again, total)
	}
}

func TestALeaderFreezesInATransfer(t *testing.T) {
	c := startCluster(t, 3, smallLog)
	leader, away, other := c.leaveBehind(2000)
	c.freezeTransfer(away, 1<<20)
	c.isolate(leader)
	c.network.change(func() { clear(c.network.allowance) })
	c.leaderOf([]*testNode{other})
	c.awaitReady(away)
	c.network.heal()
	c.verify()
}

func TestALeaderIsKilledInATransfer(t *testing.T) {
	c := startCluster(t, 3, smallLog)
	leader, away, _ := c.leaveBehind(2000)
	c.freezeTransfer(away, 1<<20)
	leader.kill()
	c.network.heal()
	c.verify()
}

// The old leader's entries have the addresses of committed ones, and reach beyond the snapshot.
func TestAnOldLeaderReturnsWithALongStaleTail(t *testing.T) {
	c := startCluster(t, 3, smallLog)
	c.send(10)
	old, term := c.leaderOf(c.nodes)
	c.isolate(old)
	stale := newLedger()
	stale.last = 1 << 20
	stale.propose(term, 1000)
	for range 200 {
		old.replica.Load().group.Raft.Propose([]byte("never committed"))
	}
	_, term = c.leaderOf(c.except(old))
	c.eventually("the old leader is missed", func() bool { return !c.leader().roster.View().At(old.address).Reachable })
	c.send(300)
	c.snapshot(c.except(old)...)
	if tail, snapshot := old.Status().LastIndex, c.leader().Status().SnapshotIndex; tail <= snapshot {
		t.Fatalf("the tail ends at %d, before the snapshot at %d", tail, snapshot)
	}
	c.network.heal()
	c.verify()
	if installs := old.Status().Counters.SnapshotsInstalled; installs != 1 || term.term.Ended() {
		t.Errorf("%d snapshots were installed, and the term has ended: %v", installs, term.term.Ended())
	}
	old.losePower(noTear)
	c.start(old)
	c.verify()
}

func TestDiskFollowsLiveData(t *testing.T) {
	c := startCluster(t, 3, smallLog)
	for range 8 {
		c.send(500)
		c.must(c.ledger.remove(c.context(), c.term(), 100))
	}
	for _, n := range c.nodes {
		c.eventually("the disk is freed", func() bool {
			stats := n.dir.Journal.Stats() // Spare segments go by themselves, a little later.
			return stats.DiskBytes-stats.SpareBytes < 4000*bodySize/4
		})
	}
	c.verify()
}

func TestAPinHoldsCollectionOff(t *testing.T) {
	c := startCluster(t, 1, smallLog)
	c.send(1000)
	term := c.term()
	release, first := term.Pin(), refs(term)[0].Blob
	c.must(c.ledger.remove(c.context(), term, 0))
	c.send(500)
	c.snapshot(c.nodes...)
	_, err := term.Read(first)
	c.must(err)
	release()
	c.eventually("the blob is gone", func() bool {
		_, err := term.Read(first)
		return err == ErrGone //nolint:errorlint // It is promised bare.
	})
}

// Installing it would drop the later entries, on which a majority may count.
func TestASnapshotIsNotInstalledOverAppliedEntries(t *testing.T) {
	c := startWithHistory(t, 3)
	c.send(300) // pushes the entry out of the cache
	c.verify()
	_, follower, _ := c.cast()
	term := c.term()
	at := snapshots.Meta{Index: refs(term)[504].Blob.At.Index(), Term: term.Number()}
	follower.flipBody(505)
	if outcome, moot := follower.replica.Load().group.Raft.Needless(transfer.Offer{Term: term.Number(), Snapshot: at}); !moot || !outcome.Installed {
		t.Errorf("got %+v, %v", outcome, moot)
	}
}
