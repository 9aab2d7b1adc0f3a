package admin

import (
	"fmt"

	"github.com/ferrymq/ferry/broker/access"
	"github.com/ferrymq/ferry/broker/memory"
	"github.com/ferrymq/ferry/broker/report"
)

// holder is one use of a node's memory.
type holder struct {
	label, title string
	used, share  int64
}

// holders says what holds this node's memory, and why producers are stopped if they are.
func (s *Server) holders(cache int64) (holders []holder, shortage error) {
	usage, shares := s.config.Memory.Usage(), s.config.Memory.Shares()
	rest := usage.Kept
	holders = []holder{
		{"input", "Frames being read", usage.Input, shares.Input},
		{"output", "Deliveries being written", usage.Output, shares.Output},
		{"conversion", "Bodies being converted", usage.Work, shares.Work},
		{"cache", "Recent log entries", cache, s.config.CacheSize},
	}
	if b := s.leading(); b != nil {
		use := b.MemoryUse()
		holders = append(holders,
			holder{"state", "Waiting messages and other replicated state", use.State, shares.State},
			holder{"topics", "Messages for live topic subscribers", use.Topics, min(shares.Topics, b.Limits().MaxTopicMemory)})
		rest, shortage = rest-use.State-use.Topics, use.Shortage
	}
	return append(holders, holder{"other", "Connections, transactions and the rest", max(rest-cache, 0), 0}), shortage
}

func (s *Server) watchMemory() {
	if s.config.Memory.Limit() > 0 {
		s.Show(s.memoryPanel)
		s.Watch(s.memoryProblems)
	}
}

func (s *Server) memoryPanel(user *access.User) *report.Panel {
	if !user.MayWatch() {
		return nil
	}
	status := s.node.Status()
	panel := &report.Panel{Title: "Memory of " + status.Name, Columns: []string{"Holder", "In use", "At most"}}
	holders, _ := s.holders(status.CacheBytes)
	for _, h := range holders {
		most := ""
		if h.share > 0 {
			most = memory.Size(h.share)
		}
		panel.Rows = append(panel.Rows, []string{h.title, memory.Size(h.used), most})
	}
	limit := s.config.Memory.Limit()
	panel.Note = fmt.Sprintf("max_memory is %s. Large messages in transit take %s on disk.", memory.Size(limit), memory.Size(s.config.Memory.Usage().Spooled))
	for _, m := range status.Members {
		if m.MemoryBudget > 0 && m.MemoryBudget < limit {
			panel.Note += fmt.Sprintf(" Node %s has only %s, so the replicated state may take %s.",
				m.Name, memory.Size(m.MemoryBudget), memory.Size(memory.SharesOf(m.MemoryBudget).State))
		}
	}
	return panel
}

func (s *Server) memoryProblems() []report.Problem {
	const advice = "Consume or purge the deepest queues, or raise max_memory on every node."
	b := s.leading()
	if b == nil {
		return nil
	}
	use, usage, shares := b.MemoryUse(), s.config.Memory.Usage(), s.config.Memory.Shares()
	switch {
	case use.Shortage != nil:
		return []report.Problem{{Condition: "memory-full", Severity: report.Critical, Text: "Sends are stopped: " + use.Shortage.Error() + ".", Advice: advice}}
	case use.State > shares.State/10*8, usage.Kept > shares.Kept/10*8:
		return []report.Problem{{Condition: "memory-low", Severity: report.Warning, Text: "Over 80% of the memory for messages and connections is in use.", Advice: advice}}
	}
	return nil
}

func (s *Server) memoryMetrics(now *scrape, cache int64) {
	if s.config.Memory == nil {
		return
	}
	holders, shortage := s.holders(cache)
	for _, h := range holders {
		now.add("memory_used_bytes", "What holds this node's memory.", float64(h.used), "holder", h.label)
	}
	now.add("memory_limit_bytes", "This node's max_memory.", float64(s.config.Memory.Limit()))
	now.add("memory_full", "Whether this leader stops sends for lack of memory.", oneIf(shortage != nil))
	now.add("spooled_bytes", "Large messages in transit, on disk.", float64(s.config.Memory.Usage().Spooled))
}
