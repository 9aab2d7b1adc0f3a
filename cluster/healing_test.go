package cluster

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/disk/faulty"
)

var noTear = faulty.Loss{}

func (n *testNode) files(pattern string) []string {
	n.cluster.Helper()
	paths, err := filepath.Glob(filepath.Join(n.config.Dir, pattern))
	if err != nil || len(paths) == 0 {
		n.cluster.Fatalf("%s has no %s: %v", n.config.Name, pattern, err)
	}
	return paths
}

// flip changes a bit in place, as a disk would, in each file that holds text. It returns one of those files.
func (n *testNode) flip(pattern, text string) (found string) {
	c := n.cluster
	c.Helper()
	for _, path := range n.files(pattern) {
		data, _ := os.ReadFile(path) // It may have been collected meanwhile.
		if at := bytes.LastIndex(data, []byte(text)); at >= 0 {
			c.flipAt(path, data, at)
			found = path
		}
	}
	if found == "" {
		c.Fatalf("no %s of %s holds %q", pattern, n.config.Name, text)
	}
	return found
}

func (c *testCluster) flipAt(path string, data []byte, at int) {
	c.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	c.must(err)
	_, err = file.WriteAt([]byte{data[at] ^ 1}, int64(at))
	c.must(err)
	c.must(file.Close())
}

func (n *testNode) flipBody(serial uint64) string {
	n.cluster.Helper()
	return n.flip("journal/*", fmt.Sprintf("<body %d>", serial))
}

// flipSnapshot hits the newest, since a power cut can bring back the one before.
func (n *testNode) flipSnapshot() {
	path := slices.Max(n.files("snapshots/*.snap"))
	data, err := os.ReadFile(path)
	n.cluster.must(err)
	n.cluster.flipAt(path, data, len(data)-20)
}

func (n *testNode) remove(pattern string) {
	for _, path := range n.files(pattern) {
		n.cluster.must(os.RemoveAll(path))
	}
}

// Messages 1 to 500 are behind a snapshot, and 501 to 550 are in the log.
func startWithHistory(t *testing.T, size int, adjust ...func(*Config)) *testCluster {
	c := startCluster(t, size, append(adjust, smallLog, func(c *Config) { c.world.snapshotEvery = 64 << 20 })...)
	c.send(500)
	c.snapshot(c.nodes...)
	c.send(40)
	c.verify()
	return c
}

var damages = map[string]func(*testNode){
	"entry":            func(n *testNode) { n.flipBody(505) },
	"segment lost":     func(n *testNode) { n.cluster.must(os.Remove(n.flipBody(7))) },
	"tail lost":        func(n *testNode) { n.cluster.must(os.Remove(n.flipBody(541))) },
	"tail cut":         func(n *testNode) { n.cluster.must(os.Truncate(n.flipBody(541), 100)) },
	"journal lost":     func(n *testNode) { n.remove("journal") },
	"snapshot":         (*testNode).flipSnapshot,
	"snapshot lost":    func(n *testNode) { n.remove("snapshots/*") },
	"stable store":     func(n *testNode) { n.flipStable() },
	"stable store cut": func(n *testNode) { n.cluster.must(os.Truncate(n.files("stable.db")[0], 100)) },
	"stable lost":      func(n *testNode) { n.remove("stable.db") },
}

// flipStable hits the record, and any old copies in free pages.
func (n *testNode) flipStable() {
	path := n.files("stable.db")[0]
	data, err := os.ReadFile(path)
	n.cluster.must(err)
	n.cluster.must(os.WriteFile(path, bytes.ReplaceAll(data, []byte(`"term":`), []byte(`"tern":`)), 0o600))
}

func TestDamageIsHealedAtTheNextStart(t *testing.T) {
	t.Parallel()
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			c := startWithHistory(t, 3)
			_, victim, _ := c.cast()
			victim.losePower(noTear)
			if report, err := Verify(victim.config.Dir); err != nil || len(report.Damage) > 0 || report.Name != victim.config.Name {
				t.Fatalf("before the damage: %+v, %v", report, err)
			}
			damage(victim)
			if report, err := Verify(victim.config.Dir); err != nil || len(report.Damage) == 0 {
				t.Errorf("after the damage: %+v, %v", report, err)
			}
			c.start(victim)
			c.awaitReady(victim)
			c.verify()
			if !strings.Contains(victim.log.String(), "the data directory is damaged") {
				t.Error("the damage is not in the log")
			}
			c.eventually("the damaged files are dropped", func() bool {
				_, err := os.Stat(filepath.Join(victim.config.Dir, "damaged"))
				return os.IsNotExist(err)
			})
		})
	}
}

