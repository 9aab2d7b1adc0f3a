package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/test/sim/internal/memdisk"
	"github.com/ferrymq/ferry/test/sim/internal/memnet"
)

// everyone is the outage of a fault under which no service is promised.
const everyone = 99

// kind is a way to break a cluster. Its play injects the fault, calls hold, and lifts it again.
type kind struct {
	name    string
	play    func(*fault)
	outage  int              // how many nodes it takes away
	fits    func(shape) bool // nil for every cluster
	leadsTo []moment         // beside another's recovery, and those that traffic brings

	destroys      bool // what its victim confirmed may be gone
	operates      bool // it asks something of a cluster that serves
	alone         bool // it leaves no room for another fault
	needsImage    bool // of the disks, from a while ago
	atFollower    bool // whatever the step aims at
	evictsHistory bool // from its victim
	movesVotes    bool // so that a node that is emptied meanwhile would have the wrong flag
}

var (
	afterLoss = []moment{election, transfer}
	afterHarm = []moment{healing, membership, transfer}
)

var kinds = []*kind{
	{name: "kill", play: kill, outage: 1, leadsTo: afterLoss},
	{name: "clean restart", play: restart, outage: 1, leadsTo: []moment{handover, election}},
	{name: "power cut, one node", play: cutPower, outage: 1, leadsTo: afterLoss},
	{name: "power cut, all nodes", play: cutAllPower, outage: everyone, leadsTo: []moment{election}},
	{name: "power cut at a chosen file operation", play: crash, outage: 1, leadsTo: afterLoss},
	{name: "pause", play: pause, outage: 1, leadsTo: afterLoss},
	{name: "full partition", play: isolate, outage: 1, fits: hasNodes(2), leadsTo: afterLoss},
	{name: "one-way partition", play: cutOneWay, outage: 1, fits: hasNodes(2), leadsTo: afterLoss},
	{name: "partial partition", play: cutPartly, outage: 1, fits: hasNodes(3), leadsTo: afterLoss},
	{name: "slow links", play: slowLinks, fits: hasNodes(2)},
	{name: "clock jump", play: jumpClock},
	{name: "hung sync", play: hangSyncs, outage: 1, leadsTo: afterLoss},
	{name: "failed sync", play: failSyncs, outage: 1, evictsHistory: true, leadsTo: afterLoss},
	{name: "full disk", play: fillDisk, outage: everyone, evictsHistory: true},

	{name: "damaged journal", play: damageJournal, outage: 1, fits: hasVoters(3), destroys: true, leadsTo: afterHarm},
	{name: "damaged body", play: damageBody, outage: 1, fits: hasVoters(3), destroys: true, leadsTo: []moment{healing}},
	{name: "damaged snapshot", play: damageSnapshot, outage: 1, fits: hasVoters(3), destroys: true, leadsTo: afterHarm},
	{name: "damaged stable store", play: damageStableStore, outage: 1, fits: hasVoters(3), destroys: true, leadsTo: afterHarm},
	{name: "torn stable store", play: tearStableStore, outage: 1, fits: hasVoters(3), destroys: true, needsImage: true, leadsTo: afterHarm},
	{name: "wiped node", play: wipe, outage: 1, fits: hasVoters(3), destroys: true, leadsTo: []moment{membership, transfer}},
	{name: "old copy of the journal", play: putBack(dataDir + "/journal"), outage: 1, fits: hasVoters(3), destroys: true, needsImage: true, leadsTo: afterHarm},
	{name: "old copy of the directory", play: putBack(dataDir), outage: 1, fits: hasVoters(3), destroys: true, needsImage: true, leadsTo: []moment{healing, transfer}},
	{name: "old copy, and the leader away", play: putBackWithoutLeader, outage: everyone, fits: hasVoters(3), destroys: true, needsImage: true, alone: true},

	{name: "node removed and added", play: removeAndAdd, outage: 1, fits: hasVoters(2), destroys: true, operates: true, leadsTo: []moment{membership, handover, transfer}},
	{name: "handover", play: handOver, fits: hasVoters(2), operates: true, leadsTo: []moment{handover, election}},
	{name: "handovers to a hung follower", play: handOverToHung, outage: 1, fits: hasVoters(2), operates: true, atFollower: true},
	{name: "switch of the rules", play: switchRules, fits: onFirstRules, operates: true, leadsTo: []moment{rulesSwitch}},
	{name: "switch of the sites", play: switchSites, fits: hasStandbys, operates: true, movesVotes: true, leadsTo: []moment{siteSwitch, handover}},
	{name: "forced promotion", play: loseSite, outage: everyone, fits: hasStandbys, operates: true, alone: true},
	{name: "cut bridge", play: cutBridge, fits: hasBridge, operates: true},
}

func kill(f *fault) {
	f.victim.kill()
	f.hold()
	f.victim.start()
}

func restart(f *fault) {
	f.admitNext()
	f.victim.stop()
	f.hold()
	f.victim.start()
}

func cutPower(f *fault) {
	f.victim.losePower(f.tears())
	f.hold()
	f.victim.start()
}

func (f *fault) reboot() {
	f.victim.losePower(f.tears())
	f.victim.start()
}

// cutAllPower spares only the nodes that another fault has.
func cutAllPower(f *fault) {
	for _, n := range f.members {
		f.claim(n)
	}
	for _, n := range f.claims {
		n.losePower(f.tears())
	}
	f.hold()
	for _, i := range f.random.Perm(len(f.claims)) {
		f.claims[i].start()
		f.sleep(f.upTo(200 * time.Millisecond))
	}
}

