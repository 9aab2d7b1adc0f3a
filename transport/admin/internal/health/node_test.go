package health

import (
	"slices"
	"testing"
	"time"

	"github.com/ferrymq/ferry/cluster"
)

func TestTrendsNeedTimeAndThenPass(t *testing.T) {
	var n Node
	now := Reading{At: time.Unix(1_800_000_000, 0), Status: cluster.Status{Name: "n1", Disk: cluster.Disk{Free: 10 << 30, Reserve: 1 << 30}}}
	pass := func(d time.Duration, diskLoss int64, logins uint64, want ...string) {
		t.Helper()
		var got []string
		for range d / time.Second {
			now.At, now.Status.Disk.Free, now.FailedLogins, got = now.At.Add(time.Second), now.Status.Disk.Free-diskLoss, now.FailedLogins+logins, nil
			for _, p := range n.Observe(now) {
				got = append(got, p.Condition)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("after %v more the problems are %v, want %v", d, got, want)
		}
	}
	pass(10*time.Second, 1<<20, 1)
	pass(6*time.Minute, 1<<20, 1, "disk-filling", "failed-logins")
	pass(16*time.Minute, 0, 0)
	pass(time.Second, 9<<30, 0, "disk-full")
}
