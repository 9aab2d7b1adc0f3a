package cluster

import (
	"regexp"
	"slices"
	"testing"

	"github.com/ferrymq/ferry/cluster/internal/disk/faulty"
	"github.com/ferrymq/ferry/fsm"
)

func note(term *Term, key string) {
	term.Lock()
	defer term.Unlock()
	term.Batch(100).SetNote("test", key, "set")
}

func hasNote(term *Term, key string) bool {
	term.Lock()
	defer term.Unlock()
	return term.State().Notes("test")[key] != ""
}

func TestABatchThatNobodyWaitsForIsProposed(t *testing.T) {
	c := startCluster(t, 1)
	term, err := c.nodes[0].AwaitTerm(c.context())
	c.must(err)
	note(term, "a")
	c.eventually("the note is applied", func() bool { return hasNote(term, "a") })
}

func TestBatchesGatherWhileTheDiskIsBusy(t *testing.T) {
	c := startCluster(t, 1)
	n, term := c.leaderOf(c.nodes)
	c.send(1)
	var numbers []uint64
	stored := 0
	term.Lock()
	term.Observe(func(number uint64, effects []fsm.Effect) {
		numbers, stored = append(numbers, number), stored+len(effects)
	})
	term.Unlock()

	n.disk.Set(faulty.Faults{HangSyncs: true})
	const messages = 3 * fsm.MaxEntrySize / bodySize
	var last uint64
	for range messages {
		_, last = c.ledger.propose(term, 1)
	}
	term.Lock()
	unconfirmed := term.Unconfirmed()
	term.Unlock()
	n.disk.Set(faulty.Faults{})
	c.must(term.term.Await(c.context(), last))

	term.Lock()
	defer term.Unlock()
	if unconfirmed < messages*bodySize*9/10 || term.Unconfirmed() != 0 {
		t.Errorf("%d bytes were unconfirmed, and %d still are", unconfirmed, term.Unconfirmed())
	}
	if stored != messages || len(numbers) > 6 || !slices.IsSorted(numbers) {
		t.Errorf("%d messages came in the batches %v", stored, numbers)
	}
}

func TestAFailedBatchEndsTheTerm(t *testing.T) {
	c := startCluster(t, 3)
	term := c.term()
	gap := fsm.NewBatch(term.Number(), 1000, nil) // as if Raft had refused those before it
	gap.SetNote("test", "after the gap", "set")
	term.replica.group.Raft.Propose(gap.Seal(0))
	c.awaitEnd(term)
	note(term, "too late")

	next := c.term()
	c.verify()
	if next.term == term.term || hasNote(next, "after the gap") || hasNote(term, "too late") {
		t.Error("a batch after the failed one was applied")
	}
}

func TestCloseKeepsTheOpenBatch(t *testing.T) {
	c := startCluster(t, 1)
	n, term := c.leaderOf(c.nodes)
	note(term, "last")
	n.shutDown()
	c.awaitEnd(term)
	c.start(n)
	if !hasNote(c.term(), "last") {
		t.Error("the record is lost")
	}
}

func TestAnIdleClusterAppendsNothing(t *testing.T) {
	c := startCluster(t, 3)
	c.verify()
	leader := c.leader()
	c.eventually("the rules are in force", func() bool { return leader.Status().Rules == fsm.NewestRules() })
	index := leader.Status().LastIndex
	c.never("the log grows", func() bool { return leader.Status().LastIndex != index })
}

func TestTheBrokerIDIsTheClustersOwn(t *testing.T) {
	c := startCluster(t, 3)
	id := c.term().BrokerID()
	if !regexp.MustCompile(`^ID:ferry-\d{4,5}-\d{13}-0:1$`).MatchString(id) {
		t.Errorf("%q is not in ActiveMQ's form", id)
	}
	c.leader().kill()
	if next := c.term().BrokerID(); next != id {
		t.Errorf("%s became %s", id, next)
	}
	other := c.addNode(nil)
	c.start(other)
	if _, term := c.leaderOf([]*testNode{other}); term.BrokerID() == id {
		t.Errorf("two clusters are %s", id)
	}
}
