package sim

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/internal/traffic"
	"github.com/ferrymq/ferry/test/sim/internal/memdisk"
	"github.com/ferrymq/ferry/test/sim/internal/memnet"
)

// usual is a cluster with nothing special about it.
func usual(voters int, flows ...traffic.Flow) shape {
	return shape{voters: voters, logSize: 64 << 10, latency: time.Millisecond, syncTime: 2 * time.Millisecond, pace: 200 * time.Millisecond, flows: flows}
}

// strike is a step that lasts a second, and comes just after its moment.
func strike(name string, target target, at moment) step {
	k := kinds[slices.IndexFunc(kinds, func(k *kind) bool { return k.name == name })]
	return step{kind: k, target: target, at: at, delay: time.Microsecond, length: time.Second}
}

// script plays rounds, and expects each fault to strike at its moment.
func script(t *testing.T, s shape, rounds ...round) *outcome {
	t.Helper()
	t.Parallel()
	o := simulate(t, scenario{shape: s, rounds: rounds})
	if o.failure != nil {
		t.Fatalf("%v\n%s", o.failure, saveHistory(o))
	}
	for _, f := range slices.Concat(o.played...) {
		if f.missed || !f.reached {
			t.Errorf("%v has missed; %s", f.step, saveHistory(o))
		}
	}
	return o
}

func TestThreeNodesServeEveryFlowThroughAFailover(t *testing.T) {
	o := script(t, usual(3, slices.Concat(traffic.Protocols, traffic.Features)...), round{strike("power cut, one node", theLeader, commit)})
	if c := o.checked; c.Deliveries <= traffic.ColdMessages || c.Transactions == 0 || c.DigestsCompared == 0 {
		t.Errorf("too little was checked: %+v", c)
	}
}

// TestScripts makes sure that a short run has what seeds choose only now and then.
func TestScripts(t *testing.T) {
	twoSites, upgraded := usual(3, traffic.XA), usual(3, traffic.Routing)
	twoSites.standbys, upgraded.firstRules = 3, true
	alone, remembering := usual(1, traffic.Transactions), usual(3, traffic.Transactions)
	alone.keepsHistory, remembering.keepsHistory = forGood, forGood
	for name, test := range map[string]struct {
		shape
		round
	}{
		"the founder dies as the others join": {usual(3, traffic.Topic), round{strike("kill", theProtagonist, settling)}},
		"a leader of two is removed in a power cut": {usual(2, traffic.Topic), round{
			strike("node removed and added", theLeader, anyTime), strike("power cut, one node", aFollower, handover),
		}},
		"an old copy is left without the leader":      {usual(3, traffic.Transactions), round{strike("old copy, and the leader away", aFollower, anyTime)}},
		"the only disk fails under a history":         {alone, round{strike("failed sync", theLeader, anyTime)}},
		"a history is copied from a leader that dies": {remembering, round{strike("wiped node", aFollower, anyTime), strike("kill", theLeader, membership)}},
		"the main site is lost":                       {twoSites, round{strike("forced promotion", theLeader, prepare)}},
		"all power fails as the rules switch": {upgraded, round{
			strike("switch of the rules", theLeader, anyTime), strike("power cut, all nodes", theLeader, rulesSwitch),
		}},
		"a leader dies while its bridge is cut": {usual(3, traffic.Bridged), round{
			strike("cut bridge", aFollower, anyTime), strike("kill", theLeader, anyTime),
		}},
	} {
		t.Run(name, func(t *testing.T) { script(t, test.shape, test.round) })
	}
}

// putBackTheLeader loses the leader's last commits, of which no gossip has told yet. Only one follower has them,
// and the other, whom that one cannot reach, must not elect the leader again.
func putBackTheLeader(f *fault) {
	witness, behind := f.except(f.victim)[0], f.except(f.victim)[1]
	defer f.network.Impose(between(behind, []*node{witness}, memnet.Rule{Cut: true})...)()
	lift := f.network.Impose(between(behind, []*node{f.victim}, memnet.Rule{Reject: true})...)
	f.sleep(50*time.Millisecond + f.upTo(50*time.Millisecond))
	f.images = map[*node]memdisk.Image{f.victim: f.victim.disk.Copy(dataDir)}
	copied, _ := f.victim.status()
	for told, _ := witness.status(); told.AppliedIndex <= copied.LastIndex && f.sleep(time.Millisecond); {
		told, _ = witness.status()
	}
	f.sleep(2 * f.syncTime)
	f.restoreImage(dataDir)
	lift()
	witness.disk.Set(memdisk.Faults{HangSyncs: true}) // so that it cannot win the election first
	f.victim.start()
	f.hold()
	witness.disk.Set(memdisk.Faults{})
}

func TestALeaderReturnsWithoutItsLastMoments(t *testing.T) {
	busy := usual(3, traffic.Topic)
	busy.pace = 10 * time.Millisecond
	recentCopy := &kind{name: "recent copy of the leader", play: putBackTheLeader, outage: everyone}
	var rounds []round
	for seed := range uint64(8) { // Some of them fall between two rounds of gossip.
		rounds = append(rounds, round{{kind: recentCopy, target: theLeader, at: anyTime, length: 2500 * time.Millisecond, seed: seed}})
	}
	script(t, busy, rounds...)
}

func failSnapshots(f *fault) {
	f.victim.disk.Set(memdisk.Faults{FailSyncs: true, Suffix: ".tmp"})
	if status := f.victim.awaitExit(recoveryBound); status == nil || !strings.Contains(status.Error(), "a snapshot cannot be synced") {
		f.fail(fmt.Errorf("%s has not stopped for its snapshot: %v", f.victim.name, status)) //nolint:errorlint // It may be nil.
	}
	f.reboot()
}

func TestANodeThatCannotSyncASnapshotStops(t *testing.T) {
	busy := usual(3, traffic.Topic, traffic.Transactions)
	busy.pace, busy.logSize = 50*time.Millisecond, 16<<10
	for name, play := range map[string]func(*fault){
		"its own": failSnapshots,
		"its leader's": func(f *fault) {
			f.hold() // until the log has lost its start
			f.victim.kill()
			f.victim.disk.Set(memdisk.Faults{FailSyncs: true, Suffix: ".tmp"})
			wipe(f)
			failSnapshots(f)
		},
	} {
		failure := &kind{name: "failed sync of a snapshot", play: play, outage: 1}
		t.Run(name, func(t *testing.T) {
			script(t, busy, round{{kind: failure, target: aFollower, at: anyTime, length: 20 * time.Second}})
		})
	}
}

func TestTheScrubGoesOnAfterADiskHasHung(t *testing.T) {
	quiet := usual(3, traffic.Limits) // so that no compaction comes upon the damage first
	quiet.pace = time.Second
	hangThenRot := &kind{name: "hung sync, and then a damaged body", outage: 1, destroys: true, play: func(f *fault) {
		f.hold() // until there is a snapshot: only then does a pass wait for the journal
		hangSyncs(f)
		f.sleep(500 * time.Millisecond) // for the pass that was held up to end
		damageBody(f)
	}}
	script(t, quiet, round{{kind: hangThenRot, target: aFollower, at: anyTime, length: 10 * time.Second}})
}
