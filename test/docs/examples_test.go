package docs

import (
	"bufio"
	"encoding/json"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
)

type devCluster struct {
	URL, Admin, Data, Leader string
	Nodes                    []struct{ Name, Client, Admin string }

	line []byte // that it printed
	dir  string // in which commands run
}

// startDev starts a cluster as docs/testing.md says, and checks at the end that it stops as that says.
func startDev(t *testing.T) *devCluster {
	t.Helper()
	var stderr strings.Builder
	cmd := harness.Command(t, ferryCommands(example(t, "docs/testing.md", "sh"))[0]...)
	cmd.Stderr, cmd.WaitDelay = &stderr, harness.Patience
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	pipe, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	d, stdout := &devCluster{}, bufio.NewReader(pipe)
	t.Cleanup(func() {
		rest, _ := io.ReadAll(stdout)
		_ = cmd.Wait() // which only says that the test has ended
		if _, err := os.Stat(d.Data); len(rest) > 0 || !cmd.ProcessState.Success() || err == nil {
			t.Errorf("ferry dev ended with %v, went on to print %q, or left %s:\n%s", cmd.ProcessState, rest, d.Data, &stderr)
		}
	})
	if d.line, err = stdout.ReadBytes('\n'); err == nil {
		err = json.Unmarshal(d.line, d)
	}
	if err != nil {
		t.Fatalf("ferry dev printed %q: %v", d.line, err)
	}
	return d
}

func (d *devCluster) run(t *testing.T, args ...string) string {
	t.Helper()
	cmd := harness.Command(t, args...)
	cmd.Dir, cmd.Env = d.dir, append(cmd.Env, "FERRY_URL="+d.URL, "FERRY_ADMIN="+d.Admin)
	return harness.Finish(cmd).Output(t)
}

// follow runs a page's calls of ferry in order. A block of "output" is how the last one's output begins.
func (d *devCluster) follow(t *testing.T, page string) {
	t.Helper()
	var output string
	compared := false
	for _, b := range blocks(read(t, page)) {
		switch b.language {
		case "sh":
			for _, args := range ferryCommands(b.text) {
				if args[0] != "dev" {
					output = d.run(t, args...)
				}
			}
		case "output":
			if compared = true; !strings.HasPrefix(output, b.text) {
				t.Errorf("%s shows:\n%s\nbut ferry printed:\n%s", page, b.text, output)
			}
		}
	}
	if !compared {
		t.Errorf("%s shows no output", page)
	}
}

func TestTheTutorialWorks(t *testing.T) {
	t.Parallel()
	startDev(t).follow(t, "docs/tutorial.md")
}

func TestThePageOnTestingWorks(t *testing.T) {
	t.Parallel()
	d := startDev(t)
	fields := func(text []byte) []string {
		var object map[string]any
		if err := json.Unmarshal(text, &object); err != nil {
			t.Fatal(err)
		}
		return slices.Sorted(maps.Keys(object))
	}
	if got, want := fields(d.line), fields([]byte(example(t, "docs/testing.md", "json"))); !slices.Equal(got, want) {
		t.Errorf("ferry dev prints the fields %v, and the page has %v", got, want)
	}
	d.follow(t, "docs/testing.md")
}

func TestClustersOnFreePortsShareNone(t *testing.T) {
	t.Parallel()
	seen := map[string]bool{}
	for _, d := range []*devCluster{startDev(t), startDev(t)} {
		for _, n := range d.Nodes {
			seen[n.Client], seen[n.Admin] = true, true
			if !strings.Contains(d.URL, n.Client) || !strings.Contains(d.Admin, n.Admin) {
				t.Errorf("the addresses of %s are not among the cluster's: %s", n.Name, d.line)
			}
		}
		d.run(t, "send", "orders", d.Data)
		if got := d.run(t, "receive", "--count", "1", "orders"); got != d.Data+"\n" {
			t.Errorf("the cluster in %s delivered %q", d.Data, got)
		}
	}
	if len(seen) != 12 {
		t.Errorf("six nodes have the addresses %v", slices.Sorted(maps.Keys(seen)))
	}
}
