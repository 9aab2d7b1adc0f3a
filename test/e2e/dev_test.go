package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
)

type devCluster struct {
	*exec.Cmd
	t          *testing.T
	output     string // a file
	url, admin string
}

func devStart(t *testing.T, dir string, port int) *devCluster {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	d := &devCluster{Cmd: harness.Command(t, "dev", "--data", dir, "--port", fmt.Sprint(port)), t: t, output: output.Name()}
	d.Stdout, d.Stderr = output, output
	if err := d.Start(); err != nil {
		t.Fatal(err)
	}
	d.url, d.admin = d.await(`URL +(\S+)`), d.await(`Console +http://(\S+)`)
	return d
}

// await waits for the output to match, and returns the pattern's group.
func (d *devCluster) await(pattern string) (group string) {
	d.t.Helper()
	harness.Eventually(d.t, func() error {
		output, _ := os.ReadFile(d.output)
		match := regexp.MustCompile(pattern).FindSubmatch(output)
		if match == nil {
			return fmt.Errorf("no %s in:\n%s", pattern, output)
		}
		group = string(match[1])
		return nil
	})
	return group
}

func devOpenPort(first int) error {
	for _, port := range []int{first + 20, first + 21, first + 22} {
		if conn, err := net.Dial("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			_ = conn.Close()
			return fmt.Errorf("a node still answers at port %d", port)
		}
	}
	return nil
}

func TestDevRestartsAKilledNodeAndLeavesNoneBehind(t *testing.T) {
	t.Parallel()
	dir, port := t.TempDir(), harness.Ports(t, 23)
	d := devStart(t, dir, port)
	if want := fmt.Sprintf("failover:(tcp://127.0.0.1:%d,tcp://127.0.0.1:%d,tcp://127.0.0.1:%d)", port, port+1, port+2); d.url != want {
		t.Errorf("the URL is %s, want %s", d.url, want)
	}
	harness.Run(t, "send", "--url", d.url, "orders", "hello").Output(t)
	leader := d.await(`and (\w+) leads`)
	if said := harness.Run(t, "failover", "--kill", "--admin", d.admin).Output(t); !strings.HasPrefix(said, "Killed "+leader) {
		t.Errorf("%s led, but: %s", leader, said)
	}
	d.await(`(restarting ` + leader + `)`)
	harness.Eventually(t, func() error { return harness.Run(t, "node", "add", leader, "--admin", d.admin).Err })
	serveMustFail(t, harness.Run(t, "dev", "--data", dir, "--port", fmt.Sprint(harness.Ports(t, 23))), "another")

	if err := d.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	if err := d.Wait(); err != nil {
		t.Errorf("after Ctrl-C: %v", err)
	}
	if err := devOpenPort(port); err != nil {
		t.Error(err)
	}

	d = devStart(t, dir, port)
	if got := harness.Run(t, "receive", "--url", d.url, "--count", "1", "orders").Output(t); got != "hello\n" {
		t.Errorf("received %q", got)
	}
	_, _ = d.Process.Kill(), d.Wait()
	harness.Eventually(t, func() error { return devOpenPort(port) })
	for _, name := range []string{"n1", "n2", "n3"} { // The directories are free once the nodes are gone.
		harness.Eventually(t, func() error { return harness.Run(t, "verify", "--data", filepath.Join(dir, name)).Err })
	}
}
