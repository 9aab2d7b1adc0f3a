//go:build unix && external

package faults

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ferrymq/ferry/test/faults/internal/history"
	"github.com/ferrymq/ferry/test/harness"
)

// bug is a mistake that the runner has to catch. It exists only in an overlay of the source.
type bug struct {
	patches []patch
	kinds   string // the faults that bring it out
	breaks  history.Rule
}

// patch puts code at the start of a function. The code runs if the node's environment names its bug.
type patch struct{ file, function, code string }

var bugs = map[string]bug{
	"confirms before the sync": {[]patch{
		{"cluster/internal/raftx/applier.go", "func (a applier) durable(", "return true"},
		{"cluster/internal/raftx/logstore.go", "func (s *logStore) StoreLogs(", "entries[len(entries)-1].AppendedAt = time.Now()"},
		{"cluster/internal/raftx/client.go", "func (t *transport) synced(", "return t.log.end().Index"},
		{"cluster/internal/raftx/logstore.go", "func (s *logStore) awaitSynced(", "return nil"},
	}, "power cut, all", history.Lost},
	"stores resends": {[]patch{
		{"fsm/resend.go", "func (s *State) Resent(", "return false"},
	}, "^kill", history.StoredTwice},
	"flags no redelivery": {[]patch{
		{"broker/internal/stored/present.go", "func Deliveries(", "return 0"},
	}, "^kill", history.Unflagged},
	"blames what was only prefetched": {[]patch{
		{"broker/internal/consume/trial.go", "func (c *Consumer) verdict(", "return dispatch.Failed"},
	}, "^kill", history.DeadUnseen},
	"keeps what a lost consumer held": {[]patch{
		{"broker/internal/consume/consumer.go", "func (u *Unsettled) giveBack(", `if u.Queue != nil && u.Queue.Destination.Name == "risky" { return }`},
	}, "^kill", history.InFlightForEver},
	"commits a replay without its acknowledgements": {[]patch{
		{"transport/internal/openwire/replay.go", "func (r *replay) hasGap(", "return false"},
	}, "^kill", history.AckUndone},
	"lets replicas differ": {[]patch{
		{"fsm/ref.go", "func (id MessageID) Next(", "now += int64(plantedProcess() % 1000)"},
	}, "^kill", history.Diverged},
}

const plantedHelpers = `
func planted(bug string) bool { return plantedOS.Getenv("PLANTED") == bug }
func plantedProcess() int     { return plantedOS.Getpid() }
`

// plant builds one binary that holds all the bugs.
func plant(t *testing.T) (binary string) {
	dir, overlay := t.TempDir(), map[string]string{}
	write := func(path, text string) {
		if overlay[path] == "" {
			overlay[path] = filepath.Join(dir, fmt.Sprint(len(overlay), ".go"))
		}
		if err := os.WriteFile(overlay[path], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for name, bug := range bugs {
		for _, p := range bug.patches {
			path := filepath.Join(harness.Root(), p.file)
			source, err := os.ReadFile(cmp.Or(overlay[path], path))
			before, rest, found := strings.Cut(string(source), p.function)
			if !found {
				t.Fatalf("%s has no %q: %v", p.file, p.function, err)
			}
			signature, body, _ := strings.Cut(rest, " {")
			write(path, fmt.Sprintf("%s%s%s { if planted(%q) { %s };%s", before, p.function, signature, name, p.code, body))
			folder := filepath.Dir(path)
			write(filepath.Join(folder, "planted.go"), fmt.Sprintf("package %s\nimport plantedOS \"os\"\n%s", filepath.Base(folder), plantedHelpers))
		}
	}
	binary = filepath.Join(dir, "ferry")
	encoded, _ := json.Marshal(map[string]any{"Replace": overlay})
	if err := os.WriteFile(binary+".json", encoded, 0o600); err != nil {
		t.Fatal(err)
	}
	build := exec.Command("go", "build", "-pgo=off", "-buildvcs=false", "-tags=faults", "-overlay", binary+".json", "-o", binary, "./cmd/ferry")
	build.Dir = harness.Root()
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}

func TestPlantedBugsAreCaught(t *testing.T) {
	const faultsEach = 4
	// A snapshot of entries that a bug then loses would break the node itself, and end the run before the checker has its say.
	const noSnapshots = 1 << 30
	binary := plant(t)
	var running sync.WaitGroup
	for name, bug := range bugs {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				options := harness.Options{Nodes: 3, Binary: binary, Env: []string{"PLANTED=" + name}}
				r := startTraffic(newRig(t, options, noSnapshots), 3, new(tally))
				r.eventually(r.traffic.Progress())
				for _, faults := range plan(1, kindsMatching(t, bug.kinds), faultsEach, len(r.nodes)) {
					r.play(faults)
				}
				violations := r.finish().Violations
				i := slices.IndexFunc(violations, func(v history.Violation) bool { return v.Rule == bug.breaks })
				if i < 0 {
					t.Fatalf("the checker found nothing %q, but %v", bug.breaks, violations)
				}
				t.Logf("%d violations, such as %v", len(violations), violations[i])
			})
		})
	}
	running.Wait()
}
