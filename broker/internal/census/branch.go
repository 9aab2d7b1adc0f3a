package census

import (
	"fmt"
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
}

// Key makes a Branch a listing.Row.
func (b *Branch) Key() string { return b.XID }

// Branches returns the prepared XA branches in the order of their keys. It is called while Read runs, without the broker's lock.
func (c *Census) Branches() []*Branch {
	v := &c.view
	var prepared []*txn.Transaction
	c.Term.Do(func() { prepared = c.Transactions.Prepared() })
	known, rows := v.branches, make([]*Branch, 0, len(prepared))
	v.branches = make(map[*txn.Transaction]*Branch, len(prepared))
	InTurns(c.Term, prepared, func(t *txn.Transaction) {
		row := known[t]
		if row == nil {
			row = newBranch(t)
			row.Since, row.Inherited = time.UnixMilli(v.Now).UTC(), known == nil
		}
		if t.IsPrepared() {
			v.branches[t], rows = row, append(rows, row)
		}
	})
	return listing.Sorted(rows)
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
	for _, b := range v.branches {
		if now.Sub(b.Since) >= branchPatience && sees(b.User) {
			if count++; b.Since.Before(oldest) {
				oldest = b.Since
			}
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
