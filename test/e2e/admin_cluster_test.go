package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/transport/admin/api"
)

func adminVoters(t *testing.T, c *harness.Cluster) string {
	t.Helper()
	var voters []string
	for _, m := range adminJSON[api.Status](t, c, "status").Members {
		if m.Voter {
			voters = append(voters, m.Name)
		}
	}
	return strings.Join(voters, " ")
}

func TestNodesAreAddedRemovedAndReplacedUnderLoad(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 3})
	n4, n5 := c.Add(), c.Add()
	load := adminStartLoad(t, c)

	adminRefused(t, c.Try("node", "add", "n4", "--wait", "0s"), "n4 has not joined", "--join")
	n4.Start()
	adminExpect(t, c.Ferry("node", "add", "n4"), "n4 has caught up and votes")
	adminEqual(t, adminVoters(t, c), "n1 n2 n3 n4")

	adminRefused(t, c.Try("node", "remove", "n9"), "n9")
	leader := c.Leader()
	c.Ferry("node", "remove", leader.Name, "--admin", c.Followers()[0].AdminAddress)
	leader.Kill()
	load.awaitProgress(t)

	wiped := c.Followers()[0]
	wiped.Wipe()
	wiped.Start()
	wiped.AwaitReady()
	adminExpect(t, c.Ferry("node", "replace", wiped.Name), "votes")
	load.awaitProgress(t)

	lost := c.Followers()[0]
	lost.Kill()
	n5.Start()
	adminExpect(t, c.Ferry("node", "replace", lost.Name, "n5"), "n5 has replaced "+lost.Name)
	want := slices.DeleteFunc([]string{"n1", "n2", "n3", "n4", "n5"}, func(name string) bool { return name == leader.Name || name == lost.Name })
	adminEqual(t, adminVoters(t, c), strings.Join(want, " "))
	load.awaitProgress(t)

	load.stop()
	adminExpectAgreement(t, c, 3)
	if c.Leader() != n5 {
		adminExpect(t, c.Ferry("failover", "--to", "n5"), "n5")
	}
	adminExpectNumbers(t, c, load.confirmed.Load())
}

func TestRollingRestartLosesNothing(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 3})
	load := adminStartLoad(t, c)
	for i, n := range c.Nodes {
		adminExpect(t, c.Ferry("node", "check", n.Name, "--wait", "50s"), "is safe to restart")
		n.Stop()
		load.awaitProgress(t)
		other := c.Nodes[(i+1)%3].Name
		harness.Eventually(t, func() error {
			return adminLacks(c.Try("node", "check", other).Stderr, "not safe to restart", "1 of the 3 voters")
		})
		n.Start()
		n.AwaitReady()
	}
	load.stop()
	adminExpectNumbers(t, c, load.confirmed.Load())
	adminExpectAgreement(t, c, 3)
}

func TestBackupUnderLoadRestoresToANewCluster(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 3})
	follower := c.Followers()[0]
	large := strings.Repeat("0123456789", 300_000)
	adminSend(t, follower, "large", large, 4)
	adminSend(t, follower, "later", "tomorrow", 4, "AMQ_SCHEDULED_DELAY", 86_400_000)
	c.Ferry("pause", "large")
	load := adminStartLoad(t, c)
	confirmed, file := load.confirmed.Load(), filepath.Join(t.TempDir(), "backup")
	adminExpect(t, c.Ferry("backup", "--admin", follower.AdminAddress, file), "Wrote")
	load.stop()
	for _, n := range c.Nodes {
		n.Kill()
	}
	whole, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	adminRefused(t, harness.Run(t, "backup", "--admin", follower.AdminAddress, file), "no backup was taken")
	if left, _ := filepath.Glob(file + "*"); len(left) != 1 {
		t.Fatalf("a failed backup left %v", left)
	}

	restored := harness.New(t, harness.Options{Nodes: 3})
	flipped := slices.Clone(whole)
	flipped[len(flipped)/2] ^= 1
	for _, damaged := range [][]byte{flipped, whole[:len(whole)-1], whole[:len(whole)/2], nil} {
		if err := os.WriteFile(file+".bad", damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		adminRefused(t, harness.Run(t, "restore", "--data", restored.Nodes[0].Dir, file+".bad"), "backup")
	}
	harness.Run(t, "restore", "--data", restored.Nodes[0].Dir, file).Output(t)
	for _, n := range restored.Nodes {
		n.Start()
	}
	restored.AwaitReady()
	adminExpectAgreement(t, restored, 3)
	restored.Nodes[0].Kill()

	adminExpectNumbers(t, restored, confirmed)
	adminEqual(t, adminBodies(t, restored, "scheduled", "list", "later"), "tomorrow")
	adminExpect(t, restored.Ferry("why", "large"), "paused")
	if id := adminJSON[[]api.Message](t, restored, "browse", "large")[0].ID; restored.Ferry("browse", "large", "--body", id) != large {
		t.Fatal("the large message changed")
	}
}

func TestRecoveryFromALostMajority(t *testing.T) {
	c := harness.Start(t, harness.Options{Nodes: 3})
	load := adminStartLoad(t, c)
	survivor, lost := c.Leader(), c.Followers()
	for _, n := range lost {
		n.Wipe()
	}
	load.stop()
	harness.Eventually(t, func() error {
		status := c.Try("status")
		return adminLacks(status.Stdout+status.Stderr, "unreachable", "no leader", "1 of the 3 voters")
	})

	survivor.Stop()
	harness.Run(t, "recover", "--data", survivor.Dir, "--yes").Output(t)
	for _, n := range c.Nodes {
		n.Start()
	}
	c.AwaitReady()
	adminExpectAgreement(t, c, 3)
	survivor.Kill()
	adminExpectNumbers(t, c, load.confirmed.Load())
}
