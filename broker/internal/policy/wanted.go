package policy

import (
	"slices"
	"time"

	"github.com/ferrymq/ferry/fsm/message"
)

// uses says which features any policy has, so that one which is off costs a send or a queue no look-up.
type uses struct {
	recovering   []message.Destination
	shortestIdle time.Duration
}

func usesOf(policies []Policy) (u uses) {
	for i := range policies {
		p := &policies[i]
		if p.Recovers() {
			u.recovering = append(u.recovering, p.Match)
		}
		for _, after := range []time.Duration{p.RemoveIdleAfter.Value, p.RemoveOfflineAfter.Value} {
			if after > 0 && (u.shortestIdle == 0 || after < u.shortestIdle) {
				u.shortestIdle = after
			}
		}
	}
	return u
}

// MayRecover reports whether some policy that covers a topic keeps recent messages.
func (s *Settings) MayRecover(topic message.Destination) bool {
	return slices.ContainsFunc(s.current.Load().recovering, func(pattern message.Destination) bool { return pattern.Covers(topic) })
}

// ShortestIdle returns the least time after which a policy removes something unused, or zero if none does.
func (s *Settings) ShortestIdle() time.Duration { return s.current.Load().shortestIdle }

// covers is Destination.Covers, with a pattern for all temporary queues.
func covers(pattern, d message.Destination) bool {
	return pattern.Covers(d) || pattern.Kind.IsTemporary() && pattern.Kind == d.Kind && pattern.Name == ">"
}
