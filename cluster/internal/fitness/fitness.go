// Package fitness holds the one value that says whether a node may vote, lead or serve.
package fitness

import (
	"sync/atomic"

	"github.com/ferrymq/ferry/cluster/internal/journal"
)

// Handicap is a set of reasons for which a node must hold back.
type Handicap uint32

// The handicaps, and what each rules out.
const (
	// DiskHung rules out all part in Raft, so that to the others the node is a dead one.
	DiskHung Handicap = 1 << iota
	// LacksBodies rules out voting, leading and serving, while a live body is damaged and cannot be fetched.
	LacksBodies
	// MayLackEntries rules out helping any log to lead that is below the floor, the node's own included.
	MayLackEntries
	// Retiring rules out leading and beginning a term. The node is shutting down, and still votes.
	Retiring
	// Unchecked rules out beginning a term, until the node has asked whether the standby site has taken over.
	Unchecked
)

// Fitness is a node's handicaps. It is safe for concurrent use, and never blocks.
type Fitness struct {
	handicaps atomic.Uint32
	floor     atomic.Pointer[journal.Position]
	changed   func()
}

// New returns a fitness without handicaps. changed is called after each change, and must not block.
func New(changed func()) *Fitness { return &Fitness{changed: changed} }

// Set adds or lifts one handicap, and reports whether that was a change.
func (f *Fitness) Set(h Handicap, on bool) (changed bool) {
	if on {
		changed = f.handicaps.Or(uint32(h))&uint32(h) == 0
	} else {
		changed = f.handicaps.And(^uint32(h))&uint32(h) != 0
	}
	if changed {
		f.changed()
	}
	return changed
}

// Has reports whether the node has any of the handicaps.
func (f *Fitness) Has(h Handicap) bool { return Handicap(f.handicaps.Load())&h != 0 }

// SetFloor names the least log that is sure to hold what the node may lack, or nil if that is not known.
func (f *Fitness) SetFloor(floor *journal.Position) { f.floor.Store(floor) }

// Sound reports whether the node holds all that it ever confirmed, on a disk that works.
func (f *Fitness) Sound() bool { return !f.Has(DiskHung | LacksBodies | MayLackEntries) }

// MayVoteFor reports whether the node may help to elect a candidate with that log.
func (f *Fitness) MayVoteFor(candidate journal.Position) bool {
	if f.Has(DiskHung | LacksBodies) {
		return false
	}
	floor := f.floor.Load()
	return !f.Has(MayLackEntries) || floor != nil && candidate.Compare(*floor) >= 0
}

// MayLead reports whether the node, whose log ends there, may stand for election.
func (f *Fitness) MayLead(own journal.Position) bool { return !f.Has(Retiring) && f.MayVoteFor(own) }

// Fault says why a term that is being served must end at once, or is empty.
func (f *Fitness) Fault() string {
	switch {
	case f.Has(DiskHung):
		return "its disk does not answer"
	case f.Has(LacksBodies):
		return "it lacks stored messages"
	}
	return ""
}

// Obstacle says why a node that has been elected must not begin a term, or is empty.
func (f *Fitness) Obstacle() string {
	if f.Has(Retiring) {
		return "it is shutting down"
	}
	if f.Has(Unchecked) {
		return "it is asking whether the standby site has taken over"
	}
	return f.Fault()
}
