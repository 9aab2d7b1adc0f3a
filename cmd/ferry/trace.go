package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
	"github.com/ferrymq/ferry/transport/admin/api"
)

func historyCommands() []*cobra.Command {
	return []*cobra.Command{
		newTraceCommand(), newRewindCommand(), newTailCommand(), newAuditCommand(), newExportCommand(), newImportCommand(), newEraseCommand(),
	}
}

func picksMessages(s *report.Search) error {
	if s.MessageID == "" && s.CorrelationID == "" && s.Selector == "" {
		return errors.New("say which messages, with --id, --correlation-id or --selector")
	}
	return nil
}

func newTraceCommand() *cobra.Command {
	var search report.Search
	cmd := adminCommand(&cobra.Command{
		Use:   "trace [DESTINATION]",
		Short: "Tell what happened to a message",
		Long: `Tell each matching message's story: who sent it, where it went, who got it, each failure, and how it
ended or where it waits now. DESTINATION may be a pattern. What has left a destination is known for as
long as its policy's "history" says.`,
		Example: `  ferry trace --correlation-id order-4711
  ferry trace orders --selector "customer = 'acme'" --since 2h`,
		Args: takes,
	}, func(ctx context.Context, r *adminRun) error {
		if err := picksMessages(&search); err != nil {
			return err
		}
		search.Destination = r.optional(0)
		trace, err := r.Trace(ctx, search)
		if err != nil {
			return err
		}
		return r.print(trace, traceLines(&trace)...)
	})
	addSearchFlags(cmd, &search)
	cmd.Flags().IntVar(&search.Limit, "limit", 20, "how many stories to tell, at most 1000")
	return cmd
}

func traceLines(trace *report.Trace) (lines []string) {
	for _, story := range trace.Stories {
		title := fmt.Sprintf("%s (%s)", story.MessageID, display.Bytes(story.BodySize))
		if story.CorrelationID != "" {
			title += ", correlation id " + story.CorrelationID
		}
		lines = append(lines, title)
		for _, step := range story.Steps {
			lines = append(lines, "  "+precisely(step.Time)+"  "+step.Text)
		}
		if story.Omitted > 0 {
			lines = append(lines, fmt.Sprintf("  and %s more", display.Count(int64(story.Omitted), "step")))
		}
		lines = append(lines, "")
	}
	if len(trace.Stories) == 0 {
		lines = append(lines, "No message matches.")
	}
	if lines = append(lines, coverageLines(&trace.Covers)...); trace.More {
		lines = append(lines, fmt.Sprintf("The search stopped early. To go on, raise --limit or add --since %q.", precisely(trace.Covers.To)))
	}
	return lines
}

func newEraseCommand() *cobra.Command {
	var ask api.Erase
	cmd := adminCommand(&cobra.Command{
		Use:   "erase [DESTINATION]",
		Short: "Erase messages from the history, on every node",
		Long: `Erase the stories and bodies of the matching messages from the history. Only each one's id stays, with who
erased it. A node that is down does so when it is back. It does not delete a message that still waits.`,
		Example: `  ferry erase --selector "customer = 'acme'" --dry-run`,
		Args:    takes,
	}, func(ctx context.Context, r *adminRun) error {
		if err := picksMessages(&ask.Search); err != nil {
			return err
		}
		ask.Destination = r.optional(0)
		result, err := r.Erase(ctx, ask)
		if err != nil {
			return err
		}
		lines := []string{fmt.Sprintf("%s %s from the history.", pastOrWould(ask.DryRun, "Erased", "erase"), display.Count(result.Messages, "message"))}
		if result.Waiting > 0 {
			lines = append(lines, fmt.Sprintf(`%d of them still wait, and will be recorded again when they leave: "ferry delete" them, and erase again.`, result.Waiting))
		}
		return r.print(result, lines...)
	})
	addSearchFlags(cmd, &ask.Search)
	cmd.Flags().BoolVar(&ask.DryRun, "dry-run", false, "only count them")
	return cmd
}
