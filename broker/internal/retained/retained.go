// Package retained finds the message that each topic keeps for its future subscribers.
package retained

import (
	"context"
	"maps"

	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/fsm"
)

// Messages is the retained messages, with the changes to them that are not committed yet.
type Messages struct {
	term     *commit.Term
	changing map[string]uint64 // the batch of each topic's uncommitted change
}

// New returns a term's Messages.
func New(term *commit.Term) *Messages { return &Messages{term, map[string]uint64{}} }

// Changing keeps Each from handing out what a batch replaces. It keeps the memory of topic.
func (r *Messages) Changing(topic string, batch uint64) { r.changing[topic] = batch }

// Applied forgets the changes that are committed.
func (r *Messages) Applied() {
	if len(r.changing) > 0 {
		maps.DeleteFunc(r.changing, func(_ string, batch uint64) bool { return batch <= r.term.Committed() })
	}
}

// Each visits the retained messages of the topics that a pattern matches, once the changes that are under way are committed.
func (r *Messages) Each(ctx context.Context, w commit.Waiter, pattern string, visit func(topic string, ref fsm.Ref)) error {
	if len(r.changing) > 0 {
		if err := w.AwaitAll(ctx); err != nil {
			return err
		}
	}
	if !routing.Topic(pattern).IsPattern() {
		if ref, ok := r.term.State.RetainedOn(pattern); ok && r.isCurrent(pattern, &ref) {
			visit(pattern, ref)
		}
		return nil
	}
	for topic, ref := range r.term.State.Retained() {
		if routing.Matches(routing.Topic(pattern), routing.Topic(topic)) && r.isCurrent(topic, &ref) {
			visit(topic, ref)
		}
	}
	return nil
}

// isCurrent also clears a message that has expired.
func (r *Messages) isCurrent(topic string, ref *fsm.Ref) bool {
	switch {
	case r.changing[topic] != 0: // The subscriber has got the newer one as it was published.
		return false
	case ref.Deadline != 0 && ref.Deadline <= r.term.Now():
		r.term.Record(len(topic)).ClearRetained(topic)
		return false
	default:
		return true
	}
}
