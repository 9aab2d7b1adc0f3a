package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
	"github.com/ferrymq/ferry/transport/admin/api"
)

type lister[T any] func(*api.Client, context.Context, api.Query) (api.List[T], error)

// longestPage keeps most lists to one answer, within which no row can change its place.
const longestPage = 10_000

// listCommand prints a listing, which the server sorts, filters and pages. orders names what it can be sorted by.
func listCommand[T any](use, short, orders string, list lister[T], headings []any, row func(T) []any) *cobra.Command {
	var query api.Query
	var limit int
	cmd := adminCommand(&cobra.Command{Use: use, Short: short, Args: takes}, func(ctx context.Context, r *adminRun) error {
		if limit < 0 || query.Offset < 0 {
			return errors.New("--limit and --offset cannot be negative")
		}
		var items []T
		for query.Destination = strings.Join(r.args, ""); ; query.Offset = 0 {
			query.Limit = min(cmp.Or(limit, math.MaxInt)-len(items), longestPage)
			page, err := list(r.Client, ctx, query)
			if err != nil {
				return err
			}
			if items, query.After = append(items, page.Items...), page.Next; page.Next == "" || len(items) == limit {
				return printTable(r, items, headings, row)
			}
			r.progress.Show("Listed %d", len(items))
		}
	})
	flags := cmd.Flags()
	flags.StringVar(&query.Sort, "sort", "", "order by this `COLUMN`, largest first, or reversed with a minus before it: "+orders)
	flags.StringVar(&query.Search, "search", "", "only the rows that hold this `TEXT`")
	if strings.Contains(orders, "state") {
		flags.StringVar((*string)(&query.State), "state", "", "only the rows in this `STATE`, such as stuck")
	}
	flags.IntVar(&limit, "limit", 0, "show at most `N` rows")
	flags.IntVar(&query.Offset, "offset", 0, "pass over the first `N` rows")
	return cmd
}

const destinationOrders = "name, state, messages, inflight, scheduled, consumers, oldest, size, in, out, enqueued, dequeued"

func newDeadLettersCommand() *cobra.Command {
	return adminCommand(&cobra.Command{
		Use:     "dead-letters [QUEUE]",
		Short:   "Count dead letters by where they failed and why",
		Example: `  ferry list dead-letters` + "\n" + `  ferry replay --origin queue://orders --reason "the message expired"`,
		Args:    takes,
	}, func(ctx context.Context, r *adminRun) error {
		groups, err := r.DeadLetters(ctx, api.Query{Destination: cmp.Or(strings.Join(r.args, ""), sharedDeadLetterQueue), Limit: longestPage})
		if err != nil {
			return err
		}
		return printTable(r, groups.Items, []any{"MESSAGES", "NEWEST", "ORIGIN", "REASON"}, func(g report.DeadLetters) []any {
			return []any{g.Messages, display.Time(g.Newest), g.Origin, g.Reason}
		})
	})
}

func newListCommand() *cobra.Command {
	destinations := listCommand("destinations [PATTERN]", "List queues, topics and durable subscriptions", destinationOrders, (*api.Client).Destinations,
		[]any{"DESTINATION", "MESSAGES", "IN-FLIGHT", "SCHEDULED", "CONSUMERS", "OLDEST", "SIZE", "ENQUEUED", "DEQUEUED", "PAUSED", "IN/S", "OUT/S", "STATE"},
		func(d report.Destination) []any {
			return []any{d.Name, d.Messages, d.InFlight, d.Scheduled, d.Consumers, display.Age(d.OldestAge),
				display.Bytes(d.Bytes), d.Enqueued, d.Dequeued, yesOrNo(d.Paused), fmt.Sprintf("%.0f", d.InRate), fmt.Sprintf("%.0f", d.OutRate), d.State}
		})
	destinations.Aliases = []string{"queues"}
	destinations.Example = "  ferry list destinations 'orders.>'\n  ferry list destinations --sort messages --limit 10\n  ferry list destinations --state stuck"

	consumers := listCommand("consumers [PATTERN]", "List consumers and what they hold",
		"destination, state, unacknowledged, silent, prefetch, delivered, address, user, client-id, protocol, connection", (*api.Client).Consumers,
		[]any{"DESTINATION", "CONNECTION", "ADDRESS", "CLIENT-ID", "UNACKED", "PREFETCH", "DELIVERED", "STATE", "SELECTOR"},
		func(c report.Consumer) []any {
			return []any{c.Destination, c.Connection, c.Address, c.ClientID, c.Unacknowledged, c.Prefetch, c.Delivered, c.State, c.Selector}
		})

	connections := listCommand("connections", "List client connections",
		"connection, address, protocol, user, client-id, since, consumers, transactions, unacknowledged", (*api.Client).Connections,
		[]any{"CONNECTION", "PROTOCOL", "ADDRESS", "USER", "CLIENT-ID", "CONSUMERS", "TRANSACTIONS", "SINCE", "UNACKED"},
		func(c report.Connection) []any {
			return []any{c.ID, c.Protocol, c.Address, c.User, c.ClientID, c.Consumers, c.Transactions, display.Time(c.Since), c.Unacknowledged}
		})

	subscriptions := listCommand("subscriptions [PATTERN]", "List durable subscriptions", destinationOrders, (*api.Client).Subscriptions,
		[]any{"SUBSCRIPTION", "TOPICS", "MESSAGES", "CONSUMERS", "OLDEST", "USER", "SELECTOR"},
		func(s report.Subscription) []any {
			return []any{s.Name, strings.Join(s.Topics, ","), s.Messages, s.Consumers, display.Age(s.OldestAge), s.User, s.Selector}
		})

	return commandGroup("list", "List destinations, consumers, connections, subscriptions or dead letters",
		destinations, consumers, connections, subscriptions, newDeadLettersCommand())
}
