// Package moment reads a point in time as an operator types it.
package moment

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
)

var (
	clocks = []string{"15:04:05", "15:04"}
	zones  = []string{"", "Z07:00", "Z0700", " Z07:00", " Z0700", " UTC"}
	// In one of these, such as 01/02/2025, nothing says which number is the month.
	yearLast = regexp.MustCompile(`^\d{1,2}[./-]\d{1,2}[./-]\d{2,4}\b`)
)

// Start reads how long ago something was, a time of day, a date, or a date with a time. Without a zone it is in that of now.
func Start(text string, now time.Time) (time.Time, error) {
	t, _, err := parse(text, now)
	return t, err
}

// End is Start for the end of a span, where a date includes its whole day.
func End(text string, now time.Time) (time.Time, error) {
	t, wholeDay, err := parse(text, now)
	if wholeDay {
		t = t.AddDate(0, 0, 1).Add(-time.Millisecond)
	}
	return t, err
}

func parse(typed string, now time.Time) (t time.Time, wholeDay bool, err error) {
	text := strings.ToUpper(strings.Join(strings.Fields(typed), " "))
	today := now.Format(time.DateOnly)
	text = strings.NewReplacer("TODAY", today, "YESTERDAY", now.AddDate(0, 0, -1).Format(time.DateOnly)).Replace(text)
	if text == "NOW" {
		return now, false, nil
	}
	if ago, err := config.ParseDuration(strings.TrimSuffix(strings.TrimPrefix(text, "-"), " AGO")); err == nil {
		return now.Add(-ago), false, nil
	}
	if t, err := time.ParseInLocation(time.DateOnly, text, now.Location()); err == nil {
		return t, true, nil
	}
	if t, ok := dateAndTime(text, now); ok {
		return t, false, nil
	}
	if t, ok := dateAndTime(today+" "+text, now); ok {
		if t.After(now) {
			t = t.AddDate(0, 0, -1) // The last time that the clock showed it.
		}
		return t, false, nil
	}
	if yearLast.MatchString(text) {
		return t, false, fmt.Errorf("in %q the day could be the month; write the year first, as in %s", typed, today)
	}
	return t, false, fmt.Errorf(`%q is not a time; write it like "90m", "2d", "14:30", "%s", "%[2]s 09:30" or "%[2]sT09:30:00Z"`, typed, today)
}

func dateAndTime(text string, now time.Time) (time.Time, bool) {
	// The name of the local zone is how ferry itself prints times.
	name, _ := now.Zone()
	if name != "UTC" {
		text = strings.TrimSuffix(text, " "+name)
	}
	for _, separator := range []string{"T", " "} {
		for _, clock := range clocks {
			for _, zone := range zones {
				location := now.Location()
				if zone == " UTC" {
					location = time.UTC
				}
				if t, err := time.ParseInLocation(time.DateOnly+separator+clock+zone, text, location); err == nil {
					return t, true
				}
			}
		}
	}
	return time.Time{}, false
}
