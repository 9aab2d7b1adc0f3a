package bench

import (
	"math"
	"strings"
	"testing"
	"time"
)

func TestPercentilesAreWithinTwoPercent(t *testing.T) {
	var h histogram
	for i := range 100_000 {
		h.add(time.Duration(i) * 10 * time.Microsecond)
	}
	l := h.latency()
	for want, got := range map[float64]float64{500: l.P50, 900: l.P90, 990: l.P99, 999: l.P999, 1000: l.Max} {
		if math.Abs(got-want) > want/50 {
			t.Errorf("got %v ms, want %v", got, want)
		}
	}
	var below int64
	for _, b := range l.Histogram {
		below += b.Count
		if want := min(int64(math.Ceil(b.Below*100)), 100_000); below != want {
			t.Errorf("%d are below %v ms, want %d", below, b.Below, want)
		}
	}
}

func TestBadLoadNamesItsFlag(t *testing.T) {
	for flag, spoil := range map[string]func(*Load){
		"--size":        func(l *Load) { l.Size = 3 },
		"--window":      func(l *Load) { l.Window = 0 },
		"--rate":        func(l *Load) { l.Rate = math.NaN() },
		"--duration":    func(l *Load) { l.Duration = 0 },
		"--subscribers": func(l *Load) { l.Subscribers, l.Queues = 2, 2 },
	} {
		load := Load{Duration: time.Second, Size: 16, Producers: 1, Window: 1, Prefetch: 1, Queues: 1, Priorities: 1}
		spoil(&load)
		if err := load.check(); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: got %v", flag, err)
		}
	}
}
