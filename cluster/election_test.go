package cluster

import (
	"errors"
	"testing"
)

func TestLeadersAreKilledUnderLoad(t *testing.T) {
	c := startCluster(t, 3, smallLog)
	for range 4 {
		stop := c.load()
		c.awaitTraffic(200)
		leader := c.leader()
		leader.kill()
		c.awaitTraffic(200)
		stop()
		c.start(leader)
		c.awaitReady(leader)
	}
	c.verify()
}

func TestALeaderThatIsCutOffConfirmsNothing(t *testing.T) {
	c := startCluster(t, 3)
	c.send(10)
	old, term := c.leaderOf(c.nodes)
	c.isolate(old)
	if err := c.ledger.send(c.context(), term, 1); !errors.Is(err, ErrNotLeader) {
		t.Fatalf("the send ended with %v", err)
	}
	c.send(10)
	number := c.term().Number()
	c.network.heal()
	c.verify()
	if got := c.term().Number(); got != number {
		t.Errorf("the return of the old leader took the term from %d to %d", number, got)
	}
}

func TestAFollowerCannotDeposeAHealthyLeader(t *testing.T) {
	c := startCluster(t, 3)
	leader, loner, _ := c.cast()
	term := c.term()
	c.network.cut(leader, loner)
	loner.replica.Load().elector.LeaderLost()
	c.never("the term ends", term.term.Ended)
	c.send(10)
	c.network.heal()
	c.verify()
	if term.term.Ended() {
		t.Error("the follower's return ended the term")
	}
}

func TestTheBestLogWins(t *testing.T) {
	c := startCluster(t, 3)
	leader, behind, ahead := c.cast()
	behind.kill()
	c.send(50)
	leader.kill()
	c.start(behind)
	if got := c.leader(); got != ahead {
		t.Errorf("%s leads", got.config.Name)
	}
	c.verify()
}

func TestQuorumIsLostAndComesBack(t *testing.T) {
	c := startCluster(t, 3)
	leader, b, d := c.cast()
	term := c.term()
	b.kill()
	d.kill()
	c.awaitEnd(term)
	c.awaitWaiting(leader, "the cluster has no leader; no answer from")
	c.start(b)
	c.verify()
}

func TestACandidateCanBeHurried(t *testing.T) {
	c := startCluster(t, 3)
	_, loner, _ := c.cast()
	c.isolate(loner)
	c.eventually("it waits for pre-votes", func() bool { return loner.Status().Role == RoleCandidate })
	r, before := loner.replica.Load(), loner.Status().Term
	c.must(r.group.Campaign())
	c.eventually("it votes for itself", func() bool { return r.group.Dir.Stable.Record().VoteTerm > before })
	c.network.heal()
	c.verify()
}

func TestHandover(t *testing.T) {
	c := startCluster(t, 3)
	old, heir, other := c.cast()
	term := c.term()
	if err := heir.Handover(c.context(), ""); !errors.Is(err, ErrNotLeader) {
		t.Errorf("a follower's handover: %v", err)
	}
	if err := old.Handover(c.context(), "n9"); !errors.Is(err, ErrUnknownMember) {
		t.Errorf("a handover to a stranger: %v", err)
	}
	other.kill()
	c.mustFail(old.Handover(c.context(), other.config.Name), "not a reachable voter")
	if term.term.Ended() {
		t.Fatal("a refused handover ended the term")
	}
	stop := c.load()
	c.awaitTraffic(50)
	c.must(old.Handover(c.context(), heir.config.Name))
	if !term.term.Ended() || c.leader() != heir {
		t.Errorf("%s leads", c.leader().config.Name)
	}
	c.awaitTraffic(50)
	stop()
	c.verify()
}

func TestRollingRestart(t *testing.T) {
	c := startCluster(t, 3, smallLog)
	for _, n := range c.nodes {
		stop := c.load()
		c.eventually("it is safe to restart", func() bool { return n.SafeToRestart(n.config.Name) == nil })
		n.shutDown()
		rest := c.running()
		c.mustFail(rest[0].SafeToRestart(rest[1].config.Name), "only 1 of the 3 voters would be ready")
		c.awaitTraffic(300)
		stop()
		c.start(n)
		c.awaitReady(n)
	}
	c.verify()
}
