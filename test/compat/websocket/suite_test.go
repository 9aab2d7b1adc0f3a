//go:build external

package websocket_test

import (
	"os/exec"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
)

func TestSuite(t *testing.T) {
	leader := harness.Start(t, harness.Options{Nodes: 1}).Leader()
	if output, err := exec.CommandContext(t.Context(), "./run", leader.Address).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}
