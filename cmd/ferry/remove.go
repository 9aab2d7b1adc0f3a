package main

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/broker/report"
	"github.com/ferrymq/ferry/cmd/ferry/internal/display"
	"github.com/ferrymq/ferry/fsm/message"
)

func newRemoveCommand() *cobra.Command {
	var dryRun bool
	cmd := adminCommand(&cobra.Command{
		Use:   "remove DESTINATION...",
		Short: "Remove queues or durable subscriptions with their messages",
		Long: `Remove queues or durable subscriptions that have no consumer, with their waiting and scheduled messages.
A pattern stands for the queues that it matches or, after topic://, for the durable subscriptions to such
topics. The exit status is 1 if any had to stay.`,
		Example: `  ferry remove subscription://billing/invoices
  ferry remove 'tenant.acme.>' --dry-run`,
		Args: takes,
	}, func(ctx context.Context, r *adminRun) error {
		if name := r.args[0]; len(r.args) == 1 && !dryRun && !message.ParseDestination(name).IsPattern() {
			if err := r.Remove(ctx, name); err != nil {
				return err
			}
			return r.print(map[string]string{"action": "remove", "target": name}, "Removed "+name+".")
		}
		result, err := r.RemoveAll(ctx, report.Removal{Destinations: r.args, DryRun: dryRun})
		if err != nil {
			return err
		}
		return printRemoved(r, result.Items, dryRun)
	})
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list what would be removed, and change nothing")
	return cmd
}

func printRemoved(r *adminRun, items []report.RemovedItem, dryRun bool) error {
	if len(items) == 0 {
		return errors.New("no destination matches")
	}
	err := printTable(r, items, []any{"DESTINATION", "MESSAGES", "SCHEDULED", "STAYS BECAUSE"}, func(item report.RemovedItem) []any {
		return []any{item.Destination, item.Messages, item.Scheduled, item.Refusal}
	})
	removed, messages := slices.DeleteFunc(slices.Clone(items), func(item report.RemovedItem) bool { return item.Refusal != "" }), int64(0)
	for _, item := range removed {
		messages += item.Messages + item.Scheduled
	}
	if err == nil && !r.json {
		err = r.print(nil, "", fmt.Sprintf("%s %s with %s.",
			pastOrWould(dryRun, "Removed", "remove"), display.Count(int64(len(removed)), "destination"), display.Count(messages, "message")))
	}
	if stay := len(items) - len(removed); err == nil && stay > 0 && !dryRun {
		return fmt.Errorf("%d of the %d destinations could not be removed", stay, len(items))
	}
	return err
}

func pastOrWould(dryRun bool, past, verb string) string {
	if dryRun {
		return "Would " + verb
	}
	return past
}

func newAssignCommand() *cobra.Command {
	return adminCommand(&cobra.Command{
		Use:   "assign SUBSCRIPTION USER",
		Short: "Hand a durable subscription or a stored MQTT session to another user",
		Long: `Hand a durable subscription to another user, with its messages, as when a device gets a new login. An MQTT
session is the subscription that "ferry list subscriptions --search CLIENT-ID" shows. Its client must be offline.`,
		Example: "  ferry assign subscription://billing/invoices billing-v2",
		Args:    takes,
	}, func(ctx context.Context, r *adminRun) error {
		if err := r.Assign(ctx, r.args[0], r.args[1]); err != nil {
			return err
		}
		return r.print(map[string]string{"action": "assign", "target": r.args[0], "user": r.args[1]}, r.args[0]+" now belongs to "+r.args[1]+".")
	})
}
