package sim

import (
	"slices"
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/internal/traffic"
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
