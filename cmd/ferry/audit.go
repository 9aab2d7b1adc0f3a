package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
)

func newAuditCommand() *cobra.Command {
	var query report.AuditQuery
	cmd := adminCommand(&cobra.Command{
		Use:   "audit [DESTINATION]",
		Short: "List who did, or was refused, what",
		Long: `List the changes that operators and clients made, the logins that failed and the requests that lacked a
right, by any protocol and on whichever leader. They are kept for 90 days, within 64 MiB.`,
		Example: `  ferry audit orders --since 2d
  ferry audit --refused`,
		Args: takes,
	}, func(ctx context.Context, r *adminRun) error {
		query.Destination = r.optional(0)
		audit, err := r.Audit(ctx, query)
		if err != nil {
			return err
		}
		if r.json {
			return r.print(audit)
		}
		if err := printTable(r, audit.Acts, []any{"TIME", "USER", "PROTOCOL", "ADDRESS", "ACTION", "TARGET", "OUTCOME", "DETAIL"}, actRow); err != nil {
			return err
		}
		lines := append([]string{""}, coverageLines(&audit.Covers)...)
		if audit.Earlier > 0 {
			lines = append(lines, fmt.Sprintf("%d earlier ones are not shown: raise --limit, or add --until.", audit.Earlier))
		}
		return r.print(nil, lines...)
	})
	addSpanFlags(cmd, &query.Since, &query.Until)
	cmd.Flags().Var(filledFlag{&query.User, "USER"}, "by", "only what this user did")
	cmd.Flags().BoolVar(&query.RefusedOnly, "refused", false, "only what was refused")
	cmd.Flags().IntVar(&query.Limit, "limit", 100, "how many of the newest to show")
	return cmd
}

func actRow(act report.Act) []any {
	outcome := "done"
	if act.Refused {
		outcome = "refused"
	}
	return []any{display.Time(act.Time), act.By.User, act.By.Protocol, act.By.Address, act.Action, act.Target, outcome, act.Detail}
}
