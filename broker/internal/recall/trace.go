package recall

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/operate"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	defaultStories = 20
	maxStories     = 1000
	// maxSearchTime makes a search that has to read everything answer with what it has.
	maxSearchTime = 20 * time.Second
	waitingPage   = 1024
)

var errEnough = errors.New("enough has been found")

// tracing gathers stories, by their messages' ids.
type tracing struct {
	*search
	limit    int
	deadline time.Time
	stories  map[string]*story
	order    []*story
}

// Trace tells the stories of the messages that a search picks.
func (r *Reader) Trace(ctx context.Context, ask report.Search) (report.Trace, error) {
	answer := report.Trace{Stories: []report.Story{}}
	if ask.MessageID == "" && ask.CorrelationID == "" && strings.TrimSpace(ask.Selector) == "" {
		return answer, refusal.Invalid.Errorf("say which messages to trace: by id, by correlation id or by selector")
	}
	s, err := r.newSearch(&ask, access.Read)
	if err != nil {
		return answer, err
	}
	t := &tracing{search: s, limit: min(cmp.Or(ask.Limit, defaultStories), maxStories), deadline: time.Now().Add(maxSearchTime), stories: map[string]*story{}}
	store := r.archive.History.Messages()
	answer.Covers = s.coverage(store)
	reached, err := t.find(ctx, store)
	if answer.More = errors.Is(err, errEnough); answer.More {
		answer.Covers.To = timeOf(reached)
	} else if err == nil {
		err = t.findUnrecorded(ctx, store)
		answer.More = errors.Is(err, errEnough)
	}
	if err != nil && !answer.More {
		return answer, err
	}
	if err := t.tell(ctx, store); err != nil {
		return answer, err
	}
	recheck(&answer.Covers, store, s.now)
	r.locate(t.order)
	for _, found := range t.order {
		answer.Stories = append(answer.Stories, found.Story)
	}
	return answer, nil
}

// find notes the messages that have an event in the search. If it stops early it returns the time that it had reached.
func (t *tracing) find(ctx context.Context, store *cluster.EventStore) (reached int64, err error) {
	ctx, cancel := context.WithDeadlineCause(ctx, t.deadline, errEnough)
	defer cancel()
	wanted := t.selector
	t.selector, reached = nil, t.query.Since // so that reached moves on with events that do not match
	err = t.each(ctx, store, func(e *cluster.Event) error {
		if reached = e.Time; wanted.Matches(&e.Message, e.Deliveries) {
			_, err := t.storyOf(&e.Message)
			return err
		}
		return nil
	})
	if t.selector = wanted; errors.Is(err, context.DeadlineExceeded) {
		err = context.Cause(ctx)
	}
	return reached, err
}

func (t *tracing) storyOf(m *message.Message) (*story, error) {
	id := m.MessageID()
	if found := t.stories[id]; found != nil {
		return found, nil
	}
	if len(t.order) == t.limit {
		return nil, errEnough
	}
	found := &story{Story: report.Story{MessageID: strings.Clone(id)}, copies: map[copyKey]bool{}}
	t.stories[found.MessageID], t.order = found, append(t.order, found)
	return found, nil
}

// findUnrecorded looks through the waiting messages that arrived before the history begins.
// In a destination that is named and keeps none, that is all of them.
func (t *tracing) findUnrecorded(ctx context.Context, store *cluster.EventStore) error {
	since, _ := store.Coverage(t.now)
	before := map[*dispatch.Queue]int64{}
	t.eachQueue(func(q *dispatch.Queue) {
		if p := q.Place(); p != nil && q.Messages().Len() > 0 {
			before[q] = max(cmp.Or(since, t.now), p.Since, t.now-p.Keep)
		} else if p == nil && t.query.Place != "" {
			before[q] = t.now + time.Second.Milliseconds()
		}
	})
	for q, moment := range before {
		if err := t.findWaiting(ctx, q, fsm.MessageID(0).Next(moment, 0)); err != nil {
			return err
		}
	}
	return nil
}

func (t *tracing) findWaiting(ctx context.Context, q *dispatch.Queue, last fsm.MessageID) (failed error) {
	r := t.reader
	for after := fsm.MessageID(0); ; {
		var refs []fsm.Ref
		var place string
		r.Term.Do(func() { refs, place = operate.Page(q, after, last, waitingPage), dispatch.PlaceName(q.AdminName()) })
		if len(refs) == 0 {
			return nil
		}
		after = refs[len(refs)-1].ID
		err := r.Reader.Each(q.Source(), refs, func(ref *fsm.Ref, m *message.Message) {
			if failed != nil || !t.picksWaiting(place, ref, m) {
				return
			}
			var found *story
			if found, failed = t.storyOf(m); failed == nil {
				found.add(&cluster.Event{
					Kind: fsm.Arrived, Scheduled: q.Source().Role == fsm.Schedule, Time: ref.ID.Time(), ID: ref.ID,
					Place: place, Message: *m, BodySize: int64(len(m.Body)),
				})
			}
		})
		if err = cmp.Or(failed, err, ctx.Err()); err != nil {
			return err
		}
		if time.Now().After(t.deadline) {
			return errEnough
		}
	}
}

func (s *search) picksWaiting(place string, ref *fsm.Ref, m *message.Message) bool {
	q, arrived := &s.query, ref.ID.Time()
	return (len(q.IDs) == 0 || q.IDs[0] == m.MessageID()) && (q.CorrelationID == "" || q.CorrelationID == m.CorrelationID) &&
		(q.Until == 0 || arrived <= q.Until) && s.covers(place, m) && s.selector.Matches(m, stored.Deliveries(ref))
}

// tell adds all events of the messages that were found, wherever and whenever they were.
func (t *tracing) tell(ctx context.Context, store *cluster.EventStore) error {
	if len(t.order) == 0 {
		return nil
	}
	whole := &search{reader: t.reader, rights: t.rights, now: t.now}
	for id := range t.stories {
		whole.query.IDs = append(whole.query.IDs, id)
	}
	return store.Search(ctx, whole.query, func(e *cluster.Event) error {
		if !whole.allows(e) {
			return nil
		}
		job := t.stories[e.Message.MessageID()] // which a repeating one is, in the schedule
		present(e)
		if found := cmp.Or(t.stories[e.Message.MessageID()], job); found != nil {
			if !e.To.IsZero() && t.reader.Session().Require(access.Read, e.To) != nil {
				e.To = message.Destination{}
			}
			found.add(e)
		}
		return nil
	})
}
