package fsm

import (
	"bytes"
	"regexp"
	"strings"
	"testing"
)

func TestSendsAreGroupedByPriorityUnlessTheirOrderMatters(t *testing.T) {
	const asSent, grouped = "<9a> <1a> <9b> <1b>", "<1a> <1b> <9a> <9b>"
	for name, c := range map[string]struct {
		last func(*Batch, *Send)
		want string
	}{
		"acknowledgements": {func(b *Batch, _ *Send) { b.Remove(1, 4); b.Mark(1, 4, 4) }, grouped},
		"a commit":         {func(b *Batch, _ *Send) { b.Commit(1) }, asSent},
		"a staged record":  {func(b *Batch, _ *Send) { b.In(1).Remove(1, 4) }, asSent},
		"a duplicate id":   {func(_ *Batch, s *Send) { s.Identity.Duplicate[0], s.KeepDuplicateIDs = 1, 1 }, asSent},
		"a retained send":  {func(_ *Batch, s *Send) { s.Routes[0].Retain = true }, asSent},
	} {
		l := logWithQueue(t)
		l.apply(func(b *Batch) {
			for _, body := range strings.Fields(asSent) {
				s := plainSend()
				if s.Priority = body[1] - '0'; body == "<1b>" {
					c.last(b, s)
				}
				b.Send(s, nil, []byte(body))
			}
		})
		stored := regexp.MustCompile(`<\d[ab]>`).FindAll(l.entries[len(l.entries)-1], -1)
		if got := string(bytes.Join(stored, []byte(" "))); got != c.want {
			t.Errorf("with %s the entry holds %s, want %s", name, got, c.want)
		}
		var delivered []string
		for ref := range l.state.Queue(1).From(0) {
			delivered = append(delivered, l.content(&ref))
		}
		if got := strings.Join(delivered, " "); got != "<9a> <9b> <1a> <1b>" {
			t.Errorf("with %s the queue holds %s", name, got)
		}
	}
}
