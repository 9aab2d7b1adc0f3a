package recall

import (
	"context"
	"slices"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/operate"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// retainedTurn is how many topics are looked at each time that the lock is held.
const retainedTurn = 2048

// eachRetained visits, under the lock and in the order of their names, the retained messages of the topics that a
// pattern covers and that the user has a right to, until visit returns false. It waits for what visit records.
func (r *Reader) eachRetained(ctx context.Context, pattern string, right access.Right, visit func(topic string, ref fsm.Ref) bool) error {
	d := message.ParseDestination(pattern)
	if d.Name == pattern {
		d.Kind = message.Topic // Nothing else has retained messages.
	}
	if err := routing.CheckPattern(d); err != nil {
		return err
	}
	if d.Kind != message.Topic {
		return refusal.BadDestination.Errorf("only topics have retained messages, and %.200q is none", pattern)
	}
	if err := r.Session().Require(right, d); err != nil && !d.IsPattern() {
		return err
	}
	search, more := fsm.RetainedSearch{Pattern: d.Name}, true
	for more && !search.Done() {
		err := r.Session().DoAndWait(func(w commit.Waiter) error {
			before := r.Term.Last()
			search.Continue(r.Term.State, retainedTurn, func(topic string, ref fsm.Ref) bool {
				more = !d.Covers(routing.Topic(topic)) || r.Session().Require(right, routing.Topic(topic)) != nil || visit(topic, ref)
				return more
			})
			if r.Term.Last() == before {
				return ctx.Err()
			}
			return w.AwaitAll(ctx)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// Retained shows visit a page of retained messages, and returns the topic behind which the next page starts.
func (r *Reader) Retained(ctx context.Context, ask report.Browse, visit func(*report.Stored)) (next string, err error) {
	var refs []fsm.Ref
	var topics []string
	rest := map[fsm.MessageID]int64{}
	err = r.eachRetained(ctx, ask.Destination, access.Read, func(topic string, ref fsm.Ref) bool {
		if len(refs) == max(ask.Limit, 1) {
			next = topics[len(topics)-1]
		} else if topic > ask.After {
			refs, topics = append(refs, ref), append(topics, topic)
			rest[ref.ID] = r.Term.State.Size(&ref) - int64(ref.Blob.Size)
		}
		return next == ""
	})
	if err != nil {
		return "", err
	}
	return next, r.Reader.Each(nil, refs, func(ref *fsm.Ref, m *message.Message) {
		m.Destination = routing.Topic(topics[slices.IndexFunc(refs, func(other fsm.Ref) bool { return other.ID == ref.ID })])
		visit(&report.Stored{ID: operate.FormatID(ref.ID), State: report.StateWaiting, Message: m, BodySize: int64(len(m.Body)) + rest[ref.ID]})
	})
}

// DeleteRetained deletes the retained messages of the topics that a pattern covers, and counts them.
func (r *Reader) DeleteRetained(ctx context.Context, pattern string, dryRun bool) (deleted int64, err error) {
	err = r.eachRetained(ctx, pattern, access.Admin, func(topic string, _ fsm.Ref) bool {
		if deleted++; !dryRun {
			r.Session().Record(len(topic)).ClearRetained(topic)
			r.Publisher.Retained.Changing(topic, r.Term.Last())
		}
		return true
	})
	if err == nil {
		err = r.Session().Sync(ctx)
	}
	return deleted, err
}
