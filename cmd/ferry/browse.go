package main

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
	"github.com/ferrymq/ferry/fsm/message"
	"github.com/ferrymq/ferry/transport/admin/api"
)

const shownBodyLength = 60

func newBrowseCommand() *cobra.Command {
	var id string
	var query api.Query
	cmd := adminCommand(&cobra.Command{
		Use:   "browse DESTINATION",
		Short: "Look at waiting messages without taking them",
		Long: `List the messages of a queue or durable subscription in the order of delivery, to any depth.
DESTINATION may be a pattern. --json adds the headers, the properties and more of each body.`,
		Example: `  ferry browse orders --selector "region = 'eu'"
  ferry browse orders --body 1885512345678901234 > order.xml`,
		Args: takes,
	}, func(ctx context.Context, r *adminRun) error {
		if id != "" {
			return r.Body(ctx, r.args[0], id, display.Guard(r.out))
		}
		return browse(ctx, r, (*api.Client).Browse, query, "SENT")
	})
	addPageFlags(cmd, &query)
	addGroupFlags(cmd, &query.Group)
	cmd.Flags().StringVar(&id, "body", "", "write the whole body of the message with this `ID`, as it is")
	return cmd
}

func newScheduledCommand() *cobra.Command {
	var query api.Query
	list := adminCommand(&cobra.Command{
		Use:   "list DESTINATION",
		Short: "List the messages that are scheduled for a destination, in the order in which they are due",
		Args:  takes,
	}, func(ctx context.Context, r *adminRun) error {
		return browse(ctx, r, (*api.Client).Scheduled, query, "DUE")
	})
	addPageFlags(list, &query)
	return commandGroup("scheduled", "See and cancel scheduled messages", list, newCancelCommand())
}

func addPageFlags(cmd *cobra.Command, query *api.Query) {
	cmd.Flags().StringVar(&query.Selector, "selector", "", "only messages that match this JMS `SELECTOR`")
	cmd.Flags().StringVar(&query.After, "after", "", "start behind the message with this `ID`")
	cmd.Flags().IntVar(&query.Limit, "limit", 50, "how many messages to show")
}

func browse(ctx context.Context, r *adminRun, list lister[api.Message], query api.Query, timeHeading string) error {
	if query.Limit < 1 {
		return errors.New("--limit must be at least 1")
	}
	var messages []api.Message
	for query.Destination = r.args[0]; query.Limit > 0; {
		page, err := list(r.Client, ctx, query)
		if err != nil {
			return err
		}
		messages = append(messages, page.Items...)
		if query.After, query.Limit = page.Next, query.Limit-len(page.Items); page.Next == "" {
			break
		}
		r.progress.Show("Searching, found %d", len(messages))
	}
	headings, row := []any{"ID", "PRIORITY", "STATE", timeHeading, "SIZE", "BODY"}, messageRow
	if message.ParseDestination(query.Destination).IsPattern() {
		headings = append([]any{"DESTINATION"}, headings...)
		row = func(m api.Message) []any { return append([]any{m.Destination}, messageRow(m)...) }
		query.After = strings.TrimSuffix("'"+query.After+"'", "''")
	}
	err := printTable(r, messages, headings, row)
	if err != nil || r.json || query.After == "" {
		return err
	}
	return r.print(nil, "", fmt.Sprintf("For the next page add --after %s", query.After))
}

func messageRow(m api.Message) []any {
	when, body := m.Timestamp, display.Shorten(m.Body, shownBodyLength)
	if m.State == report.StateScheduled {
		when = m.Due
	}
	if len(m.Binary) > 0 {
		body = "(binary)"
		if m.BodyKind != "bytes" { // an object, or too large to convert for a glance
			body = "(" + m.BodyKind + ")"
		}
	}
	return []any{m.ID, m.Priority, m.State, display.Time(when), display.Bytes(m.BodySize), body}
}
