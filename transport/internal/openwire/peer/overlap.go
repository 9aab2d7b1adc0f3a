package peer

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm/message"
)

// Overlap reports whether some name matches both.
func Overlap(a, b message.Destination) bool {
	if !a.IsPattern() || !b.IsPattern() || a.Kind != b.Kind {
		return a.Covers(b) || b.Covers(a)
	}
	x, y := strings.Split(a.Name, "."), strings.Split(b.Name, ".")
	for ; len(x) > 0 && len(y) > 0; x, y = x[1:], y[1:] {
		if x[0] == ">" || y[0] == ">" {
			return true
		}
		if x[0] != y[0] && x[0] != "*" && y[0] != "*" {
			return false
		}
	}
	rest := slices.Concat(x, y)
	return len(rest) == 0 || rest[0] == ">"
}
