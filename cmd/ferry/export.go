package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
	"github.com/ferrymq/ferry/cmd/ferry/internal/importer"
	"github.com/ferrymq/ferry/transport/admin/api"
)

func newExportCommand() *cobra.Command {
	var search report.Search
	var left bool
	cmd := adminCommand(&cobra.Command{
		Use:   "export DESTINATION [FILE]",
		Short: "Write messages to a file, as JSON lines",
		Long: `Write the messages that wait in a queue or durable subscription, or with --history those that have left it,
with all their headers, typed properties and bodies. It takes none of them. FILE appears only when it is
whole. Without one they go to standard output. "ferry import" sends such a file.`,
		Example: `  ferry export ActiveMQ.DLQ dead.jsonl
  ferry export orders --history --since 1h --selector "customer = 'acme'" | jq .body`,
		Args: takes,
	}, func(ctx context.Context, r *adminRun) error {
		var end api.ExportEnd
		search.Destination = r.args[0]
		write := func(w io.Writer) (err error) {
			out := bufio.NewWriter(w)
			end, err = r.Export(ctx, search, left, display.SafeJSON{To: out})
			return errors.Join(err, out.Flush())
		}
		var err error
		path := r.optional(1)
		if path == "" || path == "-" {
			r.json, err = false, write(r.out)
			r.out = os.Stderr
		} else {
			err = writeWhole(path, write)
		}
		if err != nil {
			return err
		}
		lines := []string{fmt.Sprintf("Exported %s.", display.Count(end.Exported, "message"))}
		if end.Covers != nil {
			lines = append(lines, coverageLines(end.Covers)...)
		}
		return r.print(end, lines...)
	})
	addSearchFlags(cmd, &search)
	cmd.Flags().BoolVar(&left, "history", false, "export those that were consumed, expired or were deleted, instead of those that wait")
	return cmd
}

func newImportCommand() *cobra.Command {
	var options importer.Options
	cmd := adminCommand(&cobra.Command{
		Use:   "import FILE",
		Short: `Send the messages in a file from "ferry export" or "ferry salvage"`,
		Long: `Send each line of FILE as a message, in order. A bad line is named before anything is sent. The cluster
remembers how far it has come with each file, so running it again goes on from there and doubles nothing.
Each message gets a new id, and its old one as the property ferryOriginalMessageId. With - it reads standard input.`,
		Example: `  ferry import dead.jsonl --to orders`,
		Args:    takes,
	}, func(ctx context.Context, r *adminRun) error {
		options.Progress = func(sent, total int64) { r.progress.Show("Sent %d of %d", sent, total) }
		result, err := importer.Run(ctx, r.Client, r.args[0], options)
		if err != nil {
			return err
		}
		lines := []string{fmt.Sprintf("%s %s.", pastOrWould(options.DryRun, "Sent", "send"), display.Count(result.Sent, "message"))}
		if result.Earlier > 0 {
			lines = append(lines, fmt.Sprintf("Left %d that an earlier run sent; --label NAME sends the whole file again.", result.Earlier))
		}
		if result.Expired > 0 && result.Sent > 0 {
			lines = append(lines, fmt.Sprintf("The file has %s past its expiration, which will expire at once.", display.Count(result.Expired, "message")))
		}
		return r.print(result, lines...)
	})
	cmd.Flags().Var(filledFlag{&options.To, "DESTINATION"}, "to", "send them all here, and not where each line says")
	cmd.Flags().Var(filledFlag{&options.Label, "NAME"}, "label", "make this another import of the same file, which again is sent once")
	cmd.Flags().BoolVar(&options.KeepIDs, "keep-ids", false, "keep the old message ids; a Java client that has seen one drops it")
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "only check the file")
	return cmd
}
