package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
	"github.com/ferrymq/ferry/transport/admin/api"
)

func newBridgeCommand() *cobra.Command {
	return commandGroup("bridge", "See the bridges to other brokers, and take back what waits for one",
		adminCommand(&cobra.Command{Use: "list", Short: "List the links to other brokers", Args: takes}, func(ctx context.Context, r *adminRun) error {
			list, err := r.Bridges(ctx, api.Query{})
			if err != nil {
				return err
			}
			headings := []any{"LINK", "BROKER", "DIRECTION", "STATE", "CONSUMERS", "WAITING", "SENT", "RECEIVED", "LAST ERROR"}
			return printTable(r, list.Items, headings, func(b report.Bridge) []any {
				return []any{b.Link, cmp.Or(b.Broker, b.Address), b.Direction(), b.State, b.Consumers, b.Waiting, b.Sent, b.Received, b.LastError}
			})
		}),
		adminCommand(&cobra.Command{
			Use:   "reclaim LINK",
			Short: "Take back the messages that wait for a bridge which is gone for good",
			Long: `Give the messages in the outboxes of a link that is down back to their queues, flagged as redelivered.
The other broker may have stored some of them, so do this only if that is gone for good.
What waited for its durable subscribers is discarded, and no more is collected for them.`,
			Example: "  ferry bridge reclaim branch",
			Args:    takes,
		}, func(ctx context.Context, r *adminRun) error {
			done, err := r.ReclaimBridge(ctx, r.args[0])
			if err != nil {
				return err
			}
			return r.print(done, fmt.Sprintf("Returned %s to their queues, and discarded %s of topics.",
				display.Count(done.Returned, "message"), display.Count(done.Discarded, "message")))
		}))
}
