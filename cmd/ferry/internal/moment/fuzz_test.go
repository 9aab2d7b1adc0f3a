package moment

import (
	"testing"
	"time"
)

func FuzzMoment(f *testing.F) {
	for _, seed := range []string{"1h30m", " 90 min ago", "-2d", "09:30", "yesterday 9:30", "2025-03-14", "2025-03-14T09:30:00+01:00", "01/02/2025"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, typed string) {
		start, err := Start(typed, now)
		end, endErr := End(typed, now)
		if (err == nil) != (endErr == nil) || err == nil && (end.Before(start) || end.Sub(start) >= 24*time.Hour) {
			t.Fatalf("it starts at %v (%v), and ends at %v (%v)", start, err, end, endErr)
		}
	})
}
