package recall

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// passLength bounds memory: the history is read once for each so many messages that are to be put in order.
const passLength = 1 << 20

// departure is a message that left its place, or else the fact that it has been brought back.
type departure struct {
	id      fsm.MessageID
	at      cluster.EventPosition
	rewound bool
}

// visitor gets an event with its whole body, which is in large unless that is nil.
type visitor func(e *cluster.Event, large *memory.Body, rewound bool) error

// eachDeparture visits, in the order in which they were first stored, the messages with a body in the history that left the
// search's place. It also says whether a rewind has brought each to the target, which may be empty.
func (s *search) eachDeparture(ctx context.Context, store *cluster.EventStore, target string, visit visitor) error {
	if s.query.Place == "" {
		return refusal.BadDestination.Errorf("name one queue or durable subscription: a topic or a pattern holds no messages")
	}
	fetcher := store.Fetcher()
	defer fetcher.Close()
	for after, more := fsm.MessageID(0), true; more; {
		var pass []departure
		var err error
		if pass, more, err = s.departuresAfter(ctx, store, target, after); err != nil {
			return err
		}
		for i, d := range pass {
			if after = d.id; d.rewound {
				continue
			}
			var e cluster.Event
			if err := cmp.Or(ctx.Err(), fetcher.FetchStart(d.at, d.id, &e)); err != nil {
				return err
			}
			present(&e)
			presentIn(&e)
			large, err := s.spoolBody(fetcher, &e)
			if err == nil {
				err = visit(&e, large, i > 0 && pass[i-1].id == d.id)
			}
			if large.Release(); err != nil {
				return err
			}
		}
	}
	return nil
}

// spoolBody moves a body of which the fetcher has read only the start to a spool. The caller releases that.
func (s *search) spoolBody(fetcher *cluster.EventFetcher, e *cluster.Event) (*memory.Body, error) {
	if int64(len(e.Message.Body)) >= e.BodySize {
		return nil, nil
	}
	spool := s.reader.Term.Memory.NewSpool()
	spool.Add(e.Message.Body)
	err := fetcher.FetchRest(e, spool.Add)
	e.Message.Body = nil
	body := spool.Body()
	return body, cmp.Or(err, body.Err())
}

// presentIn names the queue that a message was in, as its consumers saw it.
func presentIn(e *cluster.Event) {
	m := &e.Message
	if !e.Origin.IsZero() {
		m.OriginalDestination = e.Origin
	}
	if !strings.HasPrefix(e.Place, dispatch.SubscriptionPrefix) {
		if m.Destination.Kind == message.Topic && m.OriginalDestination.IsZero() && !m.Destination.IsComposite() {
			m.OriginalDestination = m.Destination
		}
		m.Destination = message.ParseDestination(e.Place)
	}
}

// departuresAfter returns the lowest ids after one, with the fact that one was brought back right before it.
func (s *search) departuresAfter(ctx context.Context, store *cluster.EventStore, target string, after fsm.MessageID) (pass []departure, more bool, err error) {
	last := ^fsm.MessageID(0)
	order := func() {
		slices.SortFunc(pass, func(a, b departure) int {
			if a.id == b.id && a.rewound != b.rewound {
				return map[bool]int{true: -1, false: 1}[a.rewound]
			}
			return cmp.Compare(a.id, b.id)
		})
	}
	add := func(d departure) {
		if d.id <= after || d.id > last {
			return
		}
		if pass = append(pass, d); len(pass) == 2*passLength {
			order()
			last, more = pass[passLength].id, true
			pass = slices.DeleteFunc(pass, func(d departure) bool { return d.id > last })
		}
	}
	left := *s
	left.query.Kinds = []fsm.EventKind{fsm.Left}
	err = left.each(ctx, store, func(e *cluster.Event) error {
		if e.HasBody && !e.Scheduled {
			add(departure{id: e.ID, at: e.At})
		} else if after == 0 && e.Why == fsm.DeadLettered {
			s.deadLetters++
		}
		return nil
	})
	if err == nil && target != "" {
		err = store.Search(ctx, cluster.EventQuery{Place: s.query.Place, Kinds: []fsm.EventKind{fsm.Rewound}}, func(e *cluster.Event) error {
			if to, _, _ := strings.Cut(e.Detail, "\x00"); to == target {
				add(departure{id: e.ID, rewound: true})
			}
			return nil
		})
	}
	order()
	return pass, more, err
}
