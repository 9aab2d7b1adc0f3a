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
func plan(seed uint64, kinds []*kind, count int) (rounds []round) {
	random := rand.New(rand.NewPCG(seed, 0))
	var deck []int
	for range count {
		if len(deck) == 0 {
			deck = random.Perm(len(kinds))
		}
		s := step{kinds[deck[0]], random.IntN(3) > 0, random.Uint64(), time.Duration(random.IntN(600)) * time.Millisecond}
		deck = deck[1:]
		if last := len(rounds) - 1; last >= 0 && random.IntN(3) > 0 && rounds[last].admits(s.kind) {
			rounds[last] = append(rounds[last], s)
		} else {
			rounds = append(rounds, round{s})
		}
	}
	return rounds
}

// admits keeps a round within what ferry promises to survive: while one node of three
// has lost its data, the other two must be able to vouch for theirs.
func (r round) admits(k *kind) bool {
	first := r[0].kind
	takesAll := func(k *kind) bool { return k.harm == tears && k.outage == everyone }
	return len(r) == 1 && first.harm+k.harm <= destroys && !takesAll(first) && !takesAll(k)
}

func TestASeedDecidesItsSchedule(t *testing.T) {
	const decks = 50
	rounds := plan(7, kinds, decks*len(kinds))
	if !reflect.DeepEqual(rounds, plan(7, kinds, decks*len(kinds))) || reflect.DeepEqual(rounds, plan(8, kinds, decks*len(kinds))) {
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
