//go:build unix

package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/test/faults/internal/network"
)

// harm is the worst that a fault can do to its victim's data.
type harm int

const (
	harmless harm = iota
	tears         // its last write may be torn
	destroys      // what it confirmed may be gone
)

// everyone is the outage of a fault under which no service is promised.
const everyone = 99

type kind struct {
	name   string
	harm   harm
	outage int // how many nodes it takes away
	inject func(fault) (lift func())
}

var kinds = []*kind{
	{"kill", tears, 1, kill},
	{"clean restart", harmless, 1, restart},
	{"power cut, one node", tears, 1, cutPower},
	{"power cut, all nodes", tears, everyone, cutAllPower},
	{"power cut at a chosen file operation", tears, 1, crash},
	{"pause", harmless, 1, pause},
	{"full partition", harmless, 1, isolate},
	{"one-way partition", harmless, 1, cutOneWay},
	{"partial partition", harmless, 1, cutPartly},
	{"slow links", harmless, 0, slowLinks},
	{"clock jump", harmless, 0, jumpClock},
	{"hung sync", harmless, 1, hangSyncs},
	{"failed sync", tears, 1, failSyncs},
	{"full disk", harmless, everyone, fillDisk},
	{"damaged journal", destroys, 1, damageJournal},
	{"damaged body", destroys, 1, damageBody},
	{"damaged snapshot", destroys, 1, damageSnapshot},
	{"damaged stable store", destroys, 1, damageStableStore},
	{"wiped node", destroys, 1, wipe},
	{"node removed and added", destroys, 1, removeAndAdd},
}

// fault is one injection. All its choices come from its own source.
type fault struct {
	*rig
	victim *node
	random *rand.Rand
}

func (f fault) upTo(limit time.Duration) time.Duration {
	return time.Duration(f.random.Int64N(int64(limit)))
}

func (f fault) either() bool { return f.random.IntN(2) == 0 }

func kill(f fault) func() {
	f.victim.Kill()
	return f.victim.Start
}

func restart(f fault) func() {
	f.victim.Stop()
	return f.victim.Start
}

func cutPower(f fault) func() { return f.blackOut(f.victim) }

func cutAllPower(f fault) func() { return f.blackOut(f.nodes...) }

// blackOut first slows the disks down, so that the cut finds writes between the call and the sync.
func (f fault) blackOut(nodes ...*node) func() {
	const syncMillis = 100
	for _, n := range nodes {
		n.afflicted = true
		n.setDisk(diskFaults{SyncDelayMillis: syncMillis})
	}
	time.Sleep(2*syncMillis*time.Millisecond + f.upTo(2*syncMillis*time.Millisecond))
	for _, n := range nodes {
		if n.Running() {
			_ = syscall.Kill(n.PID(), syscall.SIGSTOP) // All at once, as waiting for a kill takes a while.
		}
	}
	for _, n := range nodes {
		n.losePower(f.random.IntN(4) > 0, f.random.Uint64())
	}
	return func() {
		for _, i := range f.random.Perm(len(nodes)) {
			nodes[i].Start()
		}
	}
}

// crash counts from a start half of the time, and so also strikes in recovery and in catching up.
func crash(f fault) func() {
	if f.either() {
		f.victim.losePower(true, f.random.Uint64())
		f.victim.setDisk(diskFaults{CrashAt: 1 + f.random.IntN(40)})
		f.victim.Start()
	} else {
		f.victim.setDisk(diskFaults{CrashAt: 1 + f.random.IntN(100)})
	}
	return func() {
		_ = f.victim.Wait() // It kills itself.
		f.victim.losePower(true, f.random.Uint64())
		f.victim.Start()
	}
}

func pause(f fault) func() {
	f.victim.Pause()
	return f.victim.Resume
}

func isolate(f fault) func() {
	return f.network.Impose(cut(f.victim, f.others(f.victim)...)...)
}

