package docs

import (
	"slices"
	"strings"
	"testing"
)

// notRun are the beginnings of examples that never end, or that need more than a new cluster has.
var notRun = []string{
	"tail ", "receive topic://", "receive --durable ",
	"xa commit XID", "bridge reclaim ", "rewind orders --since 14:00",
}

// The pages that set up or move a site have tests of their own, in test/sites and test/networks.
func TestTheEverydayExamplesRun(t *testing.T) {
	d := startDev(t)
	d.dir = t.TempDir()
	d.run(t, "send", "ActiveMQ.DLQ", "dead")
	for _, page := range []string{"messaging", "history", "admin", "troubleshooting", "networks"} {
		for _, b := range blocks(read(t, "docs/"+page+".md")) {
			if b.language != "sh" {
				continue
			}
			for _, args := range ferryCommands(strings.ReplaceAll(b.text, "mq1:8161,mq2:8161,mq3:8161", d.Admin)) {
				line := strings.Join(args, " ")
				if !slices.ContainsFunc(notRun, func(start string) bool { return strings.HasPrefix(line, start) }) {
					d.run(t, args...)
				}
			}
		}
	}
}
