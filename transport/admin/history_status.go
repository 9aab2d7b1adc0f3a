package admin

import (
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cluster"
)

func (s *Server) watchHistory() {
	s.Show(s.historyPanel)
	s.Watch(s.historyProblems)
}

func (s *Server) historyPanel(user *access.User) *report.Panel {
	b, status := s.leading(), s.node.HistoryStatus()
	if b == nil || !user.MayWatch() || status.Since == 0 {
		return nil
	}
	since := time.UnixMilli(status.Since).UTC().Format(time.RFC3339)
	return &report.Panel{
		Title: "History", Columns: []string{"Since", "Size", "At most", "Gaps"},
		Rows: [][]string{{since, memory.Size(status.Size), memory.Size(b.Limits().MaxHistorySize), fmt.Sprint(status.Gaps)}},
	}
}

func (s *Server) historyProblems() []report.Problem {
	status := s.node.Status()
	if !slices.ContainsFunc(status.Members, func(m cluster.Member) bool { return m.ID == status.ID && m.History == cluster.HistoryShortOfSpace }) {
		return nil
	}
	return []report.Problem{{
		Condition: "history-off", Severity: report.Warning, Advice: "Free some space on its disk, or add some.",
		Text: fmt.Sprintf("Node %s keeps no history, because its disk is short of space.", status.Name),
	}}
}
