package recall

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// maxErased bounds one erasure, since each node holds the ids while it rewrites its files.
const maxErased = 100_000

// erasure is what is left of a message that is to be erased.
type erasure struct {
	notice      fsm.Notice
	destination message.Destination
	waiting     map[copyKey]bool
}

// Erase removes the events and bodies of the messages that a search picks from the history of every node.
func (r *Reader) Erase(ctx context.Context, ask report.Search, dryRun bool) (result report.Erasure, err error) {
	if ask.MessageID == "" && ask.CorrelationID == "" && strings.TrimSpace(ask.Selector) == "" {
		return result, refusal.Invalid.Errorf("say which messages to erase: by id, by correlation id or by selector")
	}
	s, err := r.newSearch(&ask, access.Read, access.Admin)
	if err != nil {
		return result, err
	}
	store := r.archive.History.Messages()
	result.Covers = s.coverage(store)
	s.now = 0 // What has expired may still be on disk.
	found, err := s.findErasures(ctx, store)
	if err != nil {
		return result, err
	}
	recheck(&result.Covers, store, r.Term.Now())
	for _, e := range found {
		if result.Messages++; slices.Contains(slices.Collect(maps.Values(e.waiting)), true) {
			result.Waiting++
		}
	}
	if dryRun {
		return result, nil
	}
	for turn := range slices.Chunk(slices.Sorted(maps.Keys(found)), pageLength) {
		err := r.Session().DoAndWait(func(w commit.Waiter) error {
			for _, id := range turn {
				e := found[id]
				e.notice.Cause.By = r.Session().Signature()
				header := (&message.Message{ID: id, Destination: e.destination}).AppendHeader(nil)
				r.Term.Record(len(header)+len(e.notice.Place.Name)+len(e.notice.Cause.By)).Notice(&e.notice, header)
			}
			return w.AwaitAll(context.Background())
		})
		if err != nil {
			return result, err
		}
	}
	r.archive.History.Messages() // which has this node do it now
	return result, nil
}

// findErasures refuses a message that also has events where the user lacks the rights, since it is erased everywhere.
func (s *search) findErasures(ctx context.Context, store *cluster.EventStore) (map[string]*erasure, error) {
	found := map[string]*erasure{}
	err := s.each(ctx, store, func(e *cluster.Event) error {
		if id := e.Message.MessageID(); e.Kind != fsm.Erased && found[id] == nil {
			notice := fsm.Notice{Kind: fsm.Erased, Place: fsm.Place{Name: strings.Clone(e.Place)}}
			found[strings.Clone(id)] = &erasure{notice, e.Message.Destination.Clone(), map[copyKey]bool{}}
		}
		if len(found) > maxErased {
			return refusal.LimitReached.Errorf("that is over %d messages, the most for one erasure: narrow the span of time", maxErased)
		}
		return nil
	})
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return found, store.Search(ctx, cluster.EventQuery{IDs: slices.Collect(maps.Keys(found))}, func(e *cluster.Event) error {
		present(e)
		erased := found[e.Message.MessageID()]
		if erased == nil {
			return nil
		}
		if !s.allows(e) {
			return refusal.Forbidden.Errorf("the message %.200s was also in a destination to which user %.100q lacks the read or admin right", e.Message.MessageID(), s.reader.Session().UserName())
		}
		erased.notice.Place.Keep = max(erased.notice.Place.Keep, e.Keep)
		if e.Kind == fsm.Arrived || e.Kind == fsm.Left {
			erased.waiting[copyKey{strings.Clone(e.Place), e.ID, e.Scheduled}] = e.Kind == fsm.Arrived
		}
		return nil
	})
}
