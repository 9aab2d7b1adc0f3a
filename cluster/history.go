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
	// EventFetcher reads events with their bodies.
	EventFetcher = history.Fetcher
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

// HistoryState says why a node lacks history that the others may have. It is empty if it does not.
type HistoryState string

// The states of a node's history.
const (
	HistoryCopying      HistoryState = "copying"        // from the members that it can reach
	HistoryShortOfSpace HistoryState = "short-of-space" // so it has given way
)

// State never waits.
func (h History) State() HistoryState {
	switch {
	case h.recorder.ShortOfSpace():
		return HistoryShortOfSpace
	case h.recorder.Copying():
		return HistoryCopying
	}
	return ""
}

// HistoryStatus is what a node's history of messages holds.
type HistoryStatus struct {
	Size int64
	// Since is when it begins, in Unix milliseconds, or zero if it is empty.
	Since int64
	Gaps  int
}

// HistoryStatus describes this node's history, which is empty until it is a member. It may wait for the disk.
func (n *Node) HistoryStatus() HistoryStatus {
	r := n.replica.Load()
	if r == nil {
		return HistoryStatus{}
	}
	since, gaps := r.recorder.Messages.Coverage(r.now().UnixMilli())
	return HistoryStatus{r.recorder.Messages.Size(), since, len(gaps)}
}
