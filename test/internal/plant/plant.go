// Package plant builds ferry with bugs that the fault runner and the simulation have to catch.
// They exist only in an overlay of the source, and each is active only if the variable PLANTED names it.
package plant

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
)

// Patch changes one file.
type Patch struct {
	file, anchor string
	// apply gets the source from the anchor on, and an expression that is true while the bug is active.
	apply func(rest, active string) string
}

// AtStart runs code at the start of the function whose declaration begins so.
func AtStart(file, function, code string) Patch {
	return Patch{file, function, func(rest, active string) string {
		signature, body, _ := strings.Cut(rest, " {")
		return fmt.Sprintf("%s { if %s { %s };%s", signature, active, code, body)
	}}
}

// Force gives a condition that value.
func Force(file, condition string, value bool) Patch {
	return Patch{file, condition, func(rest, active string) string {
		return fmt.Sprintf("(%[1]s && %[2]t || !%[1]s && (%[3]s))%[4]s", active, value, condition, rest[len(condition):])
	}}
}

// Patches may call plantedNumber, which differs from one object and one process to the next.
const helpers = `
import (plantedFmt "fmt"; plantedCRC "hash/crc32"; plantedOS "os")
var plantedBug = plantedOS.Getenv("PLANTED")
func plantedNumber(object any) int64 { return int64(plantedCRC.ChecksumIEEE(plantedFmt.Appendf(nil, "%d %p", plantedOS.Getpid(), object))) }
`

// Build runs a go command, such as "build ./cmd/ferry", on a source that holds all the bugs. It returns the binary.
func Build(t *testing.T, bugs map[string][]Patch, command string, arguments ...string) (binary string) {
	dir, overlay := t.TempDir(), map[string]string{}
	write := func(path, text string) {
		if overlay[path] == "" {
			overlay[path] = filepath.Join(dir, fmt.Sprint(len(overlay), ".go"))
		}
		if err := os.WriteFile(overlay[path], []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(bugs)) { // in one order, for the build cache
		for _, p := range bugs[name] {
			path := filepath.Join(harness.Root(), p.file)
			read, err := os.ReadFile(cmp.Or(overlay[path], path))
			source := string(read)
			at := strings.Index(source, p.anchor)
			if at < 0 {
				t.Fatalf("%s has no %q: %v", p.file, p.anchor, err)
			}
			write(path, source[:at]+p.apply(source[at:], fmt.Sprintf("(plantedBug == %q)", name)))
			folder := filepath.Dir(path)
			write(filepath.Join(folder, "planted.go"), "package "+filepath.Base(folder)+helpers)
		}
	}
	binary = filepath.Join(dir, "planted")
	encoded, _ := json.Marshal(map[string]any{"Replace": overlay})
	if err := os.WriteFile(binary+".json", encoded, 0o600); err != nil {
		t.Fatal(err)
	}
	build := exec.Command("go", append([]string{command, "-pgo=off", "-buildvcs=false", "-overlay", binary + ".json", "-o", binary}, arguments...)...)
	build.Dir = harness.Root()
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}