func cutOneWay(f fault) func() {
	inbound, reject := f.either(), f.either()
	var rules []network.Rule
	for _, other := range f.others(f.victim) {
		rule := network.Rule{From: f.victim.Name, To: other.Name, Cut: !reject, Reject: reject}
		if inbound {
			rule.From, rule.To = rule.To, rule.From
		}
		rules = append(rules, rule)
	}
	f.notef("%+v", rules)
	return f.network.Impose(rules...)
}

// cutPartly leaves the victim one neighbour, which still reaches everyone.
func cutPartly(f fault) func() {
	others := f.others(f.victim)
	bridge := f.random.IntN(len(others))
	f.notef("only %s reaches %s", others[bridge].Name, f.victim.Name)
	return f.network.Impose(cut(f.victim, slices.Delete(others, bridge, bridge+1)...)...)
}

func slowLinks(f fault) func() {
	rules := cut(f.victim, f.others(f.victim)...)
	for i := range rules {
		rules[i].Cut, rules[i].Delay = false, 10*time.Millisecond+f.upTo(90*time.Millisecond)
	}
	return f.network.Impose(rules...)
}

// jumpClock leaves the clock wrong, so that later leaders disagree about the time.
func jumpClock(f fault) func() {
	span := []time.Duration{time.Second, time.Hour, 10 * 365 * 24 * time.Hour}[f.random.IntN(3)]
	f.victim.setClock(f.upTo(2*span) - span)
	return func() {}
}

func hangSyncs(f fault) func() {
	f.victim.setDisk(diskFaults{HangSyncs: true})
	return func() { f.victim.setDisk(diskFaults{}) }
}

// failSyncs expects the node to stop. What it failed to sync is lost, as it may be on Linux.
func failSyncs(f fault) func() {
	f.victim.setDisk(diskFaults{FailSyncs: true})
	return func() {
		if f.victim.Wait() == nil {
			f.Errorf("%s reported success after a failed sync", f.victim.Name)
		}
		f.victim.losePower(f.either(), f.random.Uint64())
		f.victim.Start()
	}
}

// fillDisk leaves less than the reserve. The node is told of that within a quarter of a second.
func fillDisk(f fault) func() {
	f.victim.setDisk(diskFaults{Capacity: f.victim.size() + reserve/2})
	time.Sleep(300 * time.Millisecond)
	return func() { f.victim.setDisk(diskFaults{}) }
}

func wipe(f fault) func() {
	f.victim.wipe()
	return f.startHealing()
}

// startHealing starts the victim with its usual flags. One time in three it loses power while it heals.
func (f fault) startHealing() (lift func()) {
	if f.random.IntN(3) > 0 {
		f.victim.Start()
		return func() {}
	}
	step := 1 + f.random.IntN(120)
	f.notef("%s will lose power at its file operation %d", f.victim.Name, step)
	f.victim.setDisk(diskFaults{CrashAt: step})
	f.victim.Start()
	return func() {
		f.eventually(func() error {
			if status, _ := f.victim.status(); f.victim.Running() && !status.Ready {
				return fmt.Errorf("%s does not heal: %s", f.victim.Name, status.Waiting)
			}
			return nil
		})
		f.victim.losePower(true, f.random.Uint64())
		f.victim.Start()
	}
}

// removeAndAdd may be refused while another fault lasts, and then tries again afterwards.
func removeAndAdd(f fault) func() {
	remove := func(patience time.Duration) error {
		ctx, cancel := context.WithTimeout(f.Context(), patience)
		defer cancel()
		status, err := f.admin.Status(ctx)
		if err == nil && status.Serving && !slices.ContainsFunc(status.Members, func(m cluster.Member) bool { return m.Name == f.victim.Name }) {
			return nil
		}
		return f.admin.RemoveNode(ctx, f.victim.Name)
	}
	f.notef("removal: %v", remove(adminTimeout))
	return func() {
		f.eventually(func() error {
			if f.victim.Running() {
				return fmt.Errorf("%s still runs; its removal: %v", f.victim.Name, remove(5*adminTimeout)) //nolint:errorlint // It may be nil.
			}
			return nil
		})
		f.victim.wipe()
		f.victim.Start()
	}
}