func TestALoneNodeStopsAtDamage(t *testing.T) {
	t.Parallel()
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			c := startWithHistory(t, 1)
			n := c.nodes[0]
			n.shutDown()
			damage(n)
			for range 2 {
				c.mustFail(n.open(), "no node to heal from")
			}
			if err := MakeSeed(n.config.Dir); !strings.HasPrefix(name, "stable") {
				c.mustFail(err, "cannot be a seed")
				return
			}
			c.start(n)
			c.verify()
		})
	}
}

func TestADamagedMajorityStopsAndKeepsItsFiles(t *testing.T) {
	c := startWithHistory(t, 3)
	for _, n := range c.nodes {
		n.losePower(noTear)
	}
	c.nodes[1].flipSnapshot()
	c.nodes[2].flipBody(505)
	c.start(c.nodes...)
	for _, n := range c.nodes[1:] {
		c.mustFail(c.awaitStop(n), "run 'ferry recover' on n1")
		n.files("snapshots/*.snap")
	}
	if c.hasLeader() {
		t.Error("there is a leader")
	}
}

// A last write that rots after it was confirmed looks like one that a power cut tore.
func TestANodeWithATornTailWithholdsItsVote(t *testing.T) {
	c := startCluster(t, 3)
	leader, witness, ignorant := c.cast()
	ignorant.kill()
	c.send(1)
	witness.losePower(noTear)
	leader.kill()
	witness.flipBody(c.ledger.last)
	c.start(witness, ignorant)
	c.awaitWaiting(witness, "must compare its log")
	c.never("a leader is elected without the only node that has the message", c.hasLeader)

	witness.kill()
	c.start(witness)
	c.awaitWaiting(witness, "must compare its log")
	c.start(leader)
	c.verify()
	c.eventually("it may vote again", func() bool { return strings.Contains(witness.log.String(), "has recovered") })
	leader.kill()
	witness.kill()
	c.start(witness)
	c.verify()
}

func TestNodesThatAllHaveTornTailsCompareLogs(t *testing.T) {
	c := startCluster(t, 3)
	c.send(50)
	c.verify()
	leader, term := c.leaderOf(c.nodes)
	// The followers store the entry, but the leader never hears so.
	for _, n := range c.except(leader) {
		c.network.change(func() { c.network.frozen[[2]string{n.address, leader.address}] = true })
	}
	last := leader.Status().LastIndex
	serials, _ := c.ledger.propose(term, 1)
	for _, n := range c.nodes {
		c.eventually("the entry is stored", func() bool { return n.dir.Journal.Synced() > last })
	}
	c.cutPower(noTear)
	for _, n := range c.nodes {
		n.flipBody(serials[0])
	}
	c.network.heal()
	c.start(c.nodes[0], c.nodes[1])
	c.awaitWaiting(c.nodes[0], "must compare its log")
	c.start(c.nodes[2])
	c.verify()
}

func TestALeaderHealsAColdBodyAsItReads(t *testing.T) {
	c := startWithHistory(t, 3)
	leader, term := c.leaderOf(c.nodes)
	leader.flipBody(7)
	_, err := readSerials(term.ReadPage, refs(term))
	c.must(err)
	if term.term.Ended() || leader.Status().Counters.Repairs == 0 {
		t.Errorf("the term has ended: %v; the status is %+v", term.term.Ended(), leader.Status())
	}
	c.verify()
}

func TestDamageIsNotCopiedToANewcomer(t *testing.T) {
	c := startWithHistory(t, 3)
	leader, newcomer, _ := c.cast()
	leader.flipBody(7)
	leader.flipSnapshot()
	newcomer.wipe()
	c.start(newcomer)
	c.awaitReady(newcomer)
	c.awaitSound(leader)
	c.verify()
}

