package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
	"github.com/ferrymq/ferry/transport/admin/api"
)

const settleWarning = ` Do so only if its transaction manager is gone for good,
and you know what it decided for the transaction's other branches.`

func newXACommand() *cobra.Command {
	return commandGroup("xa", "See and settle prepared XA branches",
		listCommand("list", "List the branches that wait for their transaction manager", "xid, age, user, sends, acknowledgements", (*api.Client).Branches,
			[]any{"XID", "USER", "SENDS", "ACKS", "HOLDS", "SENDS-TO", "SINCE"},
			func(b report.Branch) []any {
				return []any{b.XID, b.User, b.Sends, b.Acknowledgements, strings.Join(b.Holds, ","), strings.Join(b.SendsTo, ","), display.Time(b.Since)}
			}),
		simpleCommand(&cobra.Command{
			Use: "commit XID", Short: "Commit a prepared branch", Long: "Commit a prepared branch." + settleWarning,
		}, "Committed", (*api.Client).Commit),
		simpleCommand(&cobra.Command{
			Use: "rollback XID", Short: "Roll a prepared branch back", Long: "Roll a prepared branch back." + settleWarning,
		}, "Rolled back", (*api.Client).Rollback))
}
