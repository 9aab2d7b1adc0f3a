//go:build unix

package faults

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"
)

// step is a fault as the seed decided it. Which node leads, and what it is doing, is up to the run.
type step struct {
	kind     *kind
	atLeader bool
	seed     uint64
	hold     time.Duration // before the next fault of its round, or before the round is lifted
}

func (s step) String() string {
	target := "a follower"
	if s.atLeader {
		target = "the leader"
	}
	return fmt.Sprintf("%s at %s for %v", s.kind.name, target, s.hold)
}

// round is faults that overlap. The cluster has to become whole after each.
type round []step

// plan deals count faults from shuffled decks of the kinds, so that all come up equally often.
func plan(seed uint64, kinds []*kind, count, nodes int) (rounds []round) {
	random := rand.New(rand.NewPCG(seed, 0))
	var deck []int
	for range count {
		if len(deck) == 0 {
			deck = random.Perm(len(kinds))
		}
		s := step{kinds[deck[0]], random.IntN(3) > 0, random.Uint64(), time.Duration(random.IntN(600)) * time.Millisecond}
		deck = deck[1:]
		if last := len(rounds) - 1; last >= 0 && random.IntN(3) > 0 && rounds[last].admits(s.kind, nodes) {
			rounds[last] = append(rounds[last], s)
		} else {
			rounds = append(rounds, round{s})
		}
	}
	return rounds
}

// admits keeps a round within what ferry promises to survive: only a minority loses its data. A power
// cut on all nodes would undo most other faults, so it follows only those that leave a node healing.
func (r round) admits(k *kind, nodes int) bool {
	first := r[0].kind
	switch {
	case len(r) > 1 || first.stopsAll():
		return false
	case k.stopsAll():
		return first.harm == destroys
	}
	return first.harm != destroys || k.harm != destroys || nodes >= 5
}

func (k *kind) stopsAll() bool { return k.harm == tears && k.outage == everyone }

// sizeOf gives every fourth seed five nodes.
func sizeOf(seed uint64) int {
	if seed%4 == 0 {
		return 5
	}
	return 3
}

func TestASeedDecidesItsSchedule(t *testing.T) {
	const decks = 50
	rounds := plan(7, kinds, decks*len(kinds), 3)
	if !reflect.DeepEqual(rounds, plan(7, kinds, decks*len(kinds), 3)) || reflect.DeepEqual(rounds, plan(8, kinds, decks*len(kinds), 3)) {
		t.Error("the schedule does not follow the seed")
	}
	counts := map[*kind]int{}
	for _, s := range slices.Concat(rounds...) {
		counts[s.kind]++
	}
	for _, k := range kinds {
		if counts[k] != decks {
			t.Errorf("%q comes up %d times in %d decks", k.name, counts[k], decks)
		}
	}
}