// crash counts from a start half of the time, and so also strikes in recovery and in catching up.
func crash(f *fault) {
	if f.either() {
		f.reboot()
	}
	f.cutPowerWithin(60)
	f.hold()
	f.victim.start()
}

// cutPowerWithin strikes in place of one of the victim's next file operations, or after a while if they do not come.
func (f *fault) cutPowerWithin(operations int64) {
	f.victim.fuse.Store(1 + f.random.Int64N(operations))
	if status := f.victim.awaitExit(3 * time.Second); status != nil && !errors.Is(status, errKilled) {
		f.fail(fmt.Errorf("%s has stopped by itself: %w", f.victim.name, status))
	}
	f.victim.losePower(f.tears())
}

// pause stops all that a node says, hears and syncs. Unlike those of a stopped process, its timers go on.
func pause(f *fault) {
	defer f.network.Impose(cutOff(f.victim.address)...)()
	hangSyncs(f)
}

func (f *fault) impose(rules ...memnet.Rule) {
	defer f.network.Impose(rules...)()
	f.hold()
}

func isolate(f *fault) { f.impose(between(f.victim, f.except(f.victim), memnet.Rule{Cut: true})...) }

func cutOneWay(f *fault) {
	inbound, reject := f.either(), f.either()
	f.notef("inbound: %t, by resets: %t", inbound, reject)
	rules := between(f.victim, f.except(f.victim), memnet.Rule{Cut: !reject, Reject: reject})
	f.impose(slices.DeleteFunc(rules, func(r memnet.Rule) bool { return (r.From == f.victim.address) == inbound })...)
}

// cutPartly leaves the victim one neighbour, which still reaches everyone.
func cutPartly(f *fault) {
	neighbour := pick(f.random, f.except(f.victim))
	f.notef("only %s reaches %s", neighbour.name, f.victim.name)
	f.impose(between(f.victim, f.except(f.victim, neighbour), memnet.Rule{Cut: true})...)
}

func slowLinks(f *fault) {
	f.impose(between(f.victim, f.except(f.victim), memnet.Rule{Delay: 10*time.Millisecond + f.upTo(90*time.Millisecond)})...)
}

// cutBridge holds back one direction or both, or resets the link.
func cutBridge(f *fault) {
	var rules []memnet.Rule
	way := f.random.IntN(4)
	for _, n := range f.near.members {
		for i, rule := range between(n, f.far.members, memnet.Rule{Cut: way < 3, Reject: way == 3}) {
			if way >= 2 || i%2 == way {
				rules = append(rules, rule)
			}
		}
	}
	f.impose(rules...)
}

const maxSkew = 10 * 365 * 24 * time.Hour

// jumpClock leaves the clock wrong, so that later leaders disagree about the time.
func jumpClock(f *fault) {
	f.clockJumped.Store(true)
	span := pick(f.random, []time.Duration{time.Second, time.Hour, maxSkew})
	f.victim.skew.Store(int64(f.upTo(2*span) - span))
	f.hold()
}

func (f *fault) impair(faults memdisk.Faults) {
	f.victim.disk.Set(faults)
	f.hold()
	f.victim.disk.Set(memdisk.Faults{})
}

func hangSyncs(f *fault) { f.impair(memdisk.Faults{HangSyncs: true}) }

// fillDisk leaves less than the reserve.
func fillDisk(f *fault) { f.impair(memdisk.Faults{Capacity: f.victim.disk.Used() + reserve/2}) }

// failSyncs expects the node to stop, if it has anything to sync. What it failed to sync is lost, as it may be on Linux.
func failSyncs(f *fault) {
	f.victim.disk.Set(memdisk.Faults{FailSyncs: true})
	f.hold()
	if f.served && f.victim.awaitExit(serviceBound) == nil {
		f.fail(fmt.Errorf("%s goes on after a failed sync", f.victim.name))
	}
	f.reboot()
}

// removeAndAdd may be refused while another fault lasts, and then tries again.
func removeAndAdd(f *fault) {
	f.admitNext()
	f.eventually(func() error {
		if errors.Is(f.victim.exitStatus(), cluster.ErrRemoved) {
			return nil
		}
		f.moments.announce(membership, f.victim)
		err := f.ask(func(leader *cluster.Node, ctx context.Context) error { return leader.Remove(ctx, f.victim.name) })
		return errors.Join(fmt.Errorf("%s has not left", f.victim.name), f.victim.exitStatus(), err)
	})
	wipe(f)
}

func (f *fault) askForHandover(heir string) {
	f.notef("handover: %v", f.ask(func(leader *cluster.Node, ctx context.Context) error { return leader.Handover(ctx, heir) }))
}

// handOver is to the victim, or from it if it leads. It may be refused.
func handOver(f *fault) {
	heir := f.victim.name
	if f.victim.term() != nil {
		heir = ""
	}
	f.release()
	f.admitNext()
	f.askForHandover(heir)
	f.hold()
}

func handOverToHung(f *fault) {
	f.victim.disk.Set(memdisk.Faults{HangSyncs: true})
	f.admitNext()
	f.askForHandover(f.victim.name)
	f.askForHandover(f.victim.name)
	hangSyncs(f)
}
