//go:build unix && external

package faults

import (
	"slices"
	"sync"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
	"github.com/ferrymq/ferry/test/internal/history"
	"github.com/ferrymq/ferry/test/internal/plant"
)

func TestPlantedBugsAreCaught(t *testing.T) {
	const faultsEach = 4
	// A snapshot of entries that a bug then loses would break the node itself, and end the run before the checker has its say.
	const noSnapshots = 1 << 30
	binary := plant.Build(t, plant.Patches(), "build", "-tags=faults", "./cmd/ferry")
	var running sync.WaitGroup
	for name, bug := range plant.Bugs {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				options := harness.Options{Nodes: 3, Binary: binary, Env: []string{"PLANTED=" + name}}
				r := startTraffic(newRig(t, options, noSnapshots), 3, new(tally))
				r.eventually(r.traffic.Progress())
				for _, faults := range plan(1, kindsMatching(t, bug.Kinds), faultsEach, len(r.nodes)) {
					r.play(faults)
				}
				violations := r.finish().Violations
				i := slices.IndexFunc(violations, func(v history.Violation) bool { return v.Rule == bug.Breaks })
				if i < 0 {
					t.Fatalf("the checker found nothing %q, but %v", bug.Breaks, violations)
				}
				t.Logf("%d violations, such as %v", len(violations), violations[i])
			})
		})
	}
	running.Wait()
}
