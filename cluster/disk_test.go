package cluster

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/disk/faulty"
)

func (c *testCluster) cutPower(loss faulty.Loss) {
	for _, n := range c.nodes {
		n.disk.Crash()
	}
	for _, n := range c.nodes {
		n.losePower(loss)
		loss.Seed++
	}
}

func TestPowerCutsOnAllNodesLoseNothingConfirmed(t *testing.T) {
	c := startCluster(t, 3, smallLog)
	for round := range uint64(6) {
		stop := c.load()
		for _, n := range c.nodes {
			n.disk.Set(faulty.Faults{SyncDelayMillis: 1}) // so that the cut finds writes under way
		}
		c.awaitTraffic(150)
		c.cutPower(faulty.Loss{Tear: round%4 != 0, Seed: round << 8})
		stop()
		c.start(c.nodes...)
		c.verify()
	}
}

func TestCrashesAtRandomStepsLoseNothingConfirmed(t *testing.T) {
	c := startCluster(t, 3, smallLog)
	random := rand.New(rand.NewPCG(1, 2))
	for range 6 {
		stop, victim := c.load(), c.nodes[random.IntN(3)]
		fault := faulty.Faults{CrashAt: 1 + random.IntN(250)}
		victim.disk.Set(fault)
		c.eventually("the disk has crashed", victim.disk.Crashed)
		victim.losePower(faulty.Loss{Tear: true, Seed: random.Uint64()})
		c.awaitTraffic(200)
		stop()
		c.start(victim)
		c.awaitReady(victim)
	}
	c.verify()
}

func TestPowerLossOnOneNodeWhileOthersPauseLeavesOneHistory(t *testing.T) {
	c := startCluster(t, 3)
	leader, witness, paused := c.cast()
	c.isolate(paused)
	c.send(50)
	witness.losePower(noTear)
	leader.kill()
	c.start(witness)
	c.network.heal()
	c.verify()
	c.start(leader)
	c.verify()
}

// Raft counts the leader's copy as soon as it is written, and must not be believed too soon.
func TestNothingIsConfirmedBeforeTheLeadersOwnSync(t *testing.T) {
	c := startCluster(t, 3, func(c *Config) { c.world.diskPatience = time.Hour })
	c.verify()
	leader, follower, away := c.cast()
	away.kill()
	before := leader.Status().AppliedIndex
	leader.disk.Set(faulty.Faults{HangSyncs: true})
	term := c.term()
	_, batch := c.ledger.propose(term, 1)
	c.eventually("Raft has committed the entry", func() bool { return leader.replica.Load().group.Raft.CommitIndex() > before })
	c.never("an entry that one disk holds is applied", func() bool {
		return leader.Status().AppliedIndex > before || follower.Status().CommitIndex > before
	})
	leader.disk.Set(faulty.Faults{})
	c.must(term.term.Await(c.context(), batch))
}

func TestALeaderWithAHungDiskIsReplaced(t *testing.T) {
	c := startCluster(t, 3, func(c *Config) { c.world.diskPatience = time.Second })
	c.send(10)
	old, term := c.leaderOf(c.nodes)
	old.disk.Set(faulty.Faults{HangSyncs: true})
	if err := c.ledger.send(c.context(), term, 1); !errors.Is(err, ErrNotLeader) {
		t.Fatalf("the send ended with %v", err)
	}
	c.leaderOf(c.except(old))
	c.send(10)
	c.awaitWaiting(old, "its disk does not answer")
	old.disk.Set(faulty.Faults{})
	c.awaitReady(old)
	c.verify()
}

func TestAFailedSyncStopsTheNode(t *testing.T) {
	c := startCluster(t, 3)
	c.send(10)
	old, term := c.leaderOf(c.nodes)
	old.disk.Set(faulty.Faults{FailSyncs: true})
	if err := c.ledger.send(c.context(), term, 1); !errors.Is(err, ErrNotLeader) {
		t.Fatalf("the send ended with %v", err)
	}
	c.mustFail(c.awaitStop(old), "the disk has failed")
	_, err := old.AwaitTerm(context.Background())
	c.mustFail(err, "the disk has failed")
	c.send(10)
	old.losePower(faulty.Loss{Tear: true})
	c.start(old)
	c.verify()
}

func TestAFullDiskIsReportedAndCanBeDrained(t *testing.T) {
	c := startCluster(t, 1, func(c *Config) { c.FreeSpaceReserve = 2 << 20 })
	c.nodes[0].disk.Set(faulty.Faults{Capacity: 8 << 20})
	term := c.term()
	c.send(3200)
	c.eventually("the disk is full", func() bool { return term.Full() != nil })
	c.mustFail(term.Full(), "node n1 is within its free-space reserve of 2 MiB")
	c.must(c.ledger.remove(c.context(), term, 0))
	c.eventually("there is room again", func() bool { return term.Full() == nil })
	c.verify()
}

func TestADiskThatOthersHaveFilledCanBeDrained(t *testing.T) {
	c := startCluster(t, 1)
	n, term := c.leaderOf(c.nodes)
	c.send(2000)
	var size int64
	for _, path := range n.files("*/*") {
		info, err := os.Stat(path)
		c.must(err)
		size += info.Size()
	}
	n.disk.Set(faulty.Faults{Capacity: size})
	c.eventually("the disk is full", func() bool { return term.Full() != nil })
	c.must(c.ledger.remove(c.context(), term, 0))
	c.eventually("there is room again", func() bool { return term.Full() == nil })
	c.verify()
}

func TestAFullMajorityIsReported(t *testing.T) {
	c := startCluster(t, 3, func(c *Config) { c.FreeSpaceReserve = 1 << 30 })
	leader, b, d := c.cast()
	term := c.term()
	b.disk.Set(faulty.Faults{Capacity: 100 << 20})
	c.eventually("the leader knows of one", func() bool { return leader.roster.View().Of(b.self.ID).Profile.Full })
	c.must(term.Full())
	d.disk.Set(faulty.Faults{Capacity: 100 << 20})
	c.eventually("sends are refused", func() bool { return term.Full() != nil })
	c.mustFail(term.Full(), "no majority has room")
}
