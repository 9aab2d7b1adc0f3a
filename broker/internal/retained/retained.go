// Package retained finds the message that each topic keeps for its future subscribers.
package retained

import (
	"context"

	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/deque"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/fsm"
)

// Messages is the retained messages, with the changes to them that are not committed yet.
type Messages struct {
	term     *commit.Term
	changing map[string]uint64 // the batch of each topic's last uncommitted change
	changes  deque.Deque[change]
}

type change struct {
	topic string
	batch uint64
}

// New returns a term's Messages.
func New(term *commit.Term) *Messages { return &Messages{term: term, changing: map[string]uint64{}} }

// Changing keeps a Lookup from handing out what a batch replaces. It keeps the memory of topic.
func (r *Messages) Changing(topic string, batch uint64) {
	r.changing[topic] = batch
	r.changes.Push(change{topic, batch})
}

// Applied forgets the changes that are committed.
func (r *Messages) Applied() {
	for r.changes.Len() > 0 && r.changes.Front().batch <= r.term.Committed() {
		if c := r.changes.Pop(); r.changing[c.topic] == c.batch {
			delete(r.changing, c.topic)
		}
	}
}

// Lookup goes through the retained messages of the topics that a pattern matches, a turn at a time.
// It leaves out those that were published after it began, since the subscriber got them as they came.
type Lookup struct {
	messages *Messages
	search   fsm.RetainedSearch
	last     fsm.MessageID
}

// Look begins a Lookup, once the changes that are under way are committed. It keeps the memory of pattern.
func (r *Messages) Look(ctx context.Context, w commit.Waiter, pattern string) (*Lookup, error) {
	if len(r.changing) > 0 {
		if err := w.AwaitAll(ctx); err != nil {
			return nil, err
		}
	}
	return &Lookup{r, fsm.RetainedSearch{Pattern: pattern}, r.term.LastStored()}, nil
}

// Pattern returns what is looked for.
func (l *Lookup) Pattern() string { return l.search.Pattern }

// Done reports whether all the messages have been taken.
func (l *Lookup) Done() bool { return l.search.Done() }

// Continue looks at up to budget topics, and returns how many that were. It stops at a message that take does not
// take, and offers that again the next time.
func (l *Lookup) Continue(budget int, take func(topic string, ref fsm.Ref) bool) (looked int) {
	r := l.messages
	return l.search.Continue(r.term.State, budget, func(topic string, ref fsm.Ref) bool {
		switch {
		case ref.ID > l.last || r.changing[topic] != 0 || !routing.Matches(routing.Topic(l.Pattern()), routing.Topic(topic)):
			return true
		case ref.Deadline != 0 && ref.Deadline <= r.term.Now():
			r.term.Record(len(topic)).ClearRetained(topic)
			return true
		default:
			return take(topic, ref)
		}
	})
}
