// Package notice carries what has happened from the part that saw it to the one that publishes advisories.
// The parts only post, so none of them is entered again in the middle of its work.
package notice

import (
	"github.com/ferrymq/ferry/broker/advisory"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// Notice is one thing that has happened.
type Notice struct {
	Kind  advisory.Kinds
	About message.Destination
	// Ended is set if the subject has closed, or was removed.
	Ended bool
	// Subject is the session, consumer, producer or queue, or nil.
	Subject any

	// A notice about a message has it at hand, or has its place in the queue that is the Subject.
	Message  *message.Message
	Ref      fsm.Ref
	WithBody bool
	Owner    string // the user whose temporary destination it is
	// Consumer is the one that a message went to, or was discarded for.
	Consumer any
	Count    int
	Cause    string // of a failure
}

// Board holds notices until the lock is about to be released. The zero value wants none.
type Board struct {
	Wanted advisory.Kinds

	posted []Notice
	staged map[fsm.StageID][]Notice
}

// Wants reports whether anybody listens to one of the kinds. It is all that a notice costs otherwise.
func (b *Board) Wants(kinds advisory.Kinds) bool { return b.Wanted&kinds != 0 }

// Post keeps the memory of n. With a stage, the notice counts only once that commits.
func (b *Board) Post(n *Notice, stage fsm.StageID) {
	if stage == 0 {
		b.posted = append(b.posted, *n)
		return
	}
	if b.staged == nil {
		b.staged = map[fsm.StageID][]Notice{}
	}
	b.staged[stage] = append(b.staged[stage], *n)
}

// EndStage posts or forgets the notices of a stage.
func (b *Board) EndStage(stage fsm.StageID, committed bool) {
	if len(b.staged) == 0 {
		return
	}
	if committed {
		b.posted = append(b.posted, b.staged[stage]...)
	}
	delete(b.staged, stage)
}

// Take empties the board.
func (b *Board) Take() (posted []Notice) {
	if len(b.posted) > 0 {
		posted, b.posted = b.posted, nil
	}
	return posted
}
