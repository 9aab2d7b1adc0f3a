//go:build external

package amqp_test

import (
	"os/exec"
	"testing"

	"github.com/ferrymq/ferry/test/harness"
)

func TestProton(t *testing.T) {
	leader := harness.Start(t, harness.Options{}).Leader()
	output, err := exec.CommandContext(t.Context(), "./run", leader.Address).CombinedOutput()
	t.Logf("%s", output)
	if err != nil {
		t.Fatalf("the suite, which needs python3-qpid-proton, failed: %v", err)
	}
}
