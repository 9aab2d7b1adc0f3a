package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
	"github.com/ferrymq/ferry/transport/admin/api"
)

type lister[T any] func(*api.Client, context.Context, api.Query) (api.List[T], error)

// listCommand prints all pages of a listing.
func listCommand[T any](use, short string, list lister[T], headings []any, row func(T) []any) *cobra.Command {
	return adminCommand(&cobra.Command{Use: use, Short: short, Args: takes}, func(ctx context.Context, r *adminRun) error {
		var items []T
		for query := (api.Query{Destination: strings.Join(r.args, "")}); ; {
			page, err := list(r.Client, ctx, query)
			if err != nil {
				return err
			}
			if items, query.After = append(items, page.Items...), page.Next; page.Next == "" {
				return printTable(r, items, headings, row)
			}
			r.progress.Show("Listed %d", len(items))
		}
	})
}

func newListCommand() *cobra.Command {
	destinations := listCommand("destinations [PATTERN]", "List queues, topics and durable subscriptions", (*api.Client).Destinations,
		[]any{"DESTINATION", "MESSAGES", "IN-FLIGHT", "SCHEDULED", "CONSUMERS", "OLDEST", "SIZE", "ENQUEUED", "DEQUEUED", "PAUSED"},
		func(d report.Destination) []any {
			return []any{d.Name, d.Messages, d.InFlight, d.Scheduled, d.Consumers, display.Age(d.OldestAge),
				display.Bytes(d.Bytes), d.Enqueued, d.Dequeued, yesOrNo(d.Paused)}
		})
	destinations.Aliases = []string{"queues"}
	destinations.Example = "  ferry list destinations 'orders.>'"

	consumers := listCommand("consumers [PATTERN]", "List consumers and what they hold", (*api.Client).Consumers,
		[]any{"DESTINATION", "CONNECTION", "ADDRESS", "CLIENT-ID", "UNACKED", "PREFETCH", "DELIVERED", "SELECTOR"},
		func(c report.Consumer) []any {
			return []any{c.Destination, c.Connection, c.Address, c.ClientID, c.Unacknowledged, c.Prefetch, c.Delivered, c.Selector}
		})

	connections := listCommand("connections", "List client connections", (*api.Client).Connections,
		[]any{"CONNECTION", "PROTOCOL", "ADDRESS", "USER", "CLIENT-ID", "CONSUMERS", "TRANSACTIONS", "SINCE"},
		func(c report.Connection) []any {
			return []any{c.ID, c.Protocol, c.Address, c.User, c.ClientID, c.Consumers, c.Transactions, display.Time(c.Since)}
		})

	subscriptions := listCommand("subscriptions", "List durable subscriptions", (*api.Client).Subscriptions,
		[]any{"SUBSCRIPTION", "TOPICS", "MESSAGES", "CONSUMERS", "OLDEST", "SELECTOR"},
		func(s report.Subscription) []any {
			return []any{s.Name, strings.Join(s.Topics, ","), s.Messages, s.Consumers, display.Age(s.OldestAge), s.Selector}
		})

	return commandGroup("list", "List destinations, consumers, connections or subscriptions", destinations, consumers, connections, subscriptions)
}
