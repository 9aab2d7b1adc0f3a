package census

import (
	"container/list"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/broker/internal/listing"
	"github.com/ferrymq/ferry/broker/internal/txn"
	"github.com/ferrymq/ferry/broker/report"
)

// branchPatience is how long a transaction manager may take to decide.
const branchPatience = time.Minute

// Branch is the row of a prepared XA branch, which does not change until it is gone.
type Branch struct {
	report.Branch
	Search string // its texts, in lower case

	among *list.List // of its age
	place *list.Element
}

// Key makes a Branch a listing.Row.
func (b *Branch) Key() string { return b.XID }

// branches has the rows by their keys, and by their age.
type branches struct {
	table         listing.Table[*Branch]
	byTransaction map[*txn.Transaction]*Branch
	// Each list has the oldest first.
	young   list.List
	overdue map[string]*list.List // by user
}

// Branches returns the prepared XA branches in the order of their keys. It is called while Read runs, without the broker's lock.
func (c *Census) Branches() []*Branch {
	all := &c.view.branches
	inherited := all.byTransaction == nil
	if inherited {
		all.byTransaction, all.overdue = map[*txn.Transaction]*Branch{}, map[string]*list.List{}
	}
	var changed []*txn.Transaction
	c.Term.Do(func() {
		var complete bool
		if changed, complete = c.Transactions.Changed.Take(); !complete {
			changed = append(slices.Collect(maps.Keys(all.byTransaction)), c.Transactions.Prepared()...)
		}
	})
	InTurns(c.Term, changed, func(t *txn.Transaction) {
		switch row := all.byTransaction[t]; {
		case row == nil && t.IsPrepared():
			row = newBranch(t)
			row.Since, row.Inherited = time.UnixMilli(c.view.Now).UTC(), inherited
			all.byTransaction[t] = row
			all.table.Add(row)
			row.moveTo(&all.young)
		case row != nil && !t.IsPrepared():
			delete(all.byTransaction, t)
			all.table.Remove(row)
			row.among.Remove(row.place)
		}
	})
	return all.table.Rows()
}

func (b *Branch) moveTo(to *list.List) {
	if b.among != nil {
		b.among.Remove(b.place)
	}
	b.among, b.place = to, to.PushBack(b)
}

// age moves the branches that have come to wait too long to their users' lists.
func (all *branches) age(now time.Time) {
	for all.young.Len() > 0 {
		b := all.young.Front().Value.(*Branch)
		if now.Sub(b.Since) < branchPatience {
			break
		}
		if all.overdue[b.User] == nil {
			all.overdue[b.User] = list.New()
		}
		b.moveTo(all.overdue[b.User])
	}
	maps.DeleteFunc(all.overdue, func(_ string, waiting *list.List) bool { return waiting.Len() == 0 })
}

func newBranch(t *txn.Transaction) *Branch {
	b := &Branch{Branch: report.Branch{XID: t.XID, User: t.User, Holds: []string{}, SendsTo: []string{}}}
	b.Sends, b.Acknowledgements = t.Steps()
	for q := range t.Holdings() {
		b.Holds = append(b.Holds, q.AdminName())
	}
	for _, q := range t.SendsTo() {
		b.SendsTo = append(b.SendsTo, q.AdminName())
	}
	slices.Sort(b.Holds)
	slices.Sort(b.SendsTo)
	b.Search = strings.ToLower(strings.Join(slices.Concat([]string{b.XID, b.User}, b.Holds, b.SendsTo), "\n"))
	return b
}

// BranchProblems tells of the branches that have waited too long, among those of the users that sees accepts.
func (v *View) BranchProblems(sees func(user string) bool) []report.Problem {
	now, count := time.UnixMilli(v.Now), 0
	oldest := now
	v.branches.age(now)
	for user, waiting := range v.branches.overdue {
		if !sees(user) {
			continue
		}
		count += waiting.Len()
		if since := waiting.Front().Value.(*Branch).Since; since.Before(oldest) {
			oldest = since
		}
	}
	if count == 0 {
		return nil
	}
	return []report.Problem{{
		Condition: "xa-branch", Severity: report.Warning, Since: oldest,
		Text:   fmt.Sprintf("Prepared XA branches wait for their transaction manager: %d, the oldest for %s.", count, report.Span(now.Sub(oldest))),
		Advice: `Start the transaction manager again. If it is gone for good, "ferry xa" settles them.`,
	}}
}