func (c *testCluster) awaitSound(n *testNode) {
	c.Helper()
	c.eventually(n.config.Name+" has healed", func() bool {
		_, err := n.readOwn(refs(c.term()))
		_, snapshotErr := n.dir.Snapshots.Load()
		return err == nil && snapshotErr == nil
	})
}

func eagerScrub(c *Config) { c.world.scrubRest = 50 * time.Millisecond }

func TestTheScrubHealsWhatNobodyReads(t *testing.T) {
	c := startWithHistory(t, 3, eagerScrub)
	_, victim, _ := c.cast()
	victim.flipBody(7)
	victim.flipBody(505)
	victim.flipSnapshot()
	c.eventually("the damaged entry is compacted away", func() bool { return victim.Status().SnapshotIndex == victim.Status().AppliedIndex })
	c.eventually("both bodies are fetched", func() bool {
		log := victim.log.String()
		return strings.Count(log, "were healed") >= 2 || strings.Contains(log, "count=2")
	})
	c.awaitSound(victim)
	victim.shutDown()
	if report, err := Verify(victim.config.Dir); err != nil || len(report.Damage) > 0 {
		t.Errorf("%+v, %v", report, err)
	}
}

func TestANodeThatLacksABodyDoesNotLead(t *testing.T) {
	c := startWithHistory(t, 3, eagerScrub)
	victim, b, d := c.cast()
	b.kill()
	d.kill()
	victim.flipBody(7)
	c.awaitWaiting(victim, "it lacks stored messages")
	if victim.replica.Load().group.Situation().Eligible {
		t.Error("it may lead")
	}
	c.start(b)
	c.awaitSound(victim)
	c.verify()
}

func TestABodyWithNoSoundCopyStopsTheNode(t *testing.T) {
	c := startWithHistory(t, 1)
	n, term := c.leaderOf(c.nodes)
	n.flipBody(7)
	_, err := readSerials(term.ReadPage, refs(term))
	c.mustFail(err, "cannot be read")
	c.awaitEnd(term)
	c.mustFail(c.awaitStop(n), "no other node could give a sound copy of 1 stored messages")
}

func TestALoneNodeThatWasKilledKnowsItsLastWrite(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(n *testNode, tail string){
		"flipped": func(*testNode, string) {},
		"cut":     func(n *testNode, tail string) { n.cluster.must(os.Truncate(tail, 4096)) },
		"zeroed":  func(n *testNode, tail string) { n.cluster.must(os.WriteFile(tail, make([]byte, 64<<10), 0o600)) },
	} {
		t.Run(name, func(t *testing.T) {
			c := startCluster(t, 1)
			n := c.nodes[0]
			c.send(20)
			n.kill()
			damage(n, n.flipBody(c.ledger.last))
			if report, err := Verify(n.config.Dir); err != nil || len(report.Damage) == 0 {
				t.Errorf("%+v, %v", report, err)
			}
			for range 2 {
				c.mustFail(n.open(), "no node to heal from")
			}
		})
	}
}

// Raft takes the stand-in for an unreadable entry for a conflict, and would cut the log there.
func TestAStoppedNodeKeepsItsLog(t *testing.T) {
	c := startCluster(t, 1)
	c.send(5)
	n := c.nodes[0]
	raft := &n.replica.Load().group.Raft
	last := raft.LogEnd().Index
	n.stop(errKilled)
	c.mustFail(raft.Trim(last, last), errKilled.Error())
}

// The lacking node does not vote, so the other has no leader to tell it what is committed.
func TestABodyIsHealedFromANodeThatHasOnlyRestarted(t *testing.T) {
	c := startCluster(t, 3, smallLog, func(c *Config) { c.world.snapshotEvery = 64 << 20 })
	c.send(500)
	victim, source, dead := c.cast()
	c.snapshot(victim)
	c.verify()
	dead.kill()
	source.shutDown()
	victim.shutDown()
	victim.flipBody(7)
	c.start(victim)
	c.awaitWaiting(victim, "it lacks stored messages")
	c.start(source)
	c.verify()
}
