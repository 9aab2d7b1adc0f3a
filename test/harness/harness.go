// Package harness runs clusters of real ferry processes on loopback, for tests and benchmarks.
// Everything that it starts ends with the test, and a test that fails shows the nodes' logs.
// Its functions fail the test rather than return errors, so call them from the test's goroutine.
package harness

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"
)

// Patience is how long anything may take before a test fails. It allows for a loaded machine.
const Patience = 60 * time.Second

// Eventually waits until check returns nil, and fails the test with its last error if it never does.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	deadline := time.Now().Add(Patience)
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 50*time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("after %v: %v", Patience, err)
		}
		time.Sleep(pause)
	}
}

// Hash returns a password_hash for a config file that is quick to check.
func Hash(password string) string {
	hash, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
	if err != nil {
		panic(err)
	}
	return string(hash)
}

// Command prepares ferry with the given arguments. It sees none of the caller's FERRY_* variables,
// and is killed when the test ends.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), Binary(t), args...)
	cmd.Env = environment()
	return cmd
}

func environment(extra ...string) []string {
	inherited := slices.DeleteFunc(os.Environ(), func(pair string) bool { return strings.HasPrefix(pair, "FERRY_") })
	return append(inherited, extra...)
}

// Result is what a finished command left.
type Result struct {
	Stdout, Stderr string
	Err            error // nil if its exit status was 0
}

// Run runs ferry to its end.
func Run(t testing.TB, args ...string) Result {
	t.Helper()
	return Finish(Command(t, args...))
}

// Finish runs a prepared command to its end, or for Patience.
func Finish(cmd *exec.Cmd) Result {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, time.Second
	err := cmd.Start()
	if err == nil {
		overdue := time.AfterFunc(Patience, func() { _ = cmd.Process.Kill() })
		if err = cmd.Wait(); !overdue.Stop() {
			err = context.DeadlineExceeded
		}
	}
	if err != nil {
		err = fmt.Errorf("ferry %s: %w\n%s", strings.Join(cmd.Args[1:], " "), err, &stderr)
	}
	return Result{stdout.String(), stderr.String(), err}
}

// Output returns what the command printed, and fails the test if the command failed.
func (r Result) Output(t testing.TB) string {
	t.Helper()
	if r.Err != nil {
		t.Fatal(r.Err)
	}
	return r.Stdout
}
