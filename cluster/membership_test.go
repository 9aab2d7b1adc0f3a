package cluster

import (
	"errors"
	"testing"
)

func TestANewcomerVotesOnceCaughtUp(t *testing.T) {
	c := startCluster(t, 3, smallLog)
	c.send(2000)
	c.snapshot(c.nodes...)
	newcomer := c.addNode(c.nodes[0].config.Join)
	c.network.allow(newcomer, 1<<20)
	c.start(newcomer)
	c.eventually("the transfer is frozen", func() bool { return c.network.exhausted(newcomer) })
	c.send(100)
	if m := c.leader().Status().Members; len(m) != 4 || m[3].Voter {
		t.Fatalf("the members are %+v", m)
	}
	c.network.heal()
	c.awaitVoters(4)
	c.verify()
}

func TestANameCannotBeTakenFromARunningMember(t *testing.T) {
	c := startCluster(t, 3)
	impostor := c.addNode(c.nodes[0].config.Join)
	impostor.config.Name = "n2"
	c.start(impostor)
	c.awaitWaiting(impostor, "a running member is named n2 already")
	c.nodes[1].kill()
	c.awaitReady(impostor)
	c.verify()

	c.start(c.nodes[1])
	if err := c.awaitStop(c.nodes[1]); !errors.Is(err, ErrRemoved) {
		t.Errorf("the replaced node stopped with %v", err)
	}
}

func TestRemove(t *testing.T) {
	c := startCluster(t, 5)
	stop := c.load()
	for _, victim := range []*testNode{c.except(c.leader())[0], c.leader()} {
		c.must(c.leader().Remove(c.context(), victim.config.Name))
		if err := c.awaitStop(victim); !errors.Is(err, ErrRemoved) {
			t.Errorf("%s stopped with %v", victim.config.Name, err)
		}
		victim.shutDown()
		if err := victim.open(); !errors.Is(err, ErrRemoved) {
			t.Fatalf("%s started with %v", victim.config.Name, err)
		}
		c.awaitTraffic(50)
	}
	stop()
	c.awaitVoters(3)
	c.verify()

	leader, b, d := c.cast()
	b.kill()
	c.mustFail(leader.Remove(c.context(), d.config.Name), "no majority")
	c.must(leader.Remove(c.context(), b.config.Name))
	c.must(leader.Remove(c.context(), d.config.Name))
	c.mustFail(leader.Remove(c.context(), leader.config.Name), "the only voter")
	d.kill()
	c.verify()
}

func TestAMinorityCannotChangeTheMembership(t *testing.T) {
	c := startCluster(t, 3)
	old, b, _ := c.cast()
	c.isolate(old)
	if err := old.Remove(c.context(), b.config.Name); err == nil {
		t.Error("a leader that is cut off removed a member")
	}
	c.leaderOf(c.except(old))
	c.network.heal()
	c.awaitVoters(3)
	c.verify()
}

func TestAWipedNodeIsReplaced(t *testing.T) {
	c := startCluster(t, 3, smallLog)
	c.send(500)
	for _, n := range c.nodes {
		former := n.self.ID
		n.wipe()
		c.start(n)
		c.awaitReady(n)
		c.awaitVoters(3)
		if n.self.ID == former {
			t.Errorf("%s kept its id", former)
		}
	}
	c.verify()
}

func TestAWipedNodeDoesNotVoteAsItsFormerSelf(t *testing.T) {
	c := startCluster(t, 3)
	leader, witness, ignorant := c.cast()
	ignorant.kill()
	c.send(50)
	leader.kill()
	witness.wipe()
	c.start(witness, ignorant)
	c.never("a leader is elected without the only node that has the messages", c.hasLeader)
	c.start(leader)
	c.awaitReady(c.nodes...)
	c.verify()
}

func TestTwoWipedNodesNeedAnExplicitRecovery(t *testing.T) {
	c := startCluster(t, 3, smallLog)
	c.send(500)
	c.snapshot(c.nodes...)
	c.send(50)
	survivor, b, d := c.cast()
	former := c.term().ClusterID()
	survivor.losePower(noTear)
	b.wipe()
	d.wipe()
	c.start(b, d)
	c.awaitWaiting(b, "no answer from "+survivor.address)
	c.start(survivor)
	c.awaitWaiting(b, "run 'ferry recover' on "+survivor.config.Name)
	c.awaitWaiting(survivor, "run 'ferry recover' on "+survivor.config.Name)
	c.never("there is a leader", c.hasLeader)

	c.mustFail(MakeSeed(survivor.config.Dir), "in use by another process")
	survivor.shutDown()
	c.must(MakeSeed(survivor.config.Dir))
	c.start(survivor)
	if leader := c.leader(); len(leader.Status().Members) != 3 || c.term().ClusterID() == former {
		t.Errorf("the seed serves as %+v", leader.Status())
	}
	c.awaitVoters(3)
	c.verify()
}

func TestANodeVotesForAMemberThatJoinedWhileItWasAway(t *testing.T) {
	c := startCluster(t, 3)
	leader, away, replaced := c.cast()
	away.kill()
	newcomer := c.addNode(leader.config.Join)
	c.start(newcomer)
	c.awaitReady(newcomer)
	c.must(leader.Remove(c.context(), replaced.config.Name))
	replaced.kill()
	c.send(10)
	leader.kill()
	c.start(away)
	c.verify()
}
