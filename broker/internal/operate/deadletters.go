package operate

import (
	"cmp"
	"context"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm"
)

// maxGroups bounds the groups of one queue's dead letters. Clients choose the reasons.
const maxGroups = 10_000

// Reasons that differ only in their numbers and ids are one reason.
var numbers = regexp.MustCompile(`[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|\d+`)

func patternOf(reason string) string { return numbers.ReplaceAllString(reason, "#") }

// cause is where a dead letter failed, and why.
type cause struct{ origin, reason, pattern string }

// causes works out the causes of one queue's dead letters.
type causes struct {
	*Operator
	known map[fsm.Death]cause
}

// each shows visit the dead letters among refs. It reads the reasons that are on disk, and so is called without the lock.
func (c *causes) each(refs []fsm.Ref, visit func(*fsm.Ref, cause)) error {
	var blobs []fsm.Blob
	for i := range refs {
		if blob, stored := refs[i].Reason(); stored {
			blobs = append(blobs, blob)
		}
	}
	reasons, err := c.Reader.InBackground(blobs)
	if err != nil {
		return c.Reader.Unreadable(err)
	}
	for i := range refs {
		death, dead := refs[i].Death()
		if _, stored := refs[i].Reason(); stored {
			death.Reason, reasons = string(reasons[0]), reasons[1:]
		}
		if dead {
			visit(&refs[i], c.of(death))
		}
	}
	return nil
}

func (c *causes) of(death fsm.Death) cause {
	found, ok := c.known[death]
	if ok {
		return found
	}
	found = cause{death.Origin.String(), death.Reason, patternOf(death.Reason)}
	if death.Origin.IsZero() {
		found.origin = "a removed or hidden subscription"
		c.Term.Do(func() {
			if q := c.Catalog.ByID(death.Queue); q != nil && c.seesQueue(q) {
				found.origin = q.AdminName()
			}
		})
	}
	if c.known == nil || len(c.known) == maxGroups {
		c.known = map[fsm.Death]cause{}
	}
	c.known[death] = found
	return found
}

// among returns the refs that are of one group of dead letters. With no group that is all of them.
func (c *causes) among(refs []fsm.Ref, group report.Group) (matches []fsm.Ref, err error) {
	if group == (report.Group{}) {
		return refs, nil
	}
	pattern := patternOf(group.Reason)
	err = c.each(refs, func(ref *fsm.Ref, found cause) {
		if (group.Origin == "" || found.origin == group.Origin) && (group.Reason == "" || found.pattern == pattern) {
			matches = append(matches, *ref)
		}
	})
	return matches, err
}

// DeadLetters counts a queue's dead letters by where they failed and why, the largest group first.
func (o *Operator) DeadLetters(ctx context.Context, name string) ([]report.DeadLetters, error) {
	groups, reader := map[report.Group]*report.DeadLetters{}, &causes{Operator: o}
	count := func(ref *fsm.Ref, found cause) {
		key := report.Group{Origin: found.origin, Reason: found.pattern}
		if groups[key] == nil && len(groups) >= maxGroups {
			key = report.Group{Origin: "various origins", Reason: "various reasons"}
			found = cause{key.Origin, key.Reason, key.Reason}
		}
		g := groups[key]
		if g == nil {
			g = &report.DeadLetters{Group: report.Group{Origin: found.origin, Reason: found.reason}}
			groups[key] = g
		} else if g.Reason != found.reason {
			g.Reason = found.pattern
		}
		if stored := time.UnixMilli(ref.ID.Time()).UTC(); stored.After(g.Newest) {
			g.Newest = stored
		}
		g.Messages++
	}
	var q *dispatch.Queue
	err := o.session.Do(func() (err error) {
		q, err = o.FindQueue(name, false, access.Read)
		return err
	})
	if err == nil {
		err = o.walk(ctx, q, func(refs []fsm.Ref) error { return reader.each(refs, count) })
	}
	var sorted []report.DeadLetters
	for g := range maps.Values(groups) {
		sorted = append(sorted, *g)
	}
	slices.SortFunc(sorted, func(a, b report.DeadLetters) int {
		return cmp.Or(cmp.Compare(b.Messages, a.Messages), cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.Reason, b.Reason))
	})
	return sorted, err
}

// walk shows visit, without the lock and a page at a time, the messages that a queue had when it began.
func (o *Operator) walk(ctx context.Context, q *dispatch.Queue, visit func([]fsm.Ref) error) error {
	var after, last fsm.MessageID
	o.Term.Do(func() { last = o.Term.LastStored() })
	for {
		var refs []fsm.Ref
		if err := o.session.Do(func() error { refs = Page(q, after, last, changeTurn); return nil }); err != nil || len(refs) == 0 {
			return err
		}
		after = refs[len(refs)-1].ID
		if err := cmp.Or(visit(refs), ctx.Err()); err != nil {
			return err
		}
	}
}
