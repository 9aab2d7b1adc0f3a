package operate

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/broker/internal/dispatch"
	"github.com/ferrymq/ferry/broker/internal/refusal"
	"github.com/ferrymq/ferry/fsm"
)

// dueLookAhead is how many messages a search with a selector takes from each walk through a schedule.
const dueLookAhead = 16384

func byDue(a, b fsm.Ref) int {
	return cmp.Or(cmp.Compare(a.Deadline, b.Deadline), cmp.Compare(a.ID, b.ID))
}

// A schedule's cursor has the due time too, since its message may be gone by the next page.
func formatDueCursor(ref *fsm.Ref) string {
	return FormatID(ref.ID) + "@" + strconv.FormatInt(ref.Deadline, 10)
}

// parseCursor reads where a page starts. Its Deadline is zero unless the text has one.
func parseCursor(text string) (after fsm.Ref, err error) {
	if text == "" {
		return after, nil
	}
	id, due, hasDue := strings.Cut(text, "@")
	if after.ID, err = parseID(id); err != nil || !hasDue {
		return after, err
	}
	if after.Deadline, err = strconv.ParseInt(due, 10, 64); err != nil {
		return after, refusal.Invalid.Errorf(`%.60q is not the "next" of a page`, text)
	}
	return after, nil
}

// nextDue returns up to limit messages of a schedule that are due behind after, in that order. It is called without the lock.
func (o *Operator) nextDue(ctx context.Context, q *dispatch.Queue, after fsm.Ref, limit int) (first []fsm.Ref, err error) {
	if after.ID != 0 && after.Deadline == 0 {
		o.Term.Do(func() {
			if known, ok := q.Messages().Find(after.ID); ok {
				after = known
			}
		})
	}
	err = o.walk(ctx, q, func(refs []fsm.Ref) error {
		refs = slices.DeleteFunc(refs, func(ref fsm.Ref) bool {
			return byDue(ref, after) <= 0 || len(first) == limit && byDue(ref, first[limit-1]) > 0
		})
		if len(refs) > 0 {
			first = append(first, refs...)
			slices.SortFunc(first, byDue)
			first = first[:min(len(first), limit)]
		}
		return nil
	})
	return first, err
}
