package raftx

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/ferrymq/ferry/cluster/internal/membership"
)

// roundTripMemory is how long a quick round trip counts for, at least. At twice that it is forgotten.
const roundTripMemory = 3 * time.Second

const unknownRoundTrip time.Duration = math.MaxInt64

// roundTrips keeps the least of a peer's recent heartbeats, which is the network's share. The others waited for a busy machine.
type roundTrips struct {
	since          time.Time
	newer, earlier time.Duration
}

func (r *roundTrips) note(now time.Time, took time.Duration) {
	switch age := now.Sub(r.since); {
	case age > 2*roundTripMemory:
		*r = roundTrips{now, took, took}
	case age > roundTripMemory:
		*r = roundTrips{now, took, r.newer}
	default:
		r.newer = min(r.newer, took)
	}
}

func (r *roundTrips) least(now time.Time) time.Duration {
	if now.Sub(r.since) > 2*roundTripMemory {
		return unknownRoundTrip
	}
	return min(r.newer, r.earlier)
}

// majorityRoundTrip returns the round trip within which enough of the other voters answer, or 0 if that is not known.
func majorityRoundTrip(others []time.Duration) time.Duration {
	slices.SortFunc(others, cmp.Compare)
	if needed := membership.Majority(len(others)+1) - 1; needed > 0 && others[needed-1] != unknownRoundTrip {
		return others[needed-1]
	}
	return 0
}

func (t *transport) reviewRoundTrip(members membership.Members) {
	var others []time.Duration
	for _, m := range members {
		if m.Voter && m.ID != t.ID {
			p := t.peer(m.ID)
			p.mu.Lock()
			others = append(others, p.roundTrips.least(time.Now()))
			p.mu.Unlock()
		}
	}
	t.roundTrip.Store(int64(majorityRoundTrip(others)))
}

// RoundTrip returns how long a commit spends on the network, as of the last ReviewPeers. It is 0 until heartbeats have measured that.
func (r *Raft) RoundTrip() time.Duration { return time.Duration(r.transport.roundTrip.Load()) }
