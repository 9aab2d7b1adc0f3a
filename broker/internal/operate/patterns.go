package operate

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/fsm/message"
)

// These are Browse, Delete and SetPaused for a name that may be a pattern. A pattern stands for the queues and durable
// subscriptions wholly within it, in the order of their names. It takes the right to all of it, so that nothing is half done.

// cursorMark parts a queue's name from the place in it. No place has one.
const cursorMark = "@"

func isPattern(name string) bool {
	return !strings.HasPrefix(name, subscriptionPrefix) && message.ParseDestination(name).IsPattern()
}

func (o *Operator) queuesIn(pattern string, scheduled bool, right access.Right) ([]string, error) {
	if err := o.session.Require(right, message.ParseDestination(pattern)); err != nil {
		return nil, err
	}
	names, err := o.expand([]string{pattern})
	names = slices.DeleteFunc(names, func(name string) bool { return !scheduled && strings.HasPrefix(name, "topic://") })
	if err == nil && len(names) == 0 && !scheduled {
		err = refusal.NotFound.Errorf("no queue or durable subscription lies within %.200q", pattern)
	}
	return names, err
}

// unlessGone passes over a queue that was deleted after the pattern was looked up.
func unlessGone(err error) error {
	if refusal.CodeOf(err) == refusal.NotFound {
		return nil
	}
	return err
}

// BrowseAll is Browse for a name or a pattern.
func (o *Operator) BrowseAll(ctx context.Context, ask report.Browse, visit func(*report.Stored)) (next string, err error) {
	if !isPattern(ask.Destination) {
		return o.Browse(ctx, ask, visit)
	}
	names, err := o.queuesIn(ask.Destination, ask.Scheduled, access.Read)
	if err != nil {
		return "", err
	}
	if ask.After != "" {
		after, name, ok := strings.Cut(ask.After, cursorMark)
		if !ok {
			return "", refusal.Invalid.Errorf("%.60q is not where a page of a pattern ends", ask.After)
		}
		at, found := slices.BinarySearch(names, name)
		if names, ask.After = names[at:], after; !found {
			ask.After = ""
		}
	}
	start, size := time.Now(), int64(0)
	ask.Limit = max(ask.Limit, 1)
	for _, ask.Destination = range names {
		if ask.Limit <= 0 || size >= maxBrowseBytes || time.Since(start) > maxBrowseTime {
			return cursorMark + ask.Destination, nil
		}
		next, err := o.Browse(ctx, ask, func(s *report.Stored) {
			ask.Limit, size = ask.Limit-1, size+int64(len(s.Message.Body))
			visit(s)
		})
		if err = unlessGone(err); err != nil || next != "" {
			return next + cursorMark + ask.Destination, err
		}
		ask.After = ""
	}
	return "", nil
}

// DeleteAll is Delete for a name or a pattern.
func (o *Operator) DeleteAll(ctx context.Context, selection report.Selection, tell func(report.Progress)) (sum report.Progress, err error) {
	if !isPattern(selection.Destination) || len(selection.IDs) > 0 {
		return o.Delete(ctx, selection, tell)
	}
	names, err := o.queuesIn(selection.Destination, false, access.Admin)
	limit := selection.Limit
	for i := 0; i < len(names) && err == nil && (limit == 0 || sum.Changed < limit); i++ {
		if selection.Destination = names[i]; limit > 0 {
			selection.Limit = limit - sum.Changed
		}
		var one report.Progress
		one, err = o.Delete(ctx, selection, func(p report.Progress) {
			if tell != nil {
				tell(added(sum, p))
			}
		})
		// What arrives in the later queues meanwhile stays too.
		sum, err = added(sum, one), unlessGone(err)
		selection.Through = sum.Through
	}
	return sum, err
}

func added(sum, one report.Progress) report.Progress {
	sum.Total, sum.Examined, sum.Changed = sum.Total+one.Total, sum.Examined+one.Examined, sum.Changed+one.Changed
	if sum.Scheduled += one.Scheduled; one.Through != "" {
		sum.Through = one.Through
	}
	if len(one.Skipped) > 0 {
		skipped := maps.Clone(one.Skipped)
		for reason, count := range sum.Skipped {
			skipped[reason] += count
		}
		sum.Skipped = skipped
	}
	return sum
}

// SetAllPaused is SetPaused for a name or a pattern. Queues that are made later are not paused.
func (o *Operator) SetAllPaused(ctx context.Context, name string, paused bool) error {
	if !isPattern(name) {
		return o.SetPaused(ctx, name, paused)
	}
	names, err := o.queuesIn(name, false, access.Admin)
	if err != nil {
		return err
	}
	for turn := range slices.Chunk(names, changeTurn) {
		err := o.commit(ctx, func() error {
			for _, name := range turn {
				if err := unlessGone(o.setPaused(name, paused)); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
