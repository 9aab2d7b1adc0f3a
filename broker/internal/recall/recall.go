// Package recall answers an operator from what has happened to messages: it traces, rewinds, exports and erases them.
// Its exported methods take the lock themselves, and never read the disk with it. broker.Admin explains each.
package recall

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/operate"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/internal/routing"
	"github.com/ferrymq/ferry/broker/internal/stored"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/fsm/selector"
)

// Archive is what the operators of one term share.
type Archive struct {
	History cluster.History

	// resending is held by a rewind or an import, since each has to see all that the last one did.
	resending sync.Mutex
	tails     map[*tail]struct{}
}

// Reader is an Archive as one operator may see and change it.
type Reader struct {
	*operate.Operator
	archive *Archive
}

// For returns an operator's Reader.
func (a *Archive) For(o *operate.Operator) *Reader { return &Reader{o, a} }

// search is a report.Search that has been checked.
type search struct {
	reader   *Reader
	query    cluster.EventQuery
	pattern  message.Destination // unless the query names a place
	selector *selector.Selector
	rights   []access.Right
	now      int64
	// deadLetters counts those that eachDeparture has passed by.
	deadLetters int64

	// Events come in runs from one place, so the last decision is kept.
	lastPlace string
	lastMay   bool
}

func (r *Reader) newSearch(ask *report.Search, rights ...access.Right) (s *search, err error) {
	s = &search{reader: r, rights: rights, now: r.Term.Now()}
	s.query.CorrelationID, s.query.Since, s.query.Until = ask.CorrelationID, millis(ask.Since), millis(ask.Until)
	if ask.MessageID != "" {
		s.query.IDs = []string{ask.MessageID}
	}
	if s.query.Until != 0 && s.query.Until < s.query.Since {
		return nil, refusal.Invalid.Errorf("the span of time ends before it begins")
	}
	if s.selector, err = selector.Parse(ask.Selector); err != nil {
		return nil, refusal.BadSelector.Errorf("%v", err)
	}
	return s, s.narrow(ask.Destination)
}

func (s *search) narrow(name string) error {
	if name == "" {
		return nil
	}
	if strings.HasPrefix(name, dispatch.SubscriptionPrefix) {
		s.reader.Term.Do(func() {
			if q, err := s.reader.FindQueue(name, false); err == nil {
				name = q.AdminName() // however it was escaped
			}
		})
		s.query.Place = dispatch.PlaceName(name)
		return nil
	}
	d := message.ParseDestination(name)
	if err := routing.CheckPattern(d); err != nil {
		return err
	}
	if d.IsPattern() || d.Kind == message.Topic {
		s.pattern = d
	} else {
		s.query.Place = dispatch.PlaceName(d.String())
	}
	for _, right := range s.rights {
		if err := s.reader.Session().Require(right, d); err != nil && !d.IsPattern() {
			return err
		}
	}
	return nil
}

// each visits the events that the search picks and that its user may know of.
func (s *search) each(ctx context.Context, store *cluster.EventStore, visit func(*cluster.Event) error) error {
	return store.Search(ctx, s.query, func(e *cluster.Event) error {
		if e.Kind == fsm.HistoryBegan || e.Expired(s.now) || !s.allows(e) {
			return nil
		}
		if present(e); !s.covers(e.Place, &e.Message) || !s.selector.Matches(&e.Message, e.Deliveries) {
			return nil
		}
		return visit(e)
	})
}

func (s *search) covers(place string, m *message.Message) bool {
	if s.pattern.IsZero() {
		return true
	}
	for _, d := range guardsOf(place, m) {
		if s.pattern.Covers(d) {
			return true
		}
	}
	return false
}

// allows reports whether the user has the search's rights to the place of an event.
func (s *search) allows(e *cluster.Event) bool {
	session, shared := s.reader.Session(), !strings.HasPrefix(e.Place, dispatch.SubscriptionPrefix)
	if shared && e.Place == s.lastPlace && e.Place != "" {
		return s.lastMay
	}
	may := true
	for _, d := range guardsOf(e.Place, &e.Message) {
		for _, right := range s.rights {
			// Whose a temporary destination was is not kept.
			may = may && (session.User.MayOperate() || !d.Kind.IsTemporary() && session.Require(right, d) == nil)
		}
	}
	if shared {
		s.lastPlace, s.lastMay = strings.Clone(e.Place), may
	}
	return may
}

// guardsOf returns the destinations whose rights apply to a message in a place: for a subscription, where it was sent.
func guardsOf(place string, m *message.Message) []message.Destination {
	if strings.HasPrefix(place, dispatch.SubscriptionPrefix) {
		return m.Destination.Parts()
	}
	return []message.Destination{message.ParseDestination(place)}
}

// present makes an event's message the one that consumers saw.
func present(e *cluster.Event) {
	if e.Flags&fsm.Fired != 0 {
		stored.PresentFired(&e.Message, &fsm.Ref{ID: e.ID}, false)
	}
}

func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return max(t.UnixMilli(), 1)
}

func timeOf(millis int64) time.Time { return time.UnixMilli(millis).UTC() }
