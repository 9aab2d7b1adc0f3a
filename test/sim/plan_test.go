package sim

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/internal/traffic"
)

const faultsPerSeed = 20

// scenario is all that a seed decides. Which node leads, and what it is doing, is up to the run.
type scenario struct {
	seed uint64
	shape
	rounds []round
}

// shape is a cluster, its machines and its traffic.
type shape struct {
	voters, standbys int
	firstRules       bool
	keepsHistory     time.Duration
	shortJoin        bool // --join names only the first node
	logSize          int64
	latency          time.Duration
	syncTime         time.Duration
	pace             time.Duration
	flows            []traffic.Flow
}

func (s shape) String() string {
	return fmt.Sprintf("%d voters and %d standbys, first rules %t, history %v, log of %d KiB, latency %v, sync %v, pace %v, flows %q",
		s.voters, s.standbys, s.firstRules, s.keepsHistory, s.logSize>>10, s.latency, s.syncTime, s.pace, s.flows)
}

func hasVoters(count int) func(shape) bool { return func(s shape) bool { return s.voters >= count } }
func hasNodes(count int) func(shape) bool {
	return func(s shape) bool { return s.voters+s.standbys >= count }
}
func hasStandbys(s shape) bool  { return s.standbys > 0 }
func hasBridge(s shape) bool    { return slices.Contains(s.flows, traffic.Bridged) }
func onFirstRules(s shape) bool { return s.firstRules }

type target string

const (
	theLeader      target = "the leader"
	aFollower      target = "a follower"
	theProtagonist target = "the node of the moment"
)

// step is one fault.
type step struct {
	number       int
	kind         *kind
	target       target
	beyondBridge bool
	at           moment
	delay        time.Duration // after the moment
	length       time.Duration
	seed         uint64
}

func (s step) String() string {
	return fmt.Sprintf("fault %d, %s at %s, %v after %s, for %v", s.number, s.kind.name, s.target, s.delay, s.at, s.length)
}

// round is faults that overlap. The cluster has to become whole after each.
type round []step

func (r round) outage() (nodes int) {
	for _, s := range r {
		nodes += s.kind.outage
	}
	return nodes
}

func (s scenario) steps() []step { return slices.Concat(s.rounds...) }

func (s scenario) String() string {
	lines := []string{s.shape.String()}
	for _, r := range s.rounds {
		for i, step := range r {
			lines = append(lines, strings.Repeat("  and ", min(i, 1))+step.String())
		}
	}
	return strings.Join(lines, "\n")
}

// only returns the scenario with just those steps.
func (s scenario) only(numbers []int) scenario {
	all := s.rounds
	s.rounds = nil
	for _, r := range all {
		if r = slices.DeleteFunc(slices.Clone(r), func(s step) bool { return !slices.Contains(numbers, s.number) }); len(r) > 0 {
			s.rounds = append(s.rounds, r)
		}
	}
	return s
}

// search narrows what seeds may choose. Its zero value allows everything.
type search struct {
	kinds     []*kind
	voters    int
	shortJoin bool
	history   bool
}

type planner struct {
	*rand.Rand
	scenario
	kinds []*kind
	count int
}

// plan leaves out a random half of the kinds and most flows, since a fault that is rare in the whole mix is common in some.
func (s search) plan(seed uint64) scenario {
	p := planner{Rand: rand.New(rand.NewPCG(seed, 0)), scenario: scenario{seed: seed}}
	p.chooseShape(s)
	p.kinds = slices.DeleteFunc(slices.Clone(kinds), func(k *kind) bool {
		if k.fits != nil && !k.fits(p.shape) {
			return true
		}
		if s.kinds != nil {
			return !slices.Contains(s.kinds, k)
		}
		return k != kinds[0] && !k.operates && p.oneIn(2)
	})
	p.addRound(pick(p.Rand, []moment{founding, settling}), func(k *kind) bool { return !k.destroys && !k.operates })
	for len(p.kinds) > 0 && p.count < faultsPerSeed {
		p.addRound(pick(p.Rand, p.everydayMoments()), func(*kind) bool { return true })
	}
	return p.scenario
}

func (p *planner) oneIn(n int) bool { return p.IntN(n) == 0 }

