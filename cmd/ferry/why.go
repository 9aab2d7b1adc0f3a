package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
)

func newWhyCommand() *cobra.Command {
	return adminCommand(&cobra.Command{
		Use:   "why DESTINATION",
		Short: "Say why messages are waiting",
		Long: `Say in plain words what keeps a destination's messages waiting, and what to do about it: no consumer,
a full prefetch, no selector that matches, a held group, a schedule, a pause, a limit.`,
		Example: `  ferry why orders
  ferry why topic://prices
  ferry why subscription://billing/invoices`,
		Args: takes,
	}, func(ctx context.Context, r *adminRun) error {
		why, err := r.Why(ctx, r.args[0])
		if err != nil {
			return err
		}
		lines := []string{fmt.Sprintf("%s has %s (%d in flight) and %s.",
			why.Name, display.Count(why.Messages, "message"), why.InFlight, display.Count(int64(why.Consumers), "consumer"))}
		for _, reason := range why.Reasons {
			lines = append(lines, "", "* "+reason.Text)
			if reason.Advice != "" {
				lines = append(lines, "  "+reason.Advice)
			}
		}
		return r.print(why, lines...)
	})
}
