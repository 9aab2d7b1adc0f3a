package harness

import (
	"fmt"
	"strings"
	"testing"
)

func TestOnlyTheHarmlessRaceIsOverlooked(t *testing.T) {
	const (
		writer = "github.com/hashicorp/raft.(*Raft).startStopReplication()"
		reader = "github.com/hashicorp/raft.updateLastAppended()"
		ours   = "github.com/ferrymq/ferry/cluster.(*Node).run()"
	)
	report := func(later, earlier string) string {
		return fmt.Sprintf("==================\nWARNING: DATA RACE\nWrite at 0x01 by goroutine 5:\n  %s\n      a.go:1 +0x4\n  %s\n      b.go:2 +0x4\n\n"+
			"Previous read at 0x01 by goroutine 6:\n  %s\n      c.go:3 +0x4\n==================\n", later, writer, earlier)
	}
	for log, left := range map[string]int{
		report(writer, reader):                       0,
		report(reader, writer):                       0,
		report(ours, reader):                         1,
		report(writer, ours):                         1,
		report(writer, reader) + report(ours, ours):  1,
		report(ours, ours) + report(writer, reader):  1,
		strings.TrimRight(report(ours, ours), "=\n"): 1,
	} {
		if got := strings.Count(withoutHarmlessRace(log), "DATA RACE"); got != left {
			t.Errorf("%d reports are left, not %d, of:\n%s", got, left, log)
		}
	}
}
