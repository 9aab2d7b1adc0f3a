//go:build linux

package main

import (
	"testing"
	"time"

	"github.com/ferrymq/ferry/test/harness"
)

// At this scale the figures mean nothing, but each scenario still checks what it drains.
func TestScenariosRun(t *testing.T) {
	s := settings{ferry: harness.Binary(t), dir: t.TempDir(), port: harness.Ports(t, 23), scale: 0.003, timeout: 2 * time.Minute}
	if err := runAll(s, []string{"evicted", "stragglers"}); err != nil {
		t.Fatal(err)
	}
}
