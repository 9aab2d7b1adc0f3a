package pace

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func TestHeadroomFollowsTheLiveHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	Start()
	for _, c := range []struct{ liveMiB, headroomMiB int }{{0, 48}, {64, 16}, {600, 90}, {16, 32}} {
		ballast := make([]byte, c.liveMiB<<20)
		deadline := time.Now().Add(20 * time.Second)
		for got := headroomMiB(); got < c.headroomMiB-4 || got > c.headroomMiB+2; got = headroomMiB() {
			if time.Now().After(deadline) {
				t.Fatalf("with %d MiB live the headroom is %d MiB, want about %d", c.liveMiB, got, c.headroomMiB)
			}
		}
		runtime.KeepAlive(ballast)
	}
}

func TestPointersGetMoreHeadroom(t *testing.T) {
	if messages, queues := percent(1<<30, 0, 1<<20), percent(1<<30, 0, 1<<30); messages != 15 || queues != 100 {
		t.Errorf("the headroom is %d%% without pointers and %d%% with them", messages, queues)
	}
}

func headroomMiB() int {
	runtime.GC()
	samples := []metrics.Sample{{Name: "/gc/heap/goal:bytes"}, {Name: "/gc/heap/live:bytes"}}
	metrics.Read(samples)
	return int((samples[0].Value.Uint64() - samples[1].Value.Uint64()) >> 20)
}
