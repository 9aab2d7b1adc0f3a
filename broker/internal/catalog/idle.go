package catalog

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	// offlineNotes has, for each durable subscription that a policy may remove, since when it has had no consumer.
	offlineNotes = "offline"
	// reaperTurn is how many queues the reaper looks at each time it has the lock.
	reaperTurn = 1024
)

// reaper removes the queues and durable subscriptions that nobody has used for as long as their policy allows.
// It goes round only while some policy says so.
type reaper struct {
	// hasProducer keeps a queue that a producer is open on.
	hasProducer func(message.Destination) bool

	alarm   commit.Alarm
	started int64
	round   []*dispatch.Queue // still to look at
	unused  map[*dispatch.Queue]disuse
}

// disuse is since when a queue has been unused, and how much it had been used by then.
type disuse struct {
	since int64
	uses  uint64
}

// KeepForProducers gives the reaper the way to ask for producers.
func (c *Catalog) KeepForProducers(hasProducer func(message.Destination) bool) {
	c.reaper.hasProducer = hasProducer
}

func (c *Catalog) reapLater() {
	shortest := c.settings.ShortestIdle()
	if shortest == 0 {
		c.reaper.round, c.reaper.unused = nil, nil
		return
	}
	if c.reaper.unused == nil {
		c.reaper.started, c.reaper.unused = c.term.Now(), map[*dispatch.Queue]disuse{}
	}
	pause := min(max(shortest/4, 100*time.Millisecond), time.Minute)
	if len(c.reaper.round) > 0 {
		pause = time.Millisecond
	}
	c.term.Schedule(&c.reaper.alarm, pause, c.reap)
}

func (c *Catalog) reap() {
	r := &c.reaper
	if len(r.round) == 0 && r.unused != nil {
		r.round = c.All()
	}
	turn := r.round[:min(len(r.round), reaperTurn)]
	if r.round = r.round[len(turn):]; len(r.round) == 0 {
		r.round = nil
	}
	for _, q := range turn {
		if after := c.allowedDisuse(q); after == 0 {
			delete(r.unused, q)
		} else if c.unusedFor(q) >= after {
			c.term.Logger.Info("removing what nobody has used", "destination", q.String(), "unused_for", after, "messages", q.Messages().Len())
			c.Drop(q)
		}
	}
	c.reapLater()
}

// allowedDisuse returns after how long a queue goes if it stays as it is, or zero.
func (c *Catalog) allowedDisuse(q *dispatch.Queue) time.Duration {
	switch {
	case q.Dropped() || len(q.Attachments()) > 0 || strings.HasPrefix(q.Owner, caller.BridgePrefix):
		return 0
	case q.Role == fsm.Subscription:
		return q.Policy.RemoveOfflineAfter.Value
	case q.Role != fsm.Plain || q.Destination.Kind != message.Queue || q.Policy.RemoveIdleAfter.Value == 0:
		return 0
	case q.Paused || q.Messages().Len() > 0 || q.Inflow.Total(c.term.Committed()).Messages > 0 || c.reaper.hasProducer(q.Destination):
		return 0
	case slices.Contains(c.settings.Routing().Settings().Declared, q.Destination):
		return 0
	default:
		return q.Policy.RemoveIdleAfter.Value
	}
}

func (c *Catalog) unusedFor(q *dispatch.Queue) time.Duration {
	r, now, uses := &c.reaper, c.term.Now(), q.Counters.Attached
	if q.Role == fsm.Plain {
		uses += q.Counters.Stored
	}
	d, known := r.unused[q]
	if !known || d.uses != uses {
		d = disuse{now, uses}
		if q.Role == fsm.Subscription {
			d.since = c.offlineSince(q, now)
		}
		r.unused[q] = d
	}
	if now-r.started < orphanGrace.Milliseconds() {
		d.since = max(d.since, r.started) // Its client may be on its way from the last leader.
	}
	return time.Duration(now-d.since) * time.Millisecond
}

// offlineSince returns what an earlier leader noted, or notes now.
func (c *Catalog) offlineSince(q *dispatch.Queue, now int64) int64 {
	if since, err := strconv.ParseInt(c.term.State.Note(offlineNotes, noteKey(q)), 10, 64); err == nil && q.Counters.Attached == 0 {
		return since
	}
	c.term.Record(0).SetNote(offlineNotes, noteKey(q), strconv.FormatInt(now, 10))
	return now
}

// forgetDisuse is for a queue that gets a consumer, or is deleted.
func (c *Catalog) forgetDisuse(q *dispatch.Queue) {
	_, noted := c.reaper.unused[q]
	delete(c.reaper.unused, q)
	if q.Role == fsm.Subscription && (noted || c.term.State.Note(offlineNotes, noteKey(q)) != "") {
		c.term.Record(0).SetNote(offlineNotes, noteKey(q), "")
	}
}