func (p *planner) chooseShape(s search) {
	p.shape = shape{
		voters: pick(p.Rand, []int{1, 2, 3, 3, 3, 3, 3, 4, 5}), shortJoin: s.shortJoin, logSize: 16 << 10 << p.IntN(5),
		latency:  pick(p.Rand, []time.Duration{100 * time.Microsecond, time.Millisecond, 5 * time.Millisecond}),
		syncTime: pick(p.Rand, []time.Duration{200 * time.Microsecond, 2 * time.Millisecond, 10 * time.Millisecond}),
		pace:     pick(p.Rand, []time.Duration{200 * time.Millisecond, 400 * time.Millisecond, 800 * time.Millisecond}),
	}
	if p.oneIn(8) { // Several entries are then under way at once, which is costly.
		p.pace = 40 * time.Millisecond
	}
	if s.voters != 0 {
		p.voters = s.voters
	}
	flows := slices.Concat(traffic.Protocols, traffic.Features)
	for _, i := range p.Perm(len(flows))[:2+p.IntN(3)] {
		p.flows = append(p.flows, flows[i])
	}
	switch extra := p.IntN(10); {
	case extra == 0 && p.voters <= 3:
		p.standbys = p.voters
	case extra == 1 && p.voters <= 3:
		p.flows = append(p.flows, traffic.Bridged)
	case extra <= 3:
		p.firstRules = true
	}
	if s.history {
		p.firstRules, p.keepsHistory = false, forGood
	} else if !p.firstRules && p.oneIn(3) {
		p.keepsHistory = pick(p.Rand, []time.Duration{briefly, forGood, forGood})
	}
}

// everydayMoments come about with no fault.
func (p *planner) everydayMoments() []moment {
	moments := []moment{anyTime, anyTime}
	if p.logSize <= 32<<10 {
		moments = append(moments, snapshotWrite)
	}
	if slices.Contains(p.flows, traffic.XA) {
		moments = append(moments, prepare, commit)
	} else if slices.Contains(p.flows, traffic.Transactions) {
		moments = append(moments, commit)
	}
	return moments
}

// addRound aims each further fault at a moment that the one before it leads to.
func (p *planner) addRound(at moment, allowed func(*kind) bool) {
	var r round
	for size := pick(p.Rand, []int{1, 1, 2, 2, 2, 3}); len(r) < size && p.count < faultsPerSeed; {
		s, ok := p.step(at, func(k *kind) bool { return allowed(k) && r.admits(k, p.voters) })
		if !ok {
			break
		}
		if len(r) > 0 && at == anyTime {
			s.delay = upTo(p.Rand, r[len(r)-1].length)
		}
		r = append(r, s)
		at = pick(p.Rand, slices.Concat(s.kind.leadsTo, s.kind.leadsTo, []moment{recovery, pick(p.Rand, p.everydayMoments())}))
	}
	if len(r) > 0 {
		p.rounds = append(p.rounds, r)
	}
}

// admits keeps a round within what ferry promises to survive.
func (r round) admits(k *kind, voters int) bool {
	clash := func(a, b *kind) bool {
		// Only a member that has kept running is sure to know what an old copy lacks.
		return a.alone || a.movesVotes && (b.destroys || b.movesVotes) || a.needsImage && (b.outage == everyone || len(r) > 1)
	}
	destroyed := 1
	for _, s := range r {
		if clash(s.kind, k) || clash(k, s.kind) {
			return false
		}
		if k.destroys && s.kind.destroys {
			destroyed++
		}
	}
	return destroyed == 1 || destroyed <= (voters-1)/2
}

func (p *planner) step(at moment, allowed func(*kind) bool) (step, bool) {
	choices := slices.DeleteFunc(slices.Clone(p.kinds), func(k *kind) bool { return !allowed(k) })
	if len(choices) == 0 {
		return step{}, false
	}
	p.count++
	exchange := 2*p.latency + p.syncTime
	return step{
		number: p.count, kind: pick(p.Rand, choices), target: pick(p.Rand, []target{theLeader, aFollower, theProtagonist}),
		beyondBridge: p.oneIn(2), at: at, seed: p.Uint64(),
		delay:  time.Microsecond + upTo(p.Rand, pick(p.Rand, []time.Duration{exchange, 5 * exchange, 200 * time.Millisecond})),
		length: time.Millisecond + upTo(p.Rand, pick(p.Rand, []time.Duration{100 * time.Millisecond, time.Second, 5 * time.Second})),
	}, true
}

func TestASeedDecidesItsScenario(t *testing.T) {
	var all search
	if !reflect.DeepEqual(all.plan(7), all.plan(7)) || reflect.DeepEqual(all.plan(7).rounds, all.plan(8).rounds) {
		t.Error("the scenario does not follow the seed")
	}
	planned := map[any]bool{}
	for seed := range uint64(200) {
		for _, s := range all.plan(seed).steps() {
			planned[s.kind], planned[s.at] = true, true
		}
	}
	if len(planned) != len(kinds)+len(allMoments) {
		t.Errorf("only %d of %d kinds and moments come up", len(planned), len(kinds)+len(allMoments))
	}
}
