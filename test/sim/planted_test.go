//go:build planted

package sim

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/ferrymq/ferry/test/internal/history"
	"github.com/ferrymq/ferry/test/internal/plant"
)

// formerBugs are real ones, whose fixes are taken out again. The flags narrow the search to the faults that they need.
var formerBugs = map[string]struct {
	patches []plant.Patch
	flags   []string
}{
	"a leader of two removes itself": {[]plant.Patch{
		plant.Force("cluster/internal/lead/remove.go", "len(heirs) == 0", true),
	}, []string{"-voters=2", "-kinds=removed|power cut, one"}},
	"an emptied node founds a second cluster": {[]plant.Patch{
		plant.Force("cluster/internal/roster/plan.go", "!a.Listened", false),
	}, []string{"-voters=3", "-short-join", "-kinds=wiped"}},
	"a body that is in no file goes unnoticed": {[]plant.Patch{
		plant.AtStart("cluster/internal/upkeep/missing.go", "func (h *Healer) findMissing(", "return false, nil"),
		plant.AtStart("cluster/internal/upkeep/missing.go", "func (h *Healer) liveButGone(", "return nil"),
	}, []string{"-voters=3", "-kinds=old copy of the journal|^handover$"}},
	"an old copy votes as if it had what it lost": {[]plant.Patch{
		plant.AtStart("cluster/internal/upkeep/tail.go", "func (t *TailGuard) Expect(", "return"),
	}, []string{"-voters=3", "-kinds=leader away"}},
}

// groupBug is planted only here, since the fault runner has no groups.
const groupBug = "gives a group to any consumer"

func TestPlantedBugsAreFound(t *testing.T) {
	patches := plant.Patches()
	for name, bug := range formerBugs {
		patches[name] = bug.patches
	}
	patches[groupBug] = []plant.Patch{plant.Force("broker/internal/dispatch/groups.go", "ref.Group == 0", true)}
	binary := plant.Build(t, patches, "test", "-c", "./test/sim")
	expect := func(name, shows string, flags ...string) {
		t.Run(name, func(t *testing.T) {
			search := exec.Command(binary, append(flags, "-test.run=TestSimulation", "-shrink=0", fmt.Sprint("-limit=", *limit), "-faults=3000", fmt.Sprint("-seed=", *firstSeed))...)
			search.Env = append(os.Environ(), "PLANTED="+name, "TMPDIR="+t.TempDir())
			output, err := search.CombinedOutput()
			found := regexp.MustCompile(`(?m)^.*(: (` + shows + `)).*$`).Find(output)
			if err == nil || found == nil {
				t.Fatalf("the simulation found no %q: %v\n%s", shows, err, output)
			}
			t.Logf("within %s:\n%s", regexp.MustCompile(`\d+ faults from \d+ seeds`).Find(output), found)
		})
	}
	for name, bug := range plant.Bugs {
		shows := string(bug.Breaks)
		if bug.Breaks == history.InFlightForEver { // The drain does not end.
			shows = "queue://risky still holds"
		}
		if bug.Breaks == history.Lost { // The first record to be lost may be an acknowledgement.
			shows += "|" + string(history.AckUndone)
		}
		expect(name, shows, "-kinds="+bug.Kinds)
	}
	for name, bug := range formerBugs {
		expect(name, "seed .* fails", bug.flags...)
	}
	expect(groupBug, string(history.GroupSplit), "-kinds=^kill")
}
