package recall

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/fsm/message"
)

// listTurn is how many queues are looked at each time that the lock is held.
const listTurn = 1024

// eachQueue visits, under the lock, the queues within the search that its user has the rights to.
func (s *search) eachQueue(visit func(*dispatch.Queue)) {
	var queues []*dispatch.Queue
	r := s.reader
	r.Term.Do(func() {
		if s.query.Place == "" {
			queues = r.Catalog.All()
			return
		}
		for _, scheduled := range []bool{false, true} {
			if q, err := r.FindQueue(s.query.Place, scheduled, s.rights...); err == nil {
				queues = append(queues, q)
			}
		}
	})
	for turn := range slices.Chunk(queues, listTurn) {
		r.Term.Do(func() {
			for _, q := range turn {
				if !q.Dropped() && s.includes(q) {
					visit(q)
				}
			}
		})
	}
}

func (s *search) includes(q *dispatch.Queue) bool {
	overlaps := func(d message.Destination) bool { return s.pattern.Covers(d) || d.Covers(s.pattern) }
	isFiltered := func(f fsm.Filter) bool { return overlaps(message.Destination{Kind: message.Topic, Name: f.Pattern}) }
	if !s.pattern.IsZero() && !overlaps(q.Origin()) && !slices.ContainsFunc(q.Filters, isFiltered) {
		return false
	}
	for _, right := range s.rights {
		if s.reader.RequireQueue(right, q) != nil || q.Destination.Kind.IsTemporary() && !s.reader.Session().ActsFor(q.User) {
			return false
		}
	}
	return true
}

// coverage says for what span the search is complete, in all the destinations within it that have a history.
func (s *search) coverage(store *cluster.EventStore) report.Coverage {
	var from int64
	var kept, unkept int
	s.eachQueue(func(q *dispatch.Queue) {
		switch p := q.Place(); {
		case q.Role == fsm.Schedule:
		case p == nil:
			unkept++
		case s.query.Place != "":
			kept, from = kept+1, max(from, s.now-p.Keep, p.Since)
		default: // Each that was made later would shorten the span, though it has its whole past.
			kept, from = kept+1, max(from, s.now-p.Keep)
		}
	})
	c := coverageOf(store, max(from, s.query.Since), s.until(), s.now)
	notes := []string{c.Note}
	switch {
	case unkept > 0 && kept == 0:
		notes = append(notes, `No history is kept here. A policy's "history" turns it on.`)
		c.Period, c.Gaps = report.Period{}, nil
	case kept == 0 && s.query.Place != "":
		notes = append(notes, "No destination has that name now.")
	case unkept > 0:
		notes = append(notes, fmt.Sprintf("%d of the %d destinations keep no history.", unkept, kept+unkept))
	}
	switch s.reader.archive.History.State() {
	case cluster.HistoryShortOfSpace:
		notes = append(notes, "The leader's disk is short of space, so it keeps no history for now.")
	case cluster.HistoryCopying:
		notes = append(notes, "The leader is still copying older history from the other nodes.")
	}
	c.Note = strings.TrimSpace(strings.Join(notes, " "))
	return c
}

func (s *search) until() int64 {
	if s.query.Until == 0 {
		return s.now
	}
	return min(s.query.Until, s.now)
}

// coverageOf returns what a store holds of a span.
func coverageOf(store *cluster.EventStore, from, to, now int64) (c report.Coverage) {
	since, gaps := store.Coverage(now)
	if since > now {
		c.Note = "A leader's clock was or is wrong, so events may be lacking up to " + timeOf(since).Format(time.RFC3339) + "."
	}
	if from = max(from, since); since == 0 || from > to {
		return c
	}
	c.Period = report.Period{From: timeOf(from), To: timeOf(to)}
	for _, gap := range gaps {
		if gap.To >= from && gap.From <= to {
			c.Gaps = append(c.Gaps, report.Period{From: timeOf(max(gap.From, from)), To: timeOf(min(gap.To, to))})
		}
	}
	return c
}

// recheck takes from an answer's coverage what the store has lost while it was searched.
func recheck(c *report.Coverage, store *cluster.EventStore, now int64) {
	if c.From.IsZero() {
		return
	}
	left := coverageOf(store, millis(c.From), millis(c.To), now)
	for _, gap := range c.Gaps {
		if !slices.Contains(left.Gaps, gap) && !left.From.IsZero() && !gap.To.Before(left.From) && !gap.From.After(left.To) {
			left.Gaps = append(left.Gaps, gap)
		}
	}
	c.Period, c.Gaps = left.Period, left.Gaps
}
