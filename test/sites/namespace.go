//go:build linux

// Package sites runs real nodes at two sites, each a network namespace, with a long and breakable line between them.
// The test itself runs in a third namespace, which reaches both at once. Nothing touches the host's network. It needs root.
package sites

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
)

const insideVariable = "SITES_INSIDE"

// Main runs a package's tests again in a network namespace of their own. Call it from TestMain.
func Main(m *testing.M) {
	if os.Getenv(insideVariable) != "" {
		if output, err := exec.Command("ip", "link", "set", "lo", "up").CombinedOutput(); err != nil {
			log.Fatalf("ip: %v: %s", err, output)
		}
		os.Exit(m.Run())
	}
	// The namespace has no way out, so ferry's modules must be here before it is built.
	fetch := exec.Command("go", "list", "-deps", "./cmd/ferry")
	fetch.Dir, fetch.Stderr = harness.Root(), os.Stderr
	if err := fetch.Run(); err != nil {
		log.Fatal(err)
	}
	inside := exec.Command(os.Args[0], os.Args[1:]...)
	inside.Env, inside.Stdout, inside.Stderr = append(os.Environ(), insideVariable+"=1"), os.Stdout, os.Stderr
	inside.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	runtime.LockOSThread() // The signal comes when this thread ends.
	if err := inside.Run(); inside.ProcessState == nil {
		log.Fatalf("a network namespace needs root: %v", err)
	}
	os.Exit(inside.ProcessState.ExitCode())
}

func ip(t testing.TB, format string, args ...any) {
	t.Helper()
	command := fmt.Sprintf(format, args...)
	if output, err := exec.Command("ip", strings.Fields(command)...).CombinedOutput(); err != nil {
		t.Fatalf("ip %s: %v: %s", command, err, output)
	}
}
