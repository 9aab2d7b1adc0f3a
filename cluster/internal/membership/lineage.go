package membership

import (
	"github.com/ferrymq/ferry/cluster/internal/journal"
	"github.com/ferrymq/ferry/fsm"
)

// Fork is the start of a generation: the point at which standbys went on without the main site.
// After it the two logs differ, and the same address names different bodies.
type Fork struct {
	// Generation is when that was, in Unix milliseconds. Of two generations the later one counts.
	Generation int64 `json:"generation"`
	// End is the last entry that it took over, and Committed one that is sure to be in both logs.
	End       journal.Position `json:"end"`
	Committed uint64           `json:"committed"`
	// LastMessage is the id of the newest message that it took over.
	LastMessage fsm.MessageID `json:"lastMessage"`
	// Members is its first configuration.
	Members Members `json:"members"`
}

// Lineage is the forks that led to a generation, the oldest first. That of a cluster which was never forced is empty.
type Lineage []Fork

// Latest returns the fork with which the generation began, or the zero one.
func (l Lineage) Latest() Fork {
	if len(l) == 0 {
		return Fork{}
	}
	return l[len(l)-1]
}

// Generation names the generation. The first is 0.
func (l Lineage) Generation() int64 { return l.Latest().Generation }

// Follows reports whether this generation was forked straight from the other.
func (l Lineage) Follows(other Lineage) bool {
	return len(l) == len(other)+1 && l[:len(other)].Generation() == other.Generation()
}

// Parting returns the fork at which the logs of this generation and of a later one came apart.
func (l Lineage) Parting(later Lineage) Fork {
	shared := 0
	for shared < min(len(l), len(later)-1) && l[shared].Generation == later[shared].Generation {
		shared++
	}
	if shared < len(l) && l[shared].End.Compare(later[shared].End) < 0 {
		return l[shared]
	}
	return later[shared]
}
