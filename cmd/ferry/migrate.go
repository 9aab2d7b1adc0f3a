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
	var ferry, back migrate.Broker
	cmd := &cobra.Command{
		Use:   "migrate --from URL [DESTINATION...]",
		Short: "Move what a running ActiveMQ holds to ferry, or back",
		Long: `Move a running ActiveMQ's queues, durable subscriptions, scheduled jobs and dead letters to ferry.
With --to in the place of --from it goes the other way. A DESTINATION is a queue's name or pattern such as
'orders.>', topic://NAME, or subscription://CLIENT-ID/NAME; without any, all is moved.

A message leaves one broker only after the other has stored it, and is stored once, so the command can be
interrupted and run again. It works beside a bridge, and leaves alone a subscription that is in use.
It lists what it cannot carry, and fails if messages were left.
--ca, --cert and --key serve ssl:// addresses on both sides.`,
		Example: `  ferry migrate --from tcp://old:61616 --url tcp://mq1:61616,tcp://mq2:61616,tcp://mq3:61616 --dry-run
  ferry migrate --from tcp://old:61616 --copy
  ferry migrate --from tcp://old:61616 --from-user admin 'orders.>' subscription://billing/invoices
  ferry migrate --to tcp://old:61616`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if (config.From.URL == "") == (back.URL == "") {
				return errors.New("name the ActiveMQ with --from, such as --from tcp://old:61616, or with --to for the way back")
			}
			if ferry.TLS, err = login.tlsConfig(); err != nil {
				return err
			}
			ferry.URL = cmp.Or(ferry.URL, os.Getenv("FERRY_URL"), defaultURL)
			ferry.User, ferry.Password = login.credentials()
			config.Queues, config.From.TLS, config.To = args, ferry.TLS, ferry
			config.From.Password = cmp.Or(config.From.Password, os.Getenv("FERRY_FROM_PASSWORD"))
			if back.URL != "" {
				back.TLS, back.Password = ferry.TLS, cmp.Or(back.Password, os.Getenv("FERRY_TO_PASSWORD"))
				config.From, config.To = ferry, back
			}
			return runMigration(cmd, config)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&config.From.URL, "from", "", "`URL` of ActiveMQ's OpenWire port")
	flags.StringVar(&config.From.User, "from-user", "", "user `NAME` at ActiveMQ")
	flags.StringVar(&config.From.Password, "from-password", "", "`PASSWORD` at ActiveMQ; prefer $FERRY_FROM_PASSWORD")
	flags.StringVar(&back.URL, "to", "", "move from ferry to the ActiveMQ at this `URL`")
	flags.StringVar(&back.User, "to-user", "", "user `NAME` at that ActiveMQ")
	flags.StringVar(&back.Password, "to-password", "", "`PASSWORD` at that ActiveMQ; prefer $FERRY_TO_PASSWORD")
	flags.StringVar(&ferry.URL, "url", "", "ferry's failover:(tcp://a:61616,...) `URL`, or a comma list of addresses ($FERRY_URL; default this machine)")
	flags.BoolVar(&config.DryRun, "dry-run", false, "say who is connected, what is there and whether the broker can be switched off; change nothing")
	flags.BoolVar(&config.Copy, "copy", false, "rehearse: copy, and take nothing from the source")
	flags.BoolVar(&config.CreateOnly, "create-only", false, "create the queues and durable subscriptions, and move no message")
	flags.BoolVar(&config.Republish, "republish", false, "with --to: carry a subscription's backlog although its topic's other subscribers get it too")
	cmd.MarkFlagsMutuallyExclusive("dry-run", "copy", "create-only")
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
		err = errors.Join(err, printMigration(cmd.OutOrStdout(), &report, &config, err == nil))
	}
	switch {
	case err != nil && cmd.Context().Err() != nil:
		return errors.New("interrupted: run the command again to carry on")
	case err == nil && len(report.Left) > 0 && !config.DryRun:
		return fmt.Errorf("some messages are still at %s", report.Source)
	}
	return err
}

func printMigration(w io.Writer, report *migrate.Report, config *migrate.Config, finished bool) error {
	var total migrate.Queue
	table := display.NewTable(w, "QUEUE", "MESSAGES", "SIZE")
	for _, q := range report.Queues {
		count := strconv.FormatInt(q.Messages, 10)
		if q.AtLeast {
			count += "+"
		}
		total.Messages, total.Duplicates, total.AtLeast = total.Messages+q.Messages, total.Duplicates+q.Duplicates, total.AtLeast || q.AtLeast
		table.Row(q.Name, count, display.Bytes(q.Bytes))
	}
	text := "\n" + summarizeMigration(report, config, total) + "\n"
	if !config.DryRun {
		text += bulleted("Left at "+report.Source+":", report.Left)
	}
	text += bulleted("Notes:", report.Notes)
	if config.DryRun && finished {
		text += bulleted("Connected to "+report.Source+":", report.Connections) + bulleted(report.Source+" cannot be switched off yet:", report.Obstacles)
		if len(report.Obstacles) == 0 {
			text += "\n" + report.Source + " can be switched off.\n"
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	_, err := io.WriteString(w, text)
	return err
}

func summarizeMigration(report *migrate.Report, config *migrate.Config, total migrate.Queue) (summary string) {
	switch messages := display.Count(total.Messages, "message"); {
	case config.DryRun && total.AtLeast:
		summary = "Would move at least " + messages + ". Nothing was changed."
	case config.DryRun:
		summary = "Would move " + messages + ". Nothing was changed."
	case config.CreateOnly:
		summary = "Created what was missing at " + report.Target + ", and moved no message."
	case config.Copy:
		summary = "Copied " + messages + ". " + report.Source + " still has them."
	default:
		summary = "Moved " + messages + "."
	}
	if total.Duplicates > 0 {
		summary += fmt.Sprintf(" Duplicates, which %s already had from an interrupted run or by a bridge: %d.", report.Target, total.Duplicates)
	}
	if total.AtLeast {
		summary += " Only the front of a long queue could be seen (+)."
	}
	return summary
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
