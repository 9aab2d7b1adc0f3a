package cluster

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"
)

func TestABackupSeedsANewCluster(t *testing.T) {
	c := startWithHistory(t, 3)
	c.must(c.ledger.remove(c.context(), c.term(), 3))
	leader, follower, _ := c.cast()
	if err := follower.Backup(c.context(), io.Discard); !errors.Is(err, ErrNotLeader) {
		t.Errorf("a follower's backup: %v", err)
	}
	leader.flipBody(9)
	var backup bytes.Buffer
	c.must(leader.Backup(c.context(), &backup))
	for _, n := range c.nodes {
		n.wipe()
	}

	seed := c.nodes[2]
	c.must(Restore(seed.config.Dir, bytes.NewReader(backup.Bytes())))
	c.mustFail(Restore(seed.config.Dir, bytes.NewReader(backup.Bytes())), "holds a node's data already")
	if report, err := Verify(seed.config.Dir); err != nil || !report.Seed || len(report.Damage) > 0 {
		t.Errorf("%+v, %v", report, err)
	}
	c.start(c.nodes...)
	if voters := c.leader().replica.Load().group.Raft.Members().Voters(); len(voters) != 3 {
		t.Errorf("the cluster serves with the voters %v", voters)
	}
	c.awaitVoters(3)
	seed.kill()
	c.verify()
}

func TestADamagedBackupIsRefused(t *testing.T) {
	c := startCluster(t, 1)
	c.send(300)
	n := c.nodes[0]
	var buffer bytes.Buffer
	c.must(n.Backup(c.context(), &buffer))
	n.wipe()
	sound := buffer.Bytes()
	damaged := [][]byte{nil, []byte("not a backup at all"), sound[:len(sound)-8], sound[:len(sound)/2], append(slices.Clone(sound), 0)}
	for _, at := range []int{0, 30, len(sound) / 2, len(sound) - 1} {
		flipped := slices.Clone(sound)
		flipped[at] ^= 1
		damaged = append(damaged, flipped)
	}
	for _, backup := range damaged {
		c.mustFail(Restore(n.config.Dir, bytes.NewReader(backup)), "damaged")
	}
	_, err := Verify(n.config.Dir)
	c.mustFail(err, "holds no ferry data")
	c.must(Restore(n.config.Dir, bytes.NewReader(sound)))
	c.start(n)
	c.verify()
}
