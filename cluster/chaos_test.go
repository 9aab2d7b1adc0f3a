package cluster

import (
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/disk/faulty"
)

var (
	chaosSeed   = flag.Uint64("seed", 1, "the seed of TestMixedFaults")
	chaosRounds = flag.Int("rounds", 4, "how many pairs of faults TestMixedFaults injects")
)

// TestMixedFaults overlaps two faults under load, of which at most one destroys data, and then mends everything.
func TestMixedFaults(t *testing.T) {
	c := startCluster(t, 3, smallLog, eagerScrub, func(c *Config) { c.world.diskPatience = time.Second })
	random := rand.New(rand.NewPCG(*chaosSeed, 0))
	harmless := []func(*testNode){
		(*testNode).kill,
		(*testNode).shutDown,
		c.isolate,
		func(n *testNode) { n.losePower(faulty.Loss{Tear: true, Seed: random.Uint64()}) },
		func(n *testNode) { n.disk.Set(faulty.Faults{CrashAt: 1 + random.IntN(60)}) },
		func(n *testNode) { n.disk.Set(faulty.Faults{SyncDelayMillis: random.IntN(30)}) },
		func(n *testNode) { _ = n.Handover(c.context(), "") },
		func(n *testNode) {
			to := c.nodes[random.IntN(3)]
			c.network.change(func() { c.network.frozen[[2]string{n.address, to.address}] = true })
		},
	}
	all := append(harmless, (*testNode).wipe, func(n *testNode) {
		n.losePower(noTear)
		n.flipStable()
	})
	for round := range *chaosRounds {
		stop := c.load()
		c.awaitTraffic(30)
		order := random.Perm(3)
		for i, faults := range [][]func(*testNode){all, harmless} {
			n, fault := c.nodes[order[i]], random.IntN(len(faults))
			t.Logf("round %d: fault %d on %s", round, fault, n.config.Name)
			if faults[fault](n); n.Node == nil && random.IntN(2) == 0 {
				c.start(n)
			}
			time.Sleep(time.Duration(random.ExpFloat64() * float64(300*time.Millisecond)))
		}
		stop()
		c.mend(random)
		c.awaitVoters(3)
		c.verify()
	}
}

func (c *testCluster) mend(random *rand.Rand) {
	c.network.heal()
	for _, n := range c.nodes {
		if n.disk.Set(faulty.Faults{}); n.Node != nil && n.disk.Crashed() {
			n.losePower(faulty.Loss{Tear: true, Seed: random.Uint64()})
		}
		if n.Node == nil {
			c.start(n)
		}
	}
	c.awaitReady(c.nodes...)
}
