package moment

import (
	"strings"
	"testing"
	"time"
)

var now = time.Date(2025, 3, 14, 12, 0, 0, 0, time.FixedZone("CET", 3600))

func TestTimesAreReadAsTheyAreTyped(t *testing.T) {
	for typed, want := range map[string]string{
		"1h": "2025-03-14T10:00:00Z", " 90 min ago": "2025-03-14T09:30:00Z", "-2d": "2025-03-12T11:00:00Z", "now": "2025-03-14T11:00:00Z",
		"09:30": "2025-03-14T08:30:00Z", "23:15:10": "2025-03-13T22:15:10Z", "yesterday 9:30": "2025-03-13T08:30:00Z",
		"2025-03-01": "2025-02-28T23:00:00Z", "2025-03-01  09:30": "2025-03-01T08:30:00Z", "2025-03-01t09:30:00z": "2025-03-01T09:30:00Z",
		"2025-03-01T09:30:00.25-05:00": "2025-03-01T14:30:00.25Z", "2025-03-01 09:30:00.250 CET": "2025-03-01T08:30:00.25Z",
		"2025-03-01 09:30 UTC": "2025-03-01T09:30:00Z", "2025-03-01 09:30:00 +0200": "2025-03-01T07:30:00Z",
	} {
		if got, err := Start(typed, now); err != nil || got.UTC().Format(time.RFC3339Nano) != want {
			t.Errorf("%q is %v, %v; want %s", typed, got.UTC(), err, want)
		}
	}
}

func TestADateThatEndsASpanIncludesItsDay(t *testing.T) {
	if got, err := End("2025-03-01", now); err != nil || got.Format(time.DateTime) != "2025-03-01 23:59:59" {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAnUnclearTimeIsRefusedWithItsCause(t *testing.T) {
	for typed, want := range map[string]string{
		"01/02/2025": "could be the month", "1.2.2025 09:30": "could be the month", "60": "not a time", "": "not a time",
		"2025-02-30": "not a time", "2025-03-01 09:30 EST": "not a time",
	} {
		if got, err := Start(typed, now); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is %v, %v; want an error with %q", typed, got, err, want)
		}
	}
}
