package config

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	quantity        = regexp.MustCompile(`^(\d[\d_]*(?:\.\d+)?)[\s\x{A0}]*([a-zµ]*)[\s\x{A0}]*`)
	groupedDecimals = regexp.MustCompile(`^[1-9]\d{0,2}\.\d{3}$`)
)

// ParseSize reads 1048576, 64MiB, "1 gb" or 1.5G. As in ActiveMQ, every unit is a power of 1024.
func ParseSize(text string) (int64, error) {
	lower := strings.ToLower(strings.TrimSpace(text))
	match := quantity.FindStringSubmatch(lower)
	if match == nil || match[0] != lower {
		return 0, fmt.Errorf(`%q is not a size; write it like "512 KiB", "64 MiB" or "1.5 GiB"`, text)
	}
	number := strings.ReplaceAll(match[1], "_", "")
	shift, known := sizeShift(match[2])
	switch {
	case !known:
		return 0, fmt.Errorf("%q has an unknown unit; use B, KiB, MiB, GiB or TiB", text)
	case groupedDecimals.MatchString(number):
		return 0, fmt.Errorf("in %q the point could mark decimals or thousands; leave it out or use a smaller unit", text)
	case shift == 0 && strings.Contains(number, "."):
		return 0, fmt.Errorf("%q is not a whole number of bytes; add a unit such as MiB", text)
	}
	if whole, err := strconv.ParseInt(number, 10, 64); err == nil && whole <= math.MaxInt64>>shift {
		return whole << shift, nil
	}
	size, _ := strconv.ParseFloat(number, 64)
	if size = math.Ldexp(size, shift); size >= math.MaxInt64 {
		return 0, fmt.Errorf("%q is too large", text)
	}
	return int64(size), nil
}

func sizeShift(unit string) (shift int, known bool) {
	if unit == "" || unit == "b" || unit == "byte" || unit == "bytes" {
		return 0, true
	}
	power, rest := strings.IndexByte("kmgt", unit[0])+1, unit[1:]
	return 10 * power, power > 0 && (rest == "" || rest == "b" || rest == "i" || rest == "ib")
}

// FormatSize writes a size exactly, in the largest unit that divides it.
func FormatSize(size int64) string {
	if size == 0 {
		return "0"
	}
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for len(units) > 1 && size%1024 == 0 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%d %s", size, units[0])
}

var timeUnits = map[string]time.Duration{
	"ms": time.Millisecond, "millis": time.Millisecond, "millisecond": time.Millisecond, "milliseconds": time.Millisecond,
	"s": time.Second, "sec": time.Second, "secs": time.Second, "second": time.Second, "seconds": time.Second,
	"m": time.Minute, "min": time.Minute, "mins": time.Minute, "minute": time.Minute, "minutes": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hour": time.Hour, "hours": time.Hour,
	"d": 24 * time.Hour, "day": 24 * time.Hour, "days": 24 * time.Hour,
}

// ParseDuration reads 500ms, "5 min", 1h30m or "2 days". Only zero may go without a unit.
func ParseDuration(text string) (time.Duration, error) {
	rest := strings.ToLower(strings.TrimSpace(text))
	if rest == "0" {
		return 0, nil
	}
	if _, err := strconv.ParseUint(rest, 10, 64); err == nil {
		return 0, fmt.Errorf(`%s needs a unit; write "%[1]sms" or "%[1]ss"`, rest)
	}
	var total float64
	for first := true; first || rest != ""; first = false {
		match := quantity.FindStringSubmatch(rest)
		if match == nil || timeUnits[match[2]] == 0 {
			return 0, fmt.Errorf(`%q is not a length of time; write it like "500ms", "30s", "5m" or "1h30m"`, text)
		}
		number, _ := strconv.ParseFloat(strings.ReplaceAll(match[1], "_", ""), 64)
		total += number * float64(timeUnits[match[2]])
		rest = rest[len(match[0]):]
	}
	if total >= math.MaxInt64 {
		return 0, fmt.Errorf("%q is too long", text)
	}
	return time.Duration(math.Round(total)), nil
}

// formatDuration leaves out the zero parts that Duration.String prints: 1h, not 1h0m0s.
func formatDuration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}
