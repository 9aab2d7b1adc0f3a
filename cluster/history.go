package cluster

import "github.com/ferrymq/ferry/cluster/internal/history"

// History is what a node has recorded of its messages, and of who did what. docs/history.md describes it.
type History struct{ recorder *history.Recorder }

// The types in which a History is asked and answers.
type (
	// EventStore holds events in the order of the log.
	EventStore = history.Store
	// EventQuery picks events.
	EventQuery = history.Query
	// Event is something that happened.
	Event = history.Event
	// EventPosition is where an Event is kept.
	EventPosition = history.Position
)

// History returns the history of the node that leads. None of its methods needs the lock.
func (t *Term) History() History { return History{t.replica.recorder} }

// Messages returns the events of messages, up to the last entry that has been applied. It waits for the disk.
func (h History) Messages() *EventStore {
	h.recorder.CatchUp()
	return h.recorder.Messages
}

// Audit is Messages for who did what.
func (h History) Audit() *EventStore {
	h.recorder.CatchUp()
	return h.recorder.Audit
}

// HistoryStatus is the state of a node's history of messages.
type HistoryStatus struct {
	Size int64
	// Since is when it begins, in Unix milliseconds, or zero if it is empty.
	Since int64
	Gaps  int
	// Copying means that the node has yet to fetch what it lacks from the others.
	Copying bool
	// ShortOfSpace means that it has given way to a disk that is filling up.
	ShortOfSpace bool
}

// Status returns the state of the history.
func (h History) Status() HistoryStatus {
	since, gaps := h.recorder.Messages.Coverage()
	return HistoryStatus{h.recorder.Messages.Size(), since, len(gaps), h.recorder.Copying(), h.recorder.ShortOfSpace()}
}

// HistoryStatus returns the state of this node's history, which is empty until it is a member.
func (n *Node) HistoryStatus() HistoryStatus {
	if r := n.replica.Load(); r != nil {
		return History{r.recorder}.Status()
	}
	return HistoryStatus{}
}
