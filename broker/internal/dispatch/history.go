package dispatch

import (
	"net/url"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/fsm"
)

// Every node records what happens in a queue that has a history. The leader says which queues do, and who caused what.

const (
	// SubscriptionPrefix starts the name by which operators know a durable subscription.
	SubscriptionPrefix = "subscription://"

	// maxPlaceName bounds what each event says of its queue.
	maxPlaceName = 4096
	rulesRecheck = time.Second
)

// histories is what the queues of a Dispatcher share of that.
type histories struct {
	size    int64               // the limit that was last recorded in this term
	waiting map[*Queue]struct{} // for version 2 of the rules
	recheck commit.Alarm
}

// AdminName returns the name by which operators know the queue.
func (q *Queue) AdminName() string {
	if q.Role == fsm.Subscription {
		return SubscriptionPrefix + url.PathEscape(q.Owner) + "/" + url.PathEscape(q.Name)
	}
	return q.Destination.String()
}

// PlaceName cuts an AdminName to what the history holds.
func PlaceName(name string) string {
	return strings.ToValidUTF8(name[:min(len(name), maxPlaceName)], "")
}

// Place returns the queue's history settings as last proposed, or nil if it has none.
func (q *Queue) Place() *fsm.Place { return q.place }

// followHistoryPolicy records any change in whether, how long or under what name the queue's events are kept.
func (q *Queue) followHistoryPolicy() {
	d, limits := q.dispatcher, q.dispatcher.settings.Limits()
	keep := q.Policy.HistoryWithin(limits).Milliseconds()
	if keep == 0 && q.place == nil {
		return
	}
	if err := q.term.NeedRules(2); err != nil {
		d.awaitRules(q, err)
		return
	}
	if keep > 0 && d.histories.size != limits.MaxHistorySize {
		d.histories.size = limits.MaxHistorySize
		q.term.Record(0).LimitHistory(limits.MaxHistorySize)
	}
	place := &fsm.Place{Name: PlaceName(q.AdminName()), Keep: keep, Since: q.term.Now()}
	if q.place != nil {
		if place.Since = q.place.Since; *place == *q.place {
			return
		}
	}
	q.term.Record(len(place.Name)).KeepHistory(q.ID, place.Name, keep)
	if q.place = place; keep == 0 {
		q.place = nil
	}
}

func (d *Dispatcher) awaitRules(q *Queue, why error) {
	h := &d.histories
	if h.waiting == nil {
		h.waiting = map[*Queue]struct{}{}
		d.term.Logger.Warn("no history is kept yet", "reason", why)
	}
	h.waiting[q] = struct{}{}
	d.term.Schedule(&h.recheck, rulesRecheck, func() {
		for q := range h.waiting {
			if delete(h.waiting, q); !q.dropped {
				q.followHistoryPolicy()
			}
			if _, still := h.waiting[q]; still {
				return // and so do the others
			}
		}
	})
}

func (q *Queue) explainAccepted(stage fsm.StageID, by *caller.Caller) {
	switch {
	case q.place == nil:
	case by != nil && by.IsBridge():
		q.Explain(stage, fsm.Forwarded, by, strings.TrimPrefix(by.ClientID, caller.BridgePrefix))
	default:
		q.Explain(stage, fsm.Acknowledged, by, "")
	}
}

func (q *Queue) explainDiscarded(stage fsm.StageID, by *caller.Caller, reason string) {
	if by == nil && reason == ExpiredReason {
		q.Explain(stage, fsm.Expired, nil, "")
	} else {
		q.Explain(stage, fsm.Discarded, by, reason)
	}
}

// Explain says who causes the queue's next record, and why. The caller is nil if it is the broker itself.
func (q *Queue) Explain(stage fsm.StageID, why fsm.Why, by *caller.Caller, detail string) {
	if q.place != nil {
		cause := fsm.Cause{Why: why, By: by.Signature(), Detail: strings.ToValidUTF8(detail[:min(len(detail), maxReasonLength)], "")}
		q.term.Record(len(cause.By) + len(cause.Detail)).In(stage).Because(cause)
	}
}
