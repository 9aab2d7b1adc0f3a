package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
)

func newRewindCommand() *cobra.Command {
	var ask report.Rewind
	cmd := adminCommand(&cobra.Command{
		Use:   "rewind DESTINATION",
		Short: "Bring consumed, expired or purged messages back",
		Long: `Put the messages that left a queue or durable subscription back at its end, in their first order. Each
gets a new id, and the properties ferryRewound and ferryOriginalMessageId. It is safe to stop and to run
again: a message that is back already is left alone. The destination's policy must have a "history".`,
		Example: `  ferry rewind orders --since 1h --dry-run
  ferry rewind orders --since 14:00 --until 15:00 --to orders.redo`,
		Args: takes,
	}, func(ctx context.Context, r *adminRun) error {
		if ask.Destination = r.args[0]; ask.Since.IsZero() {
			return errors.New("say how far back to go, as with --since 1h")
		}
		result, err := r.Rewind(ctx, ask, func(p report.Rewound) { r.progress.Show("Found %d", p.Messages) })
		switch {
		case err != nil && result.Messages > 0 && !ask.DryRun:
			return fmt.Errorf("stopped after at least %s, and running it again goes on from there: %w", display.Count(result.Messages, "message"), err)
		case err != nil:
			return err
		case result.Messages == 0 && result.Covers.From.IsZero():
			return errors.New(strings.Join(coverageLines(&result.Covers), " "))
		}
		return r.print(result, rewindLines(&ask, &result)...)
	})
	addSearchFlags(cmd, &ask.Search)
	cmd.Flags().Var(filledFlag{&ask.To, "QUEUE"}, "to", "put them in this queue instead")
	cmd.Flags().BoolVar(&ask.DryRun, "dry-run", false, "only say what would come back")
	cmd.Flags().BoolVar(&ask.Again, "again", false, "include the copies that an earlier rewind made, and that were consumed since")
	return cmd
}

func rewindLines(ask *report.Rewind, result *report.Rewound) []string {
	lines := []string{fmt.Sprintf("%s %s (%s) back in %s.",
		pastOrWould(ask.DryRun, "Put", "put"), display.Count(result.Messages, "message"), display.Bytes(result.Bytes), cmp.Or(ask.To, ask.Destination))}
	for _, ending := range slices.Sorted(maps.Keys(result.Ended)) {
		lines = append(lines, fmt.Sprintf("  %d %s", result.Ended[ending], ending))
	}
	if result.AlreadyBack > 0 {
		lines = append(lines, fmt.Sprintf("Left %d that an earlier rewind brought back already.", result.AlreadyBack))
	}
	if result.Copies > 0 {
		lines = append(lines, fmt.Sprintf("Left %d that an earlier rewind made; --again brings those back too.", result.Copies))
	}
	if result.DeadLetters > 0 {
		lines = append(lines, fmt.Sprintf(`Left %d that expired or failed and went to a dead letter queue; "ferry replay" brings those back.`, result.DeadLetters))
	}
	return append(lines, coverageLines(&result.Covers)...)
}
