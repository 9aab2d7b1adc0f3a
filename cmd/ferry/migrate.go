package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
	"github.com/ferrymq/ferry/transport/migrate"
)

func newMigrateCommand() *cobra.Command {
	var config migrate.Config
	var login loginFlags
	cmd := &cobra.Command{
		Use:   "migrate --from URL [QUEUE...]",
		Short: "Move the messages in a running ActiveMQ's queues to ferry",
		Long: `Move the messages in a running ActiveMQ's queues to ferry, with their ids, headers and properties.
A QUEUE is a name or a pattern such as 'orders.>'; without any, all queues are moved.

A message leaves ActiveMQ only after ferry has stored it, and ferry stores it once, so the command
can be interrupted and run again. It lists what it cannot carry, and fails if messages were left.
--ca, --cert and --key serve ssl:// addresses on both sides.`,
		Example: `  ferry migrate --from tcp://old:61616 --url tcp://mq1:61616,tcp://mq2:61616,tcp://mq3:61616 --dry-run
  ferry migrate --from tcp://old:61616 --from-user admin 'orders.>'`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if config.From.URL == "" {
				return errors.New("name the ActiveMQ with --from, such as --from tcp://old:61616")
			}
			if config.To.TLS, err = login.tlsConfig(); err != nil {
				return err
			}
			config.Queues, config.From.TLS = args, config.To.TLS
			config.From.Password = cmp.Or(config.From.Password, os.Getenv("FERRY_FROM_PASSWORD"))
			config.To.URL = cmp.Or(config.To.URL, os.Getenv("FERRY_URL"), defaultURL)
			config.To.User, config.To.Password = login.credentials()
			return runMigration(cmd, config)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&config.From.URL, "from", "", "`URL` of ActiveMQ's OpenWire port")
	flags.StringVar(&config.From.User, "from-user", "", "user `NAME` at ActiveMQ")
	flags.StringVar(&config.From.Password, "from-password", "", "`PASSWORD` at ActiveMQ; prefer $FERRY_FROM_PASSWORD")
	flags.StringVar(&config.To.URL, "url", "", "ferry's failover:(tcp://a:61616,...) `URL`, or a comma list of addresses ($FERRY_URL; default this machine)")
	flags.BoolVar(&config.DryRun, "dry-run", false, "count what would move, and change nothing")
	login.addTo(cmd)
	return cmd
}

func runMigration(cmd *cobra.Command, config migrate.Config) error {
	progress := display.NewProgress(cmd.ErrOrStderr())
	config.Progress = func(q migrate.Queue) {
		progress.Show("%s: %s, %s", q.Name, display.Count(q.Messages, "message"), display.Bytes(q.Bytes))
	}
	report, err := migrate.Run(cmd.Context(), config)
	progress.Clear()
	if err == nil || len(report.Queues) > 0 {
		err = errors.Join(err, printMigration(cmd.OutOrStdout(), report, config.DryRun))
	}
	switch {
	case err != nil && cmd.Context().Err() != nil:
		return errors.New("interrupted: run the command again to carry on")
	case err == nil && len(report.Left) > 0:
		return errors.New("some messages are still at ActiveMQ")
	}
	return err
}

func printMigration(w io.Writer, report migrate.Report, dryRun bool) error {
	table, total, atLeast := display.NewTable(w, "QUEUE", "MESSAGES", "SIZE"), int64(0), ""
	for _, q := range report.Queues {
		count := strconv.FormatInt(q.Messages, 10)
		if total += q.Messages; q.AtLeast {
			count, atLeast = count+"+", "at least "
		}
		table.Row(q.Name, count, display.Bytes(q.Bytes))
	}
	summary := "Moved " + display.Count(total, "message") + "."
	if dryRun {
		summary = "Would move " + atLeast + display.Count(total, "message") + ". Nothing was changed."
	}
	if atLeast != "" {
		summary += " ActiveMQ lets only the front of a long queue be counted (+)."
	}
	text := "\n" + summary + "\n" + bulleted("Left at ActiveMQ:", report.Left) + bulleted("Notes:", report.Notes)
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := io.WriteString(w, text)
	return err
}

func bulleted(heading string, items []string) (text string) {
	if len(items) > 0 {
		text = "\n" + heading + "\n"
	}
	for _, item := range items {
		text += fmt.Sprintf("- %s\n", display.Safe(item))
	}
	return text
}
