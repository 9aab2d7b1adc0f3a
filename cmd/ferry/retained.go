package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
	"github.com/ferrymq/ferry/transport/admin/api"
)

func newRetainedCommand() *cobra.Command {
	return commandGroup("retained", "See and delete the retained messages of topics", newRetainedListCommand(), newRetainedDeleteCommand())
}

func newRetainedListCommand() *cobra.Command {
	var query api.Query
	cmd := adminCommand(&cobra.Command{
		Use:     "list [TOPIC]",
		Short:   "List the retained messages of a topic or a pattern",
		Example: `  ferry retained list 'dev.>'`,
		Args:    takes,
	}, func(ctx context.Context, r *adminRun) error {
		query.Destination = r.optional(0)
		page, err := r.Retained(ctx, query)
		if err != nil {
			return err
		}
		err = printTable(r, page.Items, []any{"TOPIC", "SENT", "SIZE", "BODY"}, func(m api.Message) []any {
			return []any{m.Destination, display.Time(m.Timestamp), display.Bytes(m.BodySize), glance(&m)}
		})
		if err != nil || r.json || page.Next == "" {
			return err
		}
		return r.print(nil, "", fmt.Sprintf("For the next page add --after %q", page.Next))
	})
	cmd.Flags().StringVar(&query.After, "after", "", "start behind this `TOPIC`")
	cmd.Flags().IntVar(&query.Limit, "limit", 50, "how many to show, at most 1000")
	return cmd
}

func newRetainedDeleteCommand() *cobra.Command {
	var dryRun bool
	cmd := adminCommand(&cobra.Command{
		Use:     "delete TOPIC",
		Short:   "Delete the retained messages of a topic or a pattern",
		Example: `  ferry retained delete 'dev.old.>' --dry-run`,
		Args:    takes,
	}, func(ctx context.Context, r *adminRun) error {
		result, err := r.DeleteRetained(ctx, r.args[0], dryRun)
		if err != nil {
			return err
		}
		return r.print(result, fmt.Sprintf("%s %s.", pastOrWould(dryRun, "Deleted", "delete"), display.Count(result.Deleted, "retained message")))
	})
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only count them")
	return cmd
}
