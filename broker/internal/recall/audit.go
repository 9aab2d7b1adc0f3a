package recall

import (
	"cmp"
	"context"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/internal/caller"
	"github.com/ferrymq/ferry/broker/internal/commit"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
	"github.com/ferrymq/ferry/fsm/message"
)

const (
	defaultActs = 100
	maxActs     = 10_000
)

// Audit lists acts: all for a user who runs the cluster, and for any other their own and those on destinations that they administer.
func (r *Reader) Audit(ctx context.Context, ask report.AuditQuery) (report.Audit, error) {
	answer := report.Audit{Acts: []report.Act{}}
	var rules uint64
	err := r.Session().DoAndWait(func(w commit.Waiter) error {
		rules = r.Term.Rules()
		return w.AwaitAll(ctx)
	})
	if err != nil {
		return answer, err
	}
	store, now, limit := r.archive.History.Audit(), r.Term.Now(), min(cmp.Or(ask.Limit, defaultActs), maxActs)
	answer.Covers = coverageOf(store, millis(ask.Since), cmp.Or(millis(ask.Until), now), now)
	if rules < 2 {
		answer.Covers.Note = "Nothing is recorded while the cluster keeps the rules of the release that it was upgraded from."
	}
	err = store.Search(ctx, cluster.EventQuery{Since: millis(ask.Since), Until: millis(ask.Until)}, func(e *cluster.Event) error {
		recorded := commit.ActOf(e.Place, e.Cause)
		act := report.Act{Time: timeOf(e.Time), Action: recorded.Action, Target: recorded.Target, Refused: recorded.Refused, Detail: recorded.Detail}
		if by := caller.Signer(recorded.By); by != nil {
			act.By = *by
		}
		if e.Expired(now) || !picks(&ask, &act) || !r.mayKnow(&act) {
			return nil
		}
		if answer.Acts = append(answer.Acts, act); len(answer.Acts) > limit {
			answer.Acts, answer.Earlier = answer.Acts[1:], answer.Earlier+1
		}
		return nil
	})
	recheck(&answer.Covers, store, now)
	return answer, err
}

func picks(ask *report.AuditQuery, act *report.Act) bool {
	return (ask.User == "" || ask.User == act.By.User) && (act.Refused || !ask.RefusedOnly) && (ask.Destination == "" || ask.Destination == act.Target ||
		act.Target != "" && message.ParseDestination(ask.Destination).Covers(message.ParseDestination(act.Target)))
}

func (r *Reader) mayKnow(act *report.Act) bool {
	d := message.ParseDestination(act.Target)
	return r.Session().ActsFor(act.By.User) || d.String() == act.Target && !d.Kind.IsTemporary() && r.Session().User.May(access.Admin, d)
}
