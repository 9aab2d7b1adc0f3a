package census

import (
	"container/list"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/broker/report"
)

func TestBranchesBecomeAProblemForTheirUsersAfterAMinute(t *testing.T) {
	v := View{branches: branches{overdue: map[string]*list.List{}}}
	var rows []*Branch
	for second, user := range []string{"ann", "bob", "ann"} {
		rows = append(rows, &Branch{Branch: report.Branch{User: user, Since: time.Unix(int64(second), 0)}})
		rows[second].moveTo(&v.branches.young)
	}
	expect := func(second int64, users, want string) {
		t.Helper()
		v.Now = 1000 * second
		problems := v.BranchProblems(func(user string) bool { return strings.Contains(users, user) })
		if len(problems) != min(len(want), 1) || want != "" && !strings.Contains(problems[0].Text, want) {
			t.Errorf("at %d s, %s: got %+v, want %q", second, users, problems, want)
		}
	}
	expect(59, "ann bob", "")
	expect(61, "ann bob", ": 2, the oldest for "+report.Span(61*time.Second))
	expect(62, "bob", ": 1, the oldest for "+report.Span(61*time.Second))
	rows[1].among.Remove(rows[1].place)
	expect(63, "bob", "")
	expect(63, "ann bob", ": 2,")
}
