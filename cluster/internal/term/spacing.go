package term

import "time"

const (
	// spacingsPerCommit is how many batches share the time of one commit. A sender waits for the next for an eighth of that at most.
	spacingsPerCommit = 8
	// minSpacing is about the processor time that the nodes spend on a batch, however small.
	minSpacing = 400 * time.Microsecond
)

// spacing says how batches follow each other over a distance, so that none waits out the round trip of the one before.
type spacing struct {
	gap time.Duration // from one proposal to the next
	// overlapping is how many batches can go out during a round trip. On one machine or a quick network that is none.
	overlapping int
}

// spacingFor leaves a sync between two batches, since they would only queue for the disks.
func spacingFor(roundTrip, sync time.Duration) spacing {
	gap := max((roundTrip+sync)/spacingsPerCommit, sync, minSpacing)
	return spacing{gap, int(roundTrip / gap)}
}
