package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cmd/ferry/internal/config"
	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
	"github.com/ferrymq/ferry/transport/sqlstore"
)

func restoreTables(cmd *cobra.Command, settings *config.Config) error {
	dir, progress := settings.Cluster.Dir, display.NewProgress(cmd.ErrOrStderr())
	r, err := sqlstore.Restore(cmd.Context(), settings.SQL, dir, func(rows int64) { progress.Show("Read %s", display.Count(rows, "row")) })
	progress.Clear()
	if err != nil {
		return err
	}
	var text strings.Builder
	fmt.Fprintf(&text, "Restored %s, %s and %s into %s.\n",
		display.Count(r.Messages, "message"), display.Count(r.Queues, "queue"), display.Count(r.Subscriptions, "durable subscription"), dir)
	if r.Branches > 0 {
		fmt.Fprintf(&text, "Waiting for a transaction manager: %s.\n", display.Count(r.Branches, "prepared XA transaction"))
	}
	if r.Settled > 0 {
		fmt.Fprintf(&text, "Skipped %s that no subscription waited for.\n", display.Count(r.Settled, "topic message"))
	}
	if omitted := describeOmitted(r.Omitted); omitted != "" {
		fmt.Fprintf(&text, "Not in the tables, and so not restored: %s.\n", omitted)
	}
	if r.Holder != "" {
		fmt.Fprintf(&text, "The lease is held by %s. If that still runs, what it does from now on is missing.\n", r.Holder)
	}
	_, err = io.WriteString(cmd.OutOrStdout(), text.String()+seedAdvice)
	return err
}

// describeSQL returns the SQL store's lines of "ferry status".
func describeSQL(store *report.SQL) []string {
	lines := []string{fmt.Sprintf("SQL      mode %s, lag %.1fs", store.Mode, store.LagSeconds)}
	if store.Error != "" {
		lines = append(lines, "         failing: "+display.Safe(strings.Join(strings.Fields(store.Error), " ")))
	}
	if omitted := describeOmitted(store.Omitted); omitted != "" {
		lines = append(lines, "         not in the tables: "+omitted)
	}
	return lines
}

func describeOmitted(o report.Omitted) string {
	var parts []string
	add := func(n int, noun string) {
		if n > 0 {
			parts = append(parts, display.Count(int64(n), noun))
		}
	}
	add(o.Scheduled, "scheduled message")
	add(o.Retained, "retained message")
	add(o.Subscriptions, "MQTT or oversized subscription")
	add(o.Messages, "other message")
	add(o.Acknowledgements, "prepared acknowledgement")
	add(o.NonPersistent, "non-persistent message")
	return strings.Join(parts, ", ")
}
